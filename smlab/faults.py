"""The faults that a board can inflict on its agents."""

from __future__ import annotations

from collections.abc import Iterable

from smlab.core.errors import number, texts
from smlab.core.payloads import encode
from smlab.medium.journalling import journalled
from smlab.medium.participant import Participant
from smlab.roster import Roster


class Faults(Participant):
    """Part of `Board`."""

    _roster: Roster

    @journalled
    def crash(self, name: str, *, at: float | None = None, restart_after: float | None = None) -> None:
        """Crash an agent or a group, now or at time `at`.

        Its tasks are cancelled, its mail is dropped and its leases lapse. A restart is a fresh instance.
        """
        mail, cause = self._medium.mail, self._scheduler.current.cause
        mail.members(name)
        delay = None if restart_after is None else number("restart_after", restart_after)

        def strike() -> None:
            self._roster.crash(list(mail.groups.get(name, [name])), delay, cause)

        if at is None:
            strike()
        else:
            self._roster.undo_with_setup(self._scheduler.at(number("at", at, self._scheduler.now), strike).cancel)

    @journalled
    def network(self, delay: float | tuple[float, float] = 0, loss: float = 0) -> None:
        """Delay each message by `delay` seconds, or evenly within a (low, high) range, and lose a share."""
        if isinstance(delay, tuple | list) and len(delay) == 2:
            span = (low := number("delay", delay[0]), number("delay's upper end", delay[1], low))
        else:
            span = (number("delay", delay),) * 2
        self._medium.mail.shape(span, share := number("loss", loss, 0, 1))
        self._runtime.record("fault", "network", encode({"delay": span, "loss": share}))
        self._roster.undo_with_setup(self.network)

    @journalled
    def partition(self, *groups: str | Iterable[str]) -> None:
        """Let messages pass only within each side: a name, or a list of names. The rest form one more side."""
        mail = self._medium.mail
        sides = [[each for name in texts("a side", side) for each in mail.members(name)] for side in groups]
        mail.partition(sides)
        self._runtime.record("fault", "partition" if sides else "heal", encode(sides))
        self._roster.undo_with_setup(self.heal)

    def heal(self) -> None:
        """End the partition."""
        self.partition()
