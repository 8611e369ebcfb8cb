"""The list of magics, from their docstrings."""

from __future__ import annotations

import inspect

from IPython.core.magic import magics_class

from smlab.magics.base import SmlabMagics, magic, registered


@magics_class
class OverviewMagics(SmlabMagics):
    @magic
    def smlab(self) -> None:
        """List smlab's magics."""
        summaries = {
            ("%%" if kind == "cell" else "%") + name: _summary(method)
            for group in registered(self.shell)
            for kind, table in group.magics.items()
            for name, method in table.items()
        }
        width = max(map(len, summaries))
        print("Start with `%board NAME --seed 1`, add agents with `%%agent NAME`, then `%advance 30` or `%play`.\n")
        for name in sorted(summaries):
            print(f"  {name:{width}}  {summaries[name]}")
        print("\nA question mark gives a magic's options and examples: `%board?`, `%%agent?`.")


def _summary(method: object) -> str:
    """The first line of the docstring that is not the usage."""
    lines = (inspect.getdoc(method) or "").splitlines()
    return next((line for line in lines if line and not line.startswith("%")), "")
