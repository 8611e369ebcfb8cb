"""A world written as a user of the original library would write it."""

import numpy as np
import pytest

from smlab.components import Agent, AwarenessVector, DynamicalModel, Entity, Environment, TimeIntervalAsyncLoopLock


class Cart(DynamicalModel):
    def __init__(self, ID):
        super().__init__(ID, np.zeros(1))
        self.position = np.array([float(ID)])

    @property
    def subinputs_dict(self):
        return {"push": self.control_input[0]}

    def initialise(self):
        pass

    def step(self):
        self.position += self.control_input  # in place, as simulators do


class Rail(Environment):
    def __init__(self, async_loop_lock=None):
        super().__init__(async_loop_lock)
        self.calls = []

    def _add_entity(self, entity):
        entity.initialise()

    def get_entity_state(self, entity):
        return entity.model.position

    def initialise(self):
        self.calls.append("initialise")

    def step(self):
        self.calls.append("step")
        for entity in self.entities:
            entity.step()

    def stop(self):
        self.calls.append("stop")

    def cart(self, ID, *components, **knowledge):
        agent = Agent(ID, Entity(ID, Cart(ID)))
        self.add_agents(agent)
        agent.add_components(*components)
        agent.initialise_agent(AwarenessVector(ID, np.zeros(1)), {ID: knowledge})
        return agent


@pytest.fixture
def rail():
    return Rail(TimeIntervalAsyncLoopLock(0.1))
