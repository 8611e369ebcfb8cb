"""A board's fields and graph trails at a time, and the clicks that drop things on them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import msgspec

from smlab import space
from smlab.board import Board
from smlab.core.errors import texts, whole
from smlab.space.flock import Flock
from smlab.space.live import EXTENSION, Space
from smlab.space.past import Rewind
from smlab.space.states import Layer, Network, State
from smlab.views import heatmaps
from smlab.views.heatmaps import Heatmap, Key, Walker
from smlab.views.scene import Scene
from smlab.views.webs import Layout, Web

_MAX_WALKERS = 500
_NOTICE_SECONDS = 5


class SpaceFrame(msgspec.Struct):
    time: float
    empty: bool
    maps: list[Heatmap]
    webs: list[Web]
    writable: bool  # whether a click can drop something: only on the present of a board that can run
    notice: str

    @property
    def names(self) -> list[str]:
        return [key.name for each in self.maps for key in each.keys] + [web.name for web in self.webs]

    def __str__(self) -> str:
        return ", ".join(self.names) or self.notice or "no fields or graphs"


class SpaceScene(Scene[SpaceFrame]):
    """Shows all fields and graphs, or those in `names`. Fields of one shape share a picture.

    Brightness goes by the square root of the level. Full brightness is the peak, but not less than 1 once the
    peak has been there, so that a trail is seen to fade.
    """

    def __init__(self, board: Board, names: str | Iterable[str] | None = None) -> None:
        super().__init__(board)
        self._names, self._rewind = texts("names", names), Rewind(board)
        self._layouts: dict[str, Layout] = {}
        self._floors: dict[str, float] = {}
        self._refusal = (0.0, "")  # when a click was refused, and why

    def picture(self, frame: SpaceFrame) -> bytes:
        """The frame as a PNG file."""
        from smlab.views.space_pictures import png

        return png(frame)

    def adjust(self, *, drop: dict[str, Any] | None = None, **others: object) -> None:
        """Deposit as a click asks, through the same journalled calls as a cell."""
        if drop is None:
            return
        try:
            if "edge" in drop:
                trails = space.graph(self.board, drop["name"])
                trails.deposit(trails.edges[whole("edge", drop["edge"])], drop["amount"])
            else:
                field = space.field(self.board, drop["name"])
                field.deposit(drop["x"], drop["y"], drop["amount"], radius=drop["radius"])
            self._refusal = (0.0, "")
        except (LookupError, TypeError, ValueError) as error:
            self._refusal = (self.board.now, f"Nothing was dropped: {' '.join(map(str, error.args))}")

    def _forget(self) -> None:
        pass

    def _read(self, ids: range) -> None:
        """Keyframes make it quicker to go straight to a time."""

    def _frame(self, t: float) -> SpaceFrame:
        with self.board.runtime.lock:  # a served board may be run by another thread
            return self._compose(t)

    def _compose(self, t: float) -> SpaceFrame:
        present = t == self.board.now and not self.board.is_past
        states, notice = self._states(t, present)
        wanted = [state for name, state in states.items() if name in self._names or not self._names]
        layers = [state for state in states.values() if isinstance(state, Layer)]
        palettes = {True: itertools.cycle(heatmaps.COLOURS), False: itertools.cycle(heatmaps.SOLIDS)}
        colours = {layer: next(palettes[layer.fades]) for layer in layers}
        shapes: dict[tuple[int, ...], dict[Layer, str]] = {}
        for layer in (each for each in layers if each in wanted):
            shapes.setdefault(layer.cells.shape, {})[layer] = colours[layer]
        maps = [self._map(group, states, t) for group in shapes.values()]
        webs = [self._web(state, t) for state in wanted if isinstance(state, Network)]
        since, refusal = self._refusal
        if present and t - since < (_NOTICE_SECONDS * self.board.driver.speed if self.board.playing else 1e-9):
            notice = refusal
        return SpaceFrame(t, not (maps or webs or notice), maps, webs, present, notice)

    def _states(self, t: float, present: bool) -> tuple[dict[str, State], str]:
        if not self.board.is_past and EXTENSION not in self.board.extensions:
            return {}, ""
        if present:
            return Space.of(self.board).current(), ""
        rewind, notice = self._rewind.to(t), ""
        for name in sorted(rewind.lost.intersection(self._names or rewind.lost))[:1]:
            notice = rewind.why_lost(name)
        return {name: state for name, state in rewind.states.items() if name not in rewind.lost}, notice

    def _map(self, colours: dict[Layer, str], states: dict[str, State], t: float) -> Heatmap:
        layers = list(colours)
        for layer in layers:
            layer.catch_up(t)
        keys = [Key(layer.name, colours[layer], float(layer.cells.max())) for layer in layers]
        shape = layers[0].cells.shape
        alike = {
            name: each for name, each in states.items() if isinstance(each, Layer) and each.cells.shape == shape
        }
        flocks = [each for each in states.values() if isinstance(each, Flock) and alike.keys() & each.fields]
        places = {name: place for layer in alike.values() for name, place in layer.walkers.items()}
        places = {name: place for name, place in places.items() if name in self.board.agents}
        walkers = [
            Walker(name, *(each + 0.5 * isinstance(each, int) for each in place))
            for name, place in itertools.islice(places.items(), _MAX_WALKERS)
        ]
        return heatmaps.heatmap(layers, keys, [self._top(key.name, key.peak) for key in keys], flocks, walkers)

    def _web(self, network: Network, t: float) -> Web:
        if network.name not in self._layouts or not self._layouts[network.name].fits(network):
            self._layouts[network.name] = Layout(network)
        levels = network.levels(t)
        peak = float(levels.max(initial=0))
        top = self._top(network.name, peak) if network.evaporation else peak or 1.0
        return self._layouts[network.name].web(levels, top)

    def _top(self, name: str, peak: float) -> float:
        self._floors[name] = max(self._floors.get(name, 1e-300), min(peak, 1.0))
        return max(peak, self._floors[name])
