import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smlab.core import log as log_module
from smlab.core.log import EventLog
from tests.models import new_diner

NAMES = st.sampled_from(["", "a", "b", "é"])


@given(st.lists(st.tuples(NAMES, NAMES, NAMES, st.binary(max_size=20))), st.sampled_from([0, 100, 10**6]), NAMES)
def test_it_reads_back_like_a_list_spilled_or_not(rows, budget, kind):
    log, expected = EventLog(budget), []
    for index, (*names, blob) in enumerate(rows):
        expected.append((index, index // 2, *names, index - 1, blob))
        assert log.append(*expected[-1][1:]) == index
        assert log[index // 2] == expected[index // 2]  # reads in between must not disturb the writing
    assert list(log.select()) == expected
    assert list(log.select(kind=[kind])) == [each for each in expected if each[2] == kind]
    assert list(log.between(1, 3)) == [each[0] for each in expected if 1 <= each[1] <= 3]
    assert log.take(np.arange(len(rows))[::-1])["cause"].tolist() == [each[5] for each in expected[::-1]]


def test_tables_are_the_same_from_disk_and_across_chunks(monkeypatch):
    in_memory, on_disk = new_diner(), new_diner(memory_budget=1000)
    in_memory.run(), on_disk.run()
    whole = in_memory.events()
    monkeypatch.setattr(log_module, "_CHUNK", 37)
    pd.testing.assert_frame_equal(on_disk.events(), whole)
    parts = [on_disk.events(ids=range(start, start + 100)) for start in range(0, len(whole), 100)]
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), whole)


def test_the_events_table():
    board = new_diner()
    board.run()
    events = board.events()
    assert list(events) == ["id", "time", "kind", "agent", "topic", "cause", "payload"]
    assert events.id.tolist() == list(range(len(events)))
    assert events.time.is_monotonic_increasing
    assert (events.cause.dropna() < events.id[events.cause.notna()]).all()
    wanted = events[
        events.kind.isin(["claim", "result"]) & events.agent.str.startswith("cook") & (events.time >= 5)
    ]
    assert board.events(["claim", "result"], "cook", since=5).id.tolist() == wanted.id.tolist()


def test_causes_lead_from_a_result_back_to_the_start():
    board = new_diner()
    board.run()
    events, chain = board.events(), [board.events("result").id[0]]
    while not pd.isna(cause := events.cause[chain[-1]]):
        chain.append(cause)
    assert events.kind[chain].tolist() == ["result", "decision", "claim", "emit", "hello"]


@pytest.mark.parametrize("table", ["events", "measures"])
def test_an_empty_table_has_its_columns(board, table):
    assert getattr(board, table)().empty
    assert {"time", "agent"} < set(getattr(board, table)())
