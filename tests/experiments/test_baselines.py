import math

import pytest

import smlab
from smlab.experiments import baselines as b

POLICIES = {
    "dispatcher": (b.Dispatcher, b.DispatchedWorker),
    "contract net": (b.ContractManager, b.Bidder),
    "thresholds": (None, b.ThresholdWorker),
    "stigmergy": (None, b.StigmergicWorker),
}


def run(policy, uptime=20, loss=0, until=150, boss=None, **attributes):
    board, (manager, worker) = smlab.Board(seed=2), POLICIES[policy]
    board.network(delay=0.02, loss=loss)
    board.add(b.Arrivals, count=60)
    if manager:
        board.add(manager, **(boss or {}))
    board.add(worker, 8, name="worker", **attributes)
    board.add(b.Failures, uptime=uptime)
    board.run(until=until)
    return board


@pytest.mark.parametrize("policy", POLICIES)
def test_without_faults_each_task_is_done_once(policy):
    board = run(policy, uptime=math.inf)
    assert (len(board.measures("latency")), b.wasted_work(board)) == (60, 0)
    assert b.mean_latency(board) == pytest.approx(board.measures("latency").value.mean())


@pytest.mark.parametrize("policy", POLICIES)
def test_every_task_is_done_despite_crashes_and_lost_messages(policy):
    board = run(policy, uptime=10, loss=0.1)
    assert len(board.measures("latency")) == 60 and not board.sniff("tasks").pheromones


def test_every_policy_meets_the_same_tasks_and_faults():
    def world(board):
        crashes = board.events("fault", topic="crash")
        return [each["payload"] for each in board.events("emit", topic="tasks").payload], [
            *zip(crashes.time, crashes.agent, strict=True)
        ]

    first, *others = (world(run(policy, until=80)) for policy in POLICIES)
    assert len(first[1]) > 5 and others == [first] * 3


def test_claims_that_are_too_short_waste_work():
    assert (
        b.wasted_work(run("stigmergy", half_life=0.3)) > 20 < b.wasted_work(run("dispatcher", boss={"lease": 0.6}))
    )


def test_unfinished_tasks_count_towards_latency():
    board = smlab.Board(seed=1)
    board.add(b.Arrivals, count=1)
    board.run(50)
    assert b.mean_latency(board) == 50 - board.events("emit").time[0]


@pytest.mark.parametrize("thresholds", [(2, 2), (1, 8)])
def test_the_active_share_matches_the_demand_for_any_mix_of_thresholds(thresholds):
    board = smlab.Board(seed=1)
    board.add(b.Arrivals, rate=4, work=1, count=1200)
    for name, threshold in zip(("keen", "calm"), thresholds, strict=True):
        board.add(b.ThresholdWorker, 6, name=name, threshold=threshold)
    board.run(280)
    keen, calm = (len(board.measures("latency", name)) for name in ("keen", "calm"))
    assert (keen + calm) / 280 / 12 == pytest.approx(1 / 3, abs=0.03)
    assert keen > 3 * calm if thresholds[0] < thresholds[1] else keen == pytest.approx(calm, rel=0.2)
