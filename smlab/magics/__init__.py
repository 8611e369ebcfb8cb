"""The IPython extension. To add a magic, add a module here with a `Magics` class: see `smlab.magics.base`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics

import smlab
from smlab.magics.base import SmlabMagics, registered


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Register every magic, and bind the name `smlab`."""
    unload_ipython_extension(shell)
    shell.user_ns["smlab"] = smlab
    for cls in _magics_classes():
        shell.register_magics(cls)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    """Undo all that loading did. Boards are paused, and stay as they are."""
    manager = shell.magics_manager
    for magics in registered(shell):
        if isinstance(magics, SmlabMagics):
            magics.close()
        for kind, table in magics.magics.items():
            for name, method in table.items():
                if manager.magics[kind].get(name) is method:  # unless another extension has taken the name
                    del manager.magics[kind][name]
        del manager.registry[type(magics).__name__]
        shell.configurables.remove(magics)  # type: ignore[arg-type]


def _magics_classes() -> Iterator[type[Magics]]:
    for found in pkgutil.iter_modules(__path__, f"{__name__}."):
        for value in vars(importlib.import_module(found.name)).values():
            defined_there = isinstance(value, type) and value.__module__ == found.name
            if defined_there and issubclass(value, Magics) and value.registered:
                yield value
