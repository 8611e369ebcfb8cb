import asyncio
from functools import partial

import numpy as np
import pytest

from smlab import components as sc
from smlab.components import Agent, AwarenessVector, Controller, Entity, Message, TimeSeries
from smlab.components.component import Component


class Counter(Component):
    def _compute(self):
        return self.agent.self_knowledge["count"] + 1

    def _update(self, value):
        self.agent.self_knowledge["count"] = value


DEFAULTS = [
    sc.DefaultPerceptionSystem,
    sc.DefaultCommunicationReceiver,
    sc.DefaultRiskEstimator,
    sc.DefaultUncertaintyEstimator,
    sc.DefaultController,
    sc.DefaultCommunicationSender,
]


def test_a_step_goes_by_role_then_by_insertion(rail):
    later = type("Later", (Counter,), {})
    agent, ran = rail.cart(0, *reversed(DEFAULTS), later, Counter, count=0), []
    for component in agent.components:
        component.add_on_computing(lambda _, which=component: ran.append(type(which)))
    agent.step()
    assert ran == [*DEFAULTS[:4], later, Counter, *DEFAULTS[4:]]
    assert agent.self_knowledge == {"count": 2}
    assert agent.controllers == (agent.controller,) and type(agent.communication_sender) is DEFAULTS[-1]


def test_each_role_stores_its_value(rail):
    def giving(role, value):
        return type("Giving", (role,), {"_compute": lambda self: value})

    risk, doubt, plan = (TimeSeries({time: np.ones(1)}) for time in range(3))
    control = giving(Controller, (np.array([4.0]), plan))
    agent = rail.cart(0, giving(sc.RiskComponent, risk), giving(sc.UncertaintyEstimator, doubt), control)
    agent.step()
    mind = agent.self_awareness
    assert mind.risk is risk and mind.uncertainty is doubt and mind.intent is plan
    assert agent.model.subinputs_dict == {"push": 4}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_events_come_in_order_with_their_values(asynchronous):
    agent, counter, heard = Agent[dict](0, Entity(0)), Counter(0), []
    listeners = {
        event: partial(lambda event, who, *values: heard.append((event, who is agent, *values)), event)
        for event in ("initialised", "computing", "computed", "updating", "updated")
    }
    for event, listener in listeners.items():
        getattr(counter, f"add_on_{event}")(listener)
    agent.add_components(counter)
    awareness, knowledge = {0: AwarenessVector(0, np.zeros(1))}, {0: {"count": 6}}
    agent.initialise_agent(awareness, knowledge)
    assert agent.awareness_database is awareness and agent.knowledge_database is knowledge
    assert (asyncio.run(counter.async_compute_and_update()) if asynchronous else counter.compute_and_update()) == 7
    for event, listener in listeners.items():
        getattr(counter, f"remove_on_{event}")(listener)
    agent.step()
    assert heard == [
        ("initialised", True, awareness, knowledge),
        ("computing", True),
        ("computed", True, 7),
        ("updating", True, 7),
        ("updated", True),
    ]


class Oracle(sc.PerceptionSystem):
    def _compute(self):
        return {ID: sc.StateObservation(ID, state) for ID, state in self._env.agent_states.items()}


@pytest.mark.parametrize("eyes", [sc.DefaultPerceptionSystem, Oracle])
def test_perceived_states_are_private_snapshots(rail, eyes):
    first, second = (rail.cart(ID, eyes) for ID in (1, 2))
    first.step(), second.step()
    first.awareness_database[2].state += 100
    second.model.control_input = np.ones(1)
    rail.step()
    assert (second.self_state, rail.get_agent_state(2)) == (2, 3)
    first.step()
    assert {ID: vector.state for ID, vector in first.neighbours.items()} == {2: 3}


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(("to_self", "expected"), [(False, [2, 1]), (True, [2, 0, 1])])
def test_a_sender_drains_its_queue_in_order(rail, asynchronous, to_self, expected):
    wire = []

    class Sender(sc.CommunicationSender):
        def _send_communication_through_channel(self, message):
            wire.append(message)

    sender = rail.cart(0, Sender(0, send_to_self=to_self)).communication_sender
    sender.enqueue_messages(Message(0, 2), Message(0, 0), Message(0, 1))
    assert (asyncio.run(sender.async_compute()) if asynchronous else sender.compute()) == wire
    assert [message.receiver_id for message in wire] == expected and sender.compute() == []


def test_a_receiver_decodes_its_own_channel(rail):
    class Receiver(sc.CommunicationReceiver):
        def _receive_communication_from_channel(self):
            return [Message(5, 0), Message(6, 0)]

        def _decode_message(self, messages):
            return [message.sender_id for message in messages]

        def _update(self, value):
            self._agent.self_knowledge["from"] = value

    agent = rail.cart(0, Receiver)
    agent.step()
    assert agent.self_knowledge == {"from": [5, 6]}


def test_a_component_may_use_the_borrowed_names_itself(rail):
    class Own(Counter):
        def __init__(self, agent_id):
            super().__init__(agent_id)
            self.rng, self.log = "mine", []

    own = rail.cart(0, Own).component(Own)
    assert (own.rng, own.log) == ("mine", [])
    with pytest.raises(AttributeError, match=r"Own has no 'emit' until board\.add"):
        own.emit("a", "b")


def test_a_failing_component_is_named(rail):
    with pytest.raises(KeyError, match="raised by <Counter of agent 4>"):
        rail.cart(4, Counter).step()


def vector(ID):
    return AwarenessVector(ID, np.zeros(1))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Counter(0).compute(), RuntimeError, "not initialised"),
        (lambda: Counter(0).update(1), RuntimeError, "not initialised"),
        (lambda: asyncio.run(Counter(0).async_compute()), RuntimeError, "not initialised"),
        (lambda: Counter(0, 0.1), TypeError, "TimeIntervalAsyncLoopLock"),
        (lambda: Component(0), TypeError, "_compute"),
        (lambda: type("Bad", (Counter,), {"_compute": asyncio.sleep}), TypeError, "name it _async_compute"),
        (lambda: Agent(0, Entity(1)), ValueError, "whose id is 1"),
        (lambda: Agent(0, Entity(0)).step(), ValueError, "not initialised"),
        (lambda: Agent(0, Entity(0)).controller, AttributeError, "has no Controller"),
        (lambda: Agent(0, Entity(0)).add_components(Counter(1)), ValueError, "cannot be added to agent 0"),
        (lambda: Agent(0, Entity(0)).add_components("x"), TypeError, "components or their classes"),
        (lambda: Agent(0, Entity(0)).add_components(DEFAULTS[0]), TypeError, "needs an Environment"),
        (lambda: Agent(0, Entity(0)).initialise_agent(vector(1), {0: {}}), ValueError, "awareness.*own id"),
        (lambda: Agent(0, Entity(0)).initialise_agent(vector(0), {"goal": 1}), ValueError, "knowledge.*own id"),
    ],
)
def test_mistakes_name_their_cause(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_an_environment_keeps_order_and_refuses_twins(rail):
    rocks = [Entity(), Entity()]
    rail.add_entities(rocks)
    agent = rail.cart(3)
    rail.add_agents([agent])
    assert rail.entities == (*rocks, agent.entity) and rail.agent_states == {3: 3}
    with pytest.raises(ValueError, match="two agents have the id 3"):
        rail.cart(3)
    with pytest.raises(KeyError, match="no agent has the id 9; there is 3"):
        rail.get_agent_state(9)
