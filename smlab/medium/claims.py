"""Claims: taking one pheromone for a while, so that nobody else works on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from smlab.core.activities import Actor, Call
from smlab.core.payloads import encode
from smlab.core.runtime import Runtime
from smlab.medium.pheromone import Pheromone
from smlab.medium.pheromones import Pheromones


class Claim:
    """A lease on one pheromone. Once it has lapsed or ended, each method does nothing and returns `False`."""

    def __init__(
        self, event: int, pheromone: Pheromone, payload: Any, intensity: float, settle: Callable[..., Any]
    ):
        self.id = event
        self.pheromone_id, self.trail, self.type = pheromone.id, pheromone.trail, pheromone.type
        self.tags = list(pheromone.tags)
        self.payload = payload
        self.intensity = intensity  # when it was claimed
        self._settle = settle

    def renew(self, lease: float | None = None) -> bool:
        """Hold it for `lease` seconds from now; by default, for as long as it was first claimed."""
        return bool(self._settle(self.id, "renew", lease))

    def release(self) -> bool:
        """Put the pheromone back, and wake whoever watches it."""
        return bool(self._settle(self.id, "release", None))

    def complete(self) -> bool:
        """Remove the pheromone for good."""
        return bool(self._settle(self.id, "complete", None))

    def __repr__(self) -> str:
        return f"<Claim on {self.trail}/{self.type} {self.payload!r}>"


class Lease:
    __slots__ = ("holder", "pheromone", "seconds", "timer")
    timer: Call

    def __init__(self, holder: Actor, pheromone: Pheromone, seconds: float) -> None:
        self.holder, self.pheromone, self.seconds = holder, pheromone, seconds


class Claims:
    """The open leases, by the id of the event that began each."""

    def __init__(self, runtime: Runtime, pheromones: Pheromones) -> None:
        self.open: dict[int, Lease] = {}
        self._held: dict[Actor, set[int]] = {}
        self._runtime, self._scheduler, self._pheromones = runtime, runtime.scheduler, pheromones

    def claim(self, trail: str, type: str, seconds: float, order: str, settle: Callable[..., Any]) -> Claim | None:
        runtime, store, now = self._runtime, self._pheromones, self._scheduler.now
        selection = store.select(trail, type)
        if not selection.entries:
            if selection.idle():
                store.sensors.retire(selection)
            runtime.record("miss", trail, encode({"type": type}))
            return None
        entry = selection.oldest() if order == "oldest" else selection.strongest(now)
        pheromone = store.catalogue.by_trail[trail][entry.serial]
        intensity = pheromone.intensity(now)
        blob = encode(
            {
                "pheromone": pheromone.serial,
                "type": pheromone.type,
                "intensity": intensity,
                "lease": seconds,
                "wanted": type,
                "order": order,
                "among": len(selection.entries),
            }
        )
        event = store.remove([pheromone], lambda: runtime.perceive("claim", trail, blob, pheromone.written))
        self.open[event] = lease = Lease(self._scheduler.current.actor, pheromone, seconds)
        self._held.setdefault(lease.holder, set()).add(event)
        lease.timer = self._scheduler.at(now + seconds, self.settle, event, "lapse")
        return Claim(event, pheromone, runtime.codec.thaw(pheromone.payload), intensity, settle)

    def settle(self, claim: int, action: str, seconds: float | None = None) -> bool:
        """Renew, release, complete or lapse a claim, and say whether it was still open."""
        lease = self.open.get(claim)
        if lease is None:
            return False
        now, pheromone = self._scheduler.now, lease.pheromone
        details: dict[str, object] = {"pheromone": pheromone.serial}

        def log() -> int:
            return self._runtime.log.append(now, action, lease.holder.name, pheromone.trail, claim, encode(details))

        lease.timer.cancel()
        if action == "renew":
            details["lease"] = seconds = seconds or lease.seconds
            lease.timer = self._scheduler.at(now + seconds, self.settle, claim, "lapse")
        else:
            del self.open[claim]
            self._held[lease.holder].remove(claim)
            if not self._held[lease.holder]:
                del self._held[lease.holder]
        if action in ("release", "lapse"):
            self._pheromones.restore(pheromone, log)
        else:
            log()
        return True

    def release_all(self, holders: Iterable[Actor]) -> None:
        for claim in sorted(claim for holder in holders for claim in self._held.get(holder, ())):
            self.settle(claim, "release")
