"""Agents of four components each, on a board. The original, which is not on PyPI, has no part in this run."""

import random
from functools import partial

import numpy as np

import smlab
from benchmarks.harness import best, timed
from smlab import components as sc

ESTIMATORS = (sc.DefaultRiskEstimator, sc.DefaultUncertaintyEstimator)
TARGET = 80_000  # twice what the original was seen to do


class Homing(sc.Controller):
    def _compute(self):
        return self.agent.self_knowledge["goal"] - self.agent.self_state, sc.TimeSeries()


class Drift(sc.DynamicalModel):
    def __init__(self, ID):
        super().__init__(ID, np.zeros(2))
        self.position = np.full(2, float(ID))

    def step(self):
        self.position = self.position + 0.1 * self.control_input


class OwnWorld(sc.Environment):
    """As a user would write one."""

    def get_entity_state(self, entity):
        return entity.model.position

    def step(self):
        for entity in self.entities:
            entity.step()


def own_world(n):
    world = OwnWorld(sc.TimeIntervalAsyncLoopLock(0.1))
    for ID in range(n):
        agent = sc.Agent(ID, sc.Entity(ID, Drift(ID)))
        world.add_agents(agent)
        agent.add_components(sc.DefaultPerceptionSystem, *ESTIMATORS, Homing)
        agent.initialise_agent(sc.AwarenessVector(ID, np.zeros(2)), {ID: {"goal": np.ones(2)}})
    return world


def plane(n, sight=float("inf")):
    """One agent to a unit of area, whatever their number."""
    world, draw = sc.Plane(0.1), partial(random.Random(0).uniform, 0, n**0.5)
    for _ in range(n):
        x, y = draw(), draw()
        world.spawn((x, y), *ESTIMATORS, Homing, sight=sight, knowledge={"goal": np.array([x + 1, y + 1])})
    return world


def rate(build, n, steps, **options):
    """Component steps a second."""
    board = smlab.Board(seed=0)
    board.add(build(n, **options))
    board.run(until=0)
    return 4 * n * steps / timed(board.run, until=steps / 10)


def report(to):
    ready, own, large, near, large_near = best(
        partial(rate, plane, 100, 100),
        partial(rate, own_world, 100, 100),
        partial(rate, plane, 1000, 3),
        partial(rate, plane, 100, 100, sight=2),
        partial(rate, plane, 1000, 10, sight=2),
    )
    to.verdict(
        f"100 agents in a Plane, each perceiving everyone: {ready:,.0f}/s (aim {TARGET:,}/s)", ready >= TARGET
    )
    to.verdict(f"the same in an Environment of the user's own: {own:,.0f}/s (aim {TARGET:,}/s)", own >= TARGET)
    to.note("1,000 agents, each perceiving everyone", large)
    to.scaling("its sightings, of which each look has ten times as many", ready / 4 * 100, large / 4 * 1000)
    to.note("100 agents, each perceiving those in range", near)
    to.scaling("1,000 such agents", near, large_near)
