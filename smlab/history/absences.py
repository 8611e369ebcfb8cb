"""Why something did not happen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from smlab.board import Board
from smlab.core.errors import listed, text, unknown
from smlab.core.log import Event
from smlab.history import past
from smlab.history.census import promises_of
from smlab.history.inputs import alternatives_of
from smlab.history.searching import known_agent, nearest, outwards
from smlab.history.wording import formula, payload_of, sentence
from smlab.medium import conditions
from smlab.medium.results import AgentState
from smlab.medium.scents import Scent
from smlab.medium.sensors import ANY


class Absence(NamedTuple):
    """`happened` is true where the question was mistaken."""

    headline: str
    reasons: list[str]
    happened: bool = False

    def __repr__(self) -> str:
        return "\n  ".join([self.headline, *self.reasons])


def why_not(
    board: Board,
    *,
    scent: str | None = None,
    operator: str | None = None,
    promise: str | None = None,
    agent: str | None = None,
    at: float | None = None,
) -> Absence:
    """Why a scent did not fire, an agent's operator was not chosen, or its promise was unmet, at time `at`.

    `scent` is an id or, with `agent`, the name of a `@when` method. `promise` is the attribute's name.

    >>> import smlab
    >>> board = smlab.Board(seed=1)
    >>> _ = board.register_scent("busy", smlab.count_gte("jobs", "open", 2))
    >>> _ = board.emit("jobs", "open")
    >>> why_not(board, scent="busy")
    At t=0, the scent 'busy' did not fire.
      count(jobs/open) >= 2 was false: it stood at 1.
      It had never fired.
    """
    time = board.now if at is None else past.moment(board, at, "at")
    who = None if agent is None else known_agent(board, agent)
    match scent, operator, promise, who:
        case str(name), None, None, _:
            return _silent_scent(past.at(board, time), f"{who}:{name}" if who and ":" not in name else name)
        case None, str(name), None, str(who):
            return _passed_over(board, who, text("operator", name), time)
        case None, None, str(name), str(who):
            return _unmet_promise(past.at(board, time), who, name)
    raise TypeError("why_not takes scent=, or agent= with one of scent=, operator= and promise=")


def _silent_scent(board: past.PastBoard, scent_id: str) -> Absence:
    log, now = board.runtime.log, board.now
    board.rebuild_scents()
    headline, scent = f"At t={now:g}, the scent {scent_id!r} did not fire.", board.medium.scents.by_id.get(scent_id)
    last = next(outwards(log, len(log), -1, kind=("trigger", "unscent"), topic=[scent_id]), None)
    if scent is None:
        if last is not None:
            return Absence(headline, [f"At t={last.time:g}, {sentence(board, last)}."])
        if board.origin is not None and any(
            True for _ in board.origin.runtime.log.scan(kind=["scent"], topic=[scent_id])
        ):
            return Absence(headline, ["It had not been registered yet."])
        raise KeyError(unknown("scent", scent_id, board.medium.scents.by_id))
    if last is not None and scent.fired_at == now:
        return Absence(
            f"At t={now:g}, the scent {scent_id!r} did fire.", [f"{sentence(board, last)} (event {last.id})."], True
        )
    history = "It had never fired." if scent.fired_at is None else f"It had last fired at t={scent.fired_at:g}."
    return Absence(headline, [*_verdicts(board, scent.spec.condition), *_restraints(scent, now), history])


def _verdicts(board: Board, condition: conditions.ScentCondition) -> Iterator[str]:
    """The truth of the condition, and of each of its parts."""
    probe = board.medium.scents.compiler.compile(condition)
    verdict = f"{formula(condition)} was {str(probe.met(board.now)).lower()}"
    measured = isinstance(condition, conditions.ThresholdCondition | conditions.RateCondition)
    yield f"{verdict}: it stood at {probe.value(board.now):.3g}." if measured else f"{verdict}."
    if isinstance(condition, conditions.CompositeCondition):
        yield from (f"  {line}" for part in condition.conditions for line in _verdicts(board, part))
    elif isinstance(condition, conditions.ThresholdCondition):
        yield from _hidden(board, condition.trail, condition.signal_type)


def _hidden(board: Board, trail: str, type: str) -> Iterator[str]:
    """What a user might have expected a threshold to count."""
    store, types = board.medium.pheromones, () if type == ANY else [type]
    if claimed := sum(lease.pheromone.within([trail], types) for lease in board.medium.claims.open.values()):
        yield f"{claimed} claimed, and so hidden from it."
    elif not store.matching([trail], types):
        if faded := sum(each.within([trail], types) for each in store.evaporated):
            yield f"{faded} had evaporated."
        elif others := dict.fromkeys(
            f"{each.trail}/{each.type}" for each in store.matching([trail]) or store.matching()
        ):
            yield f"Nothing was on {trail}/{type}, but there was {listed(others)}."


def _restraints(scent: Scent, now: float) -> Iterator[str]:
    mode = scent.spec.trigger_mode
    if scent.cool_at is not None and now < scent.cool_at:
        yield f"It was in its cooldown until t={scent.cool_at:g}."
    elif scent.probe.met(now) == (mode != "edge_falling"):
        if mode == "level":
            yield "While true, a level scent fires again only on a matching write, or as a cooldown ends."
        elif rearming := scent.spec.rearming():
            yield f"With its hysteresis, it fires again only after {formula(rearming)}."
        else:
            yield f"An {mode} scent fires only as the condition changes."


def _passed_over(board: Board, agent: str, operator: str, time: float) -> Absence:
    log = board.runtime.log

    def is_it(option: str) -> bool:
        return operator in (option, option.partition("[")[0])

    declared = log.select(kind=["process"], agent=[agent])
    operators = [(event.topic, name) for event in declared for name in payload_of(board, event)["operators"]]
    processes = [process for process, name in operators if is_it(name)]
    decision = nearest(log, time, kind=["decision"], agent=[agent], **({"topic": processes} if processes else {}))
    options = alternatives_of(board, decision) if decision else []
    mine = [each for each in options if is_it(each.option)]
    if decision is None or not (mine or processes):
        names = [*(name for _, name in operators), *(each.option for each in options)]
        raise KeyError(
            f"agent {agent!r} has made no decision with that operator: "
            + unknown("operator", operator, dict.fromkeys(names))
        )
    headline = f"At t={decision.time:g}, {sentence(board, decision)} (event {decision.id})."
    winner = next((each for each in options if each.chosen), None)
    if winner in mine:
        return Absence(headline, [f"{operator} was the one chosen."], True)
    reasons = [] if mine else [f"{operator} was not a candidate: its can_perform was false."]
    for each in mine:
        if each.odds:
            reasons.append(f"{each.option} had odds of {each.odds:.0%}, and lost the draw.")
        elif each.rank is None:
            reasons.append(
                f"{each.option} was a candidate, but "
                + ("no evaluator ranked it." if each.odds is None else "had no chance.")
            )
        else:
            best = f"; {winner.option} had {winner.rank:g}, and the lowest wins" if winner else ""
            reasons.append(f"{each.option} had rank {each.rank:g}{best}.")
    return Absence(headline, reasons)


def _unmet_promise(board: past.PastBoard, agent: str, attribute: str) -> Absence:
    promises = promises_of(board, agent)
    if attribute not in promises:
        raise KeyError(f"at t={board.now:g}, agent {agent!r} had " + unknown("promise", attribute, promises))
    promise, log = promises[attribute], board.runtime.log
    headline = f"At t={board.now:g}, {agent}'s promise of {promise} was"
    if promise.met(False):
        result = log[log[promise.delivery].cause]
        return Absence(
            f"{headline} {promise.state.name}.", [f"At t={result.time:g}, {sentence(board, result)}."], True
        )
    sources = [each for each in board.agents.values() if promise.source in (each.name, each.group)]
    reasons = [_doing(board, each.name, each.state) for each in sources[:5]]
    if not sources and promise.source != ANY:
        reasons.append(f"There was {unknown('agent', promise.source, board.agents).rstrip('?')}.")
    near: dict[tuple[str, str], Event] = {}
    for wanted in ({"topic": [promise.name]}, {"agent": [each.name for each in sources]}):
        for _, result in zip(range(3), outwards(log, len(log), -1, kind=["result"], **wanted), strict=False):
            near.setdefault((result.agent, result.topic), result)
    reasons += [f"Not a match: at t={each.time:g}, {sentence(board, each)}." for each in near.values()]
    return Absence(f"{headline} unmet.", reasons if near else [*reasons, "No result like it had been posted."])


def _doing(board: Board, agent: str, state: AgentState) -> str:
    if waits := board.waiting().get(agent):
        return f"{agent} was itself waiting for {', '.join(map(str, waits))}."
    ended = {
        AgentState.MISSING: "had crashed",
        AgentState.ERROR: "had failed",
        AgentState.COMPLETED: "had finished",
    }
    return f"{agent} {ended.get(state, 'was still running')}."
