"""The calls that `Board` and `Agent` share: SBP's operations and `measure`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from smlab.core.errors import number, one_of, text, texts, whole
from smlab.core.payloads import encode
from smlab.medium import inspection, models, sniffing
from smlab.medium.conditions import ScentCondition
from smlab.medium.decay import DecayModel, as_decay
from smlab.medium.journalling import author, exclusive, journalled, journalled_code
from smlab.medium.mail import Sender
from smlab.medium.medium import Medium
from smlab.medium.models import Tags, milliseconds, tag_filter
from smlab.medium.pheromone import Pheromone
from smlab.medium.pheromones import ACTIONS, MAX_REMEMBERED_PAYLOAD
from smlab.medium.scents import ScentSpec
from smlab.medium.triggers import TriggerPayload

Names = str | Iterable[str] | None
_EMPTY = encode({})
_type = type  # SBP calls a parameter `type`


class Participant(Sender):
    """An agent's reads are logged. A read from a cell is only a look, and changes nothing."""

    _medium: Medium

    def emit(
        self,
        trail: str,
        type: str,
        intensity: float = 1.0,
        *,
        decay: DecayModel | Mapping[str, Any] | None = None,
        payload: Any = None,
        tags: Names = None,
        merge_strategy: str = "reinforce",
        source_agent: str | None = None,
    ) -> models.EmitResult:
        """Deposit a pheromone of `intensity` 0 to 1. By default it halves every 300 seconds.

        An emit with the trail, type and payload of a live pheromone merges into it and restarts its decay:
        "reinforce" takes the new intensity, "max" the larger, "add" the sum up to 1, and "replace" the new
        intensity, tags and decay. "new" never merges.

        >>> import smlab
        >>> board = smlab.Board(seed=1)
        >>> board.emit("jobs", "open", 0.5).action, board.emit("jobs", "open", 0.9).action
        ('created', 'reinforced')
        """
        # This is `journalled`, unrolled: emit is the write that cells and servers make by the million.
        scheduler, runtime = self._scheduler, self._runtime
        activity = scheduler.current
        actor = self._actor or activity.actor
        if (actor.dead or activity.actor.dead) and author(self) is None:
            return models.EmitResult("", "ignored", 0.0)
        if not (_type(trail) is str is _type(type) and trail and type):
            trail, type = text("trail", trail), text("type", type)
        if not (_type(intensity) is float and 0.0 <= intensity <= 1.0):
            intensity = number("intensity", intensity, 0, 1)
        if merge_strategy != "reinforce":
            one_of("merge_strategy", merge_strategy, ACTIONS)
        model = None if decay is None else as_decay(decay)
        labels = () if tags is None else texts("tags", tags)
        name = actor.name if source_agent is None else text("source_agent", source_agent)
        if payload is None:
            payload, identity = {}, _EMPTY
        else:
            identity = runtime.codec.freeze(payload, True)
        store = self._medium.pheromones
        if activity is not scheduler.outside:
            return store.emit(name, trail, type, intensity, model, payload, identity, labels, merge_strategy)[0]
        locked = runtime.shared and runtime.lock.acquire()
        try:
            settled = not scheduler.busy()
            result, frozen = store.emit(
                name, trail, type, intensity, model, payload, identity, labels, merge_strategy
            )
            options: dict[str, Any] = {"payload": frozen}
            if model or labels or source_agent or merge_strategy != "reinforce":
                options.update(decay=model, tags=labels, merge_strategy=merge_strategy, source_agent=source_agent)
            runtime.journal.write("emit", actor.name, settled, ((trail, type, intensity), options))
            if len(identity) > MAX_REMEMBERED_PAYLOAD:  # or the journal's batch would keep it in memory
                runtime.journal.pack()
        finally:
            if locked:
                runtime.lock.release()
        if runtime.observers:
            runtime.notify()
        return result

    def sniff(
        self,
        trails: Names = None,
        types: Names = None,
        *,
        min_intensity: float = 0.0,
        max_age_ms: float | None = None,
        tags: Tags = None,
        limit: int | None = 100,
        include_evaporated: bool = False,
    ) -> sniffing.SniffResult:
        """The live pheromones, strongest first, and aggregates that ignore `limit`. Claimed ones are hidden.

        >>> import smlab
        >>> board = smlab.Board(seed=1)
        >>> _ = board.emit("jobs", "open", 0.8, decay=smlab.exponential_decay(half_life=10))
        >>> board.run(10)
        >>> board.sniff("jobs").pheromones[0].current_intensity
        0.4
        """
        query = sniffing.Query(
            texts("trails", trails),
            texts("types", types),
            number("min_intensity", min_intensity, 0, 1),
            None if max_age_ms is None else number("max_age_ms", max_age_ms),
            tag_filter(tags),
            _limit(limit),
            bool(include_evaporated),
        )
        with self._runtime.lock:
            result, seen = sniffing.sniff(self._medium.pheromones, query, self._runtime.codec.thaw)
        self._note_read("sniff", query.trails, query.given, seen)
        return result

    @journalled
    def evaporate(
        self,
        trail: Names = None,
        types: Names = None,
        *,
        older_than_ms: float | None = None,
        below_intensity: float | None = None,
        tags: Tags = None,
    ) -> models.EvaporateResult:
        """Remove the unclaimed pheromones that pass every filter. With no filter, that is all of them."""
        trails, kinds, wanted = texts("trail", trail), texts("types", types), tag_filter(tags)
        age = 0.0 if older_than_ms is None else number("older_than_ms", older_than_ms)
        ceiling = math.inf if below_intensity is None else number("below_intensity", below_intensity)
        now = self._scheduler.now

        def doomed(pheromone: Pheromone) -> bool:
            old = milliseconds(now - pheromone.emitted_at) >= age
            return old and pheromone.intensity(now) < ceiling and (not wanted or wanted.accepts(pheromone.tags))

        gone = self._medium.pheromones.evaporate(trails, kinds, doomed)
        if not (trails or kinds or wanted) and older_than_ms is None and below_intensity is None:
            self._own_up(f"evaporate() with no filter removed all {len(gone):,} pheromones")
        return models.EvaporateResult(len(gone), list(dict.fromkeys(each.trail for each in gone)))

    @exclusive
    def inspect(self, include: Names = None) -> models.InspectResult:
        """A summary of the board: any of "trails", "scents", "stats" and "traces"; by default, all."""
        sections = texts("include", include) or tuple(inspection.SECTIONS)
        for section in sections:
            one_of("each of include", section, inspection.SECTIONS)
        found = {section: inspection.SECTIONS[section](self._medium) for section in sections}
        self._note_read("inspect", (), lambda: {"include": sections}, [])
        return models.InspectResult(milliseconds(self._scheduler.now), **found)

    @journalled
    def inscribe(
        self, trail: str, key: str, value: Any, *, tags: Names = None, source_agent: str | None = None
    ) -> models.InscribeResult:
        """Write a trace, which never decays. Writing the same trail and key again raises its version."""
        name = self._scheduler.current.actor.name if source_agent is None else text("source_agent", source_agent)
        return self._medium.traces.inscribe(
            name, text("trail", trail), text("key", key), value, texts("tags", tags)
        )

    @exclusive
    def read(
        self,
        trails: Names = None,
        keys: Names = None,
        *,
        prefix: str | None = None,
        tags: Tags = None,
        limit: int | None = 100,
    ) -> models.ReadResult:
        """The traces that pass every filter, latest update first."""
        traces, names, wanted = self._medium.traces, texts("trails", trails), tag_filter(tags)
        keys, limit = texts("keys", keys), _limit(limit)
        start = text("prefix", prefix) if prefix else ""
        latest = (each for each in traces.matching(names, keys, wanted) if each.key.startswith(start))
        found = list(itertools.islice(latest, limit))
        query = {"trails": names, "keys": keys, "prefix": prefix, "tags": wanted, "limit": limit}
        self._note_read(
            "read", names, lambda: {k: v for k, v in query.items() if v}, [each.written for each in found]
        )
        return models.ReadResult(milliseconds(self._scheduler.now), [traces.snapshot(each) for each in found])

    @journalled
    def erase(
        self,
        trail: Names = None,
        keys: Names = None,
        *,
        tags: Tags = None,
        older_than_ms: float | None = None,
    ) -> models.EraseResult:
        """Remove the traces that pass every filter. With no filter, that is all of them."""
        trails, keys, wanted = texts("trail", trail), texts("keys", keys), tag_filter(tags)
        age = 0.0 if older_than_ms is None else number("older_than_ms", older_than_ms)
        traces, now = self._medium.traces, self._scheduler.now
        gone = [
            each for each in traces.matching(trails, keys, wanted) if milliseconds(now - each.updated_at) >= age
        ]
        traces.erase(gone)
        if not (trails or keys or wanted) and older_than_ms is None:
            self._own_up(f"erase() with no filter removed all {len(gone):,} traces")
        return models.EraseResult(len(gone), list(dict.fromkeys(each.trail for each in gone)))

    @journalled
    def register_scent(
        self,
        scent_id: str,
        condition: ScentCondition | Mapping[str, Any],
        *,
        cooldown_ms: float = 0.0,
        activation_payload: Any = None,
        trigger_mode: str = "level",
        hysteresis: float = 0.0,
        context_trails: Names = None,
        agent_endpoint: str | None = None,
        max_execution_ms: float = 30_000,
    ) -> models.RegisterScentResult:
        """Watch for a condition; `subscribe` says whom to wake. The same id again starts the scent afresh.

        A "level" scent fires when it becomes true, on each matching write while true, and as each cooldown
        ends while true. "edge_rising" and "edge_falling" fire once a crossing. An agent's scents end with it.
        `max_execution_ms` is accepted for SBP's sake; handlers are never cut short.
        """
        number("max_execution_ms", max_execution_ms)
        scents, scent_id = self._medium.scents, text("scent_id", scent_id)
        spec = ScentSpec(
            condition=condition,
            cooldown_ms=cooldown_ms,
            activation_payload=activation_payload,
            trigger_mode=trigger_mode,
            hysteresis=hysteresis,
            context_trails=texts("context_trails", context_trails),
            agent_endpoint=agent_endpoint,
        )
        status = "updated" if scent_id in scents.by_id else "registered"
        met = scents.register(scent_id, spec).probe.met(self._medium.pheromones.catch_up())
        return models.RegisterScentResult(scent_id, status, {"met": met})

    @journalled
    def deregister_scent(self, scent_id: str) -> models.DeregisterScentResult:
        """Stop watching."""
        found = self._medium.scents.deregister(text("scent_id", scent_id), self._scheduler.current.actor)
        return models.DeregisterScentResult(scent_id, "deregistered" if found else "not_found")

    @journalled_code
    def subscribe(
        self,
        scent_id: str,
        handler: Callable[[TriggerPayload], object],
        *,
        name: str | None = None,
        catch_up: bool = False,
    ) -> None:
        """Call a plain or async function with each trigger of the scent, while the board runs.

        A scent may have many handlers. Subscribing a function again, or a new definition of it, replaces it;
        given a `name`, that alone says what is replaced. With `catch_up`, a level scent that has fired and
        still holds fires once more, for this handler only.
        """
        name = None if name is None else text("name", name)
        self._medium.scents.subscribe(text("scent_id", scent_id), handler, name, catch_up)

    @journalled
    def unsubscribe(self, scent_id: str, *, name: str | None = None) -> None:
        """Drop the caller's handlers for the scent, or only the one that was subscribed under `name`."""
        self._medium.scents.unsubscribe(text("scent_id", scent_id), name)

    @journalled
    def measure(self, name: str, value: Any) -> None:
        """Add a point to a time series; `board.measures()` has them all."""
        if getattr(value, "shape", None) == ():  # a NumPy scalar
            value = value.item()
        self._runtime.record("measure", text("name", name), self._runtime.codec.freeze(value))

    def _note_read(self, kind: str, trails: tuple[str, ...], query: Callable[[], object], seen: list[int]) -> None:
        """Log an agent's read, with the writes that it saw. The first of them is its cause."""
        actor = self._scheduler.current.actor
        if actor.name and not actor.dead:
            topic, blob = trails[0] if len(trails) == 1 else "", encode({"query": query(), "seen": seen})
            if seen:
                self._runtime.perceive(kind, topic, blob, seen[0])
            else:
                self._runtime.record(kind, topic, blob)

    def _own_up(self, message: str) -> None:
        if self._scheduler.current.actor is self._scheduler.system:
            print(message)


def _limit(limit: int | None) -> int | None:
    return None if limit is None else whole("limit", limit, 1)
