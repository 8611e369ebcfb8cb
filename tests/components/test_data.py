import copy
import dataclasses
import pickle

import numpy as np
import pytest

from smlab.components import (
    AwarenessVector,
    Entity,
    InfoMessage,
    KnowledgeDatabase,
    SingleIntegrator,
    StateObservation,
    TimeSeries,
)

ONE, TWO = np.ones(1), np.full(1, 2.0)


def test_series_merge_with_the_right_side_winning():
    left = TimeSeries({0: ONE, 1: ONE})
    merged = left | TimeSeries([(1, TWO), (np.float32(2.5), TWO)])
    assert type(merged) is TimeSeries and merged == {0: ONE, 1: TWO, 2.5: TWO}
    assert left == {0: ONE, 1: ONE} == pickle.loads(pickle.dumps(left))


@pytest.mark.parametrize("point", [{"noon": ONE}, {True: ONE}, {0: [1.0]}])
@pytest.mark.parametrize(
    "write",
    [
        TimeSeries,
        lambda point: TimeSeries().update(point),
        lambda point: TimeSeries() | point,
        lambda point: TimeSeries().setdefault(*next(iter(point.items()))),
    ],
)
def test_series_refuse_other_types_at_every_door(write, point):
    with pytest.raises(TypeError, match="TimeSeries"):
        write(point)


def test_vectors_have_series_of_their_own():
    first, second = AwarenessVector(0, np.zeros(2)), AwarenessVector(1, np.zeros(2), risk=TimeSeries({0: ONE}))
    first.intent[0] = ONE
    assert (first.intent, first.risk, first.uncertainty) == ({0: ONE}, {}, {})
    assert (second.intent, second.risk) == ({}, {0: ONE})
    assert copy.deepcopy(first).intent == {0: ONE}


def test_a_state_keeps_its_length():
    vector = AwarenessVector(3, np.zeros(2))
    with pytest.raises(ValueError, match="agent 3 has length 2, not 3"):
        vector.state = np.zeros(3)
    with pytest.raises(TypeError, match="NumPy array, not list"):
        vector.state = [1, 2]
    with pytest.raises(TypeError, match="risk must be a TimeSeries"):
        vector.risk = 0.5


def test_control_inputs_are_checked():
    model = SingleIntegrator(0)
    with pytest.raises(TypeError, match="control_input must be a NumPy array"):
        model.control_input = [1, 2]
    with pytest.raises(ValueError, match=r"shape \(2,\), not \(3,\)"):
        model.control_input = np.zeros(3)


@pytest.mark.parametrize("record", [StateObservation(1, ONE), InfoMessage(0, 1, {}, {}), Entity()])
def test_records_are_frozen(record):
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(record, dataclasses.fields(record)[0].name, 5)


def test_entities_without_ids_stay_distinct():
    assert len({Entity(), Entity()}) == 2


def test_knowledge_can_be_declared():
    class Goals(KnowledgeDatabase):
        goal: int

    assert Goals(goal=1) == {"goal": 1}
