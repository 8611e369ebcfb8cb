"""The facilitators that come with smlab. Each is written as a user's own would be."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from smlab.core.errors import text, whole
from smlab.thought.errors import ThinkerError, ThoughtError, ValidationError
from smlab.thought.panel import Panel
from smlab.thought.waiting import together

COLLECTION = "elementsToProcess"


async def get_answer(panel: Panel, wisdom: Any) -> Any:
    """Each thinker once, in order."""
    __tracebackhide__ = True
    return await panel.in_order(wisdom)


async def answer_until_valid(panel: Panel, wisdom: Any, *, validation_repair_cycle_limit: int = 2) -> Any:
    """Rounds of every thinker, until one ends with `isValid` true. The limit counts rounds after the first."""
    __tracebackhide__ = True
    judge = panel.thinkers[-1].name
    for panel.round in range(1, validation_repair_cycle_limit + 2):
        wisdom = await panel.in_order(wisdom)
        verdict = wisdom if isinstance(wisdom, Mapping) else {}
        if isinstance(valid := verdict.get("isValid"), str):  # "false" would pass for true
            message = f"thinker {judge!r} set isValid to the text {valid!r}; it must be True or False"
            raise ThinkerError(message, thinker=judge, wisdom=wisdom)
        if valid:
            return wisdom
    silence = "it gave no validationMessage" if "isValid" in verdict else "its wisdom has no isValid"
    complaint = str(verdict.get("validationMessage") or "")
    rounds = f"{panel.round} round{'s' * (panel.round != 1)}"
    message = (
        f"conversation {panel.name!r} is not valid after {rounds}, by thinker {judge!r}: {complaint or silence}"
    )
    raise ValidationError(message, validation_message=complaint, wisdom=wisdom)


async def parallel(panel: Panel, wisdom: Any) -> Any:
    """All but the last thinker at once. The last, the reducer, gets the list of their answers as its wisdom."""
    __tracebackhide__ = True
    *thinkers, reducer = panel.thinkers
    return await panel.consult(reducer, await panel.at_once(wisdom, thinkers))


async def iterate_over_collection(
    panel: Panel,
    wisdom: Any,
    *,
    iterable_source_thinker: Any = None,
    result_value_wisdom_property_name: str = "currentElement",
    max_concurrent_requests: int = 1,
    continue_on_error: bool | None = None,
) -> Any:
    """Every thinker in order for each item of `elementsToProcess`; `processedElements` lists the outcomes.

    After an item fails the rest still run, and then its error is raised, with the wisdom of all.
    `continue_on_error=True` returns that wisdom instead, marked invalid, and `False` raises at once.
    """
    __tracebackhide__ = True
    if iterable_source_thinker is not None:
        wisdom = await panel.consult(iterable_source_thinker, wisdom)
    items = _items(panel, wisdom)
    stale = (COLLECTION, "processedElements", "elementErrors", "isValid", "validationMessage")
    shared = {key: value for key, value in wisdom.items() if key not in stale}
    outcomes: list[Any] = [None] * len(items)
    failures: dict[int, ThoughtError] = {}
    waiting = enumerate(items)

    async def work() -> None:
        __tracebackhide__ = True
        for index, item in waiting:
            try:
                given = {**shared, result_value_wisdom_property_name: item}
                outcomes[index] = await panel.branch(index).in_order(given)
            except ThoughtError as error:
                if continue_on_error is False:
                    raise
                failures[index] = error

    await together(work() for _ in range(min(max_concurrent_requests, len(items))))
    wisdom = {**shared, COLLECTION: items, "processedElements": outcomes}
    if not failures:
        return wisdom
    first, summary = failures[min(failures)], f"{len(failures)} of {len(items)} items failed"
    wisdom["elementErrors"] = {index: str(failures[index]) for index in sorted(failures)}
    wisdom.update(isValid=False, validationMessage=f"{summary}; first, {first}")
    if continue_on_error and len(failures) < len(items):
        panel.log.error(wisdom["validationMessage"])
        return wisdom
    first.wisdom = wisdom
    first.add_note(f"{summary}; this error's `wisdom` has processedElements and elementErrors")
    raise first


def _items(panel: Panel, wisdom: Any) -> list[Any]:
    found = wisdom.get(COLLECTION) if isinstance(wisdom, Mapping) else None
    if isinstance(found, set | frozenset):
        return sorted(found, key=repr)  # a set's own order differs from process to process
    if (
        isinstance(found, Iterable)
        and not isinstance(found, str | bytes | Mapping)
        and not hasattr(found, "columns")
    ):
        return list(found)
    problem = "the wisdom has none" if found is None else f"it is a {type(found).__name__}"
    raise ThoughtError(
        f"conversation {panel.name!r} needs a list under {COLLECTION!r}, but {problem}", wisdom=wisdom
    )


def _flag(name: str, value: object) -> None:
    if value is not None and not isinstance(value, bool):
        raise TypeError(f"{name} must be true or false, not {value!r}")


BUILT_IN: dict[str, Callable[..., Any]] = {
    "get-answer": get_answer,
    "answer-until-valid": answer_until_valid,
    "iterate-over-collection": iterate_over_collection,
    "parallel": parallel,
}
# Checked when a conversation is made, before any model has been paid for.
SETTING_CHECKS: dict[str, Callable[[str, Any], object]] = {
    "validation_repair_cycle_limit": whole,
    "max_concurrent_requests": lambda name, value: whole(name, value, 1),
    "result_value_wisdom_property_name": text,
    "continue_on_error": _flag,
}
