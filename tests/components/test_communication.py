from functools import partial

import numpy as np
import pytest

import smlab
from smlab import components as sc
from smlab.components import AgentCoordinator, DirectReceiver, DirectSender, Flooding, Gossip, Plane


def line(n, *components):
    plane = Plane(1)
    return plane, [plane.spawn((x, 0), *components, sight=1) for x in range(n)]


def on_board(plane, seconds, faults=lambda board: None, seed=1):
    board = smlab.Board(seed=seed)
    world = board.add(plane, name="node")
    faults(board)
    board.run(seconds)
    return board, list(world.agents.values())


def by_itself(plane, seconds):
    (coordinator := AgentCoordinator(plane, seed=1)).run(1, timeout=seconds, clock="simulated")
    return None, coordinator.agents


def in_loops(plane, seconds):
    (coordinator := AgentCoordinator(plane, seed=1)).async_run(timeout=seconds, clock="simulated")
    return None, coordinator.agents


anywhere = pytest.mark.parametrize("run", [on_board, by_itself, in_loops])


def informed(agents):
    return [agent.id for agent in agents if "news" in agent.self_knowledge]


@anywhere
@pytest.mark.parametrize(("source", "expected"), [(0, [0, 1, 2, 3]), (7, [4, 5, 6, 7])])
def test_a_flood_makes_one_hop_a_step_whatever_the_order(run, source, expected):
    plane, agents = line(8, partial(Flooding, peers="neighbours"))
    agents[source].component(Flooding).share("news", 1)
    assert informed(run(plane, 3)[1]) == expected


def test_a_flood_passes_each_link_once_and_obeys_its_hop_limit():
    plane, agents = line(8, partial(Flooding, peers="neighbours", hops=5))
    agents[0].component(Flooding).share("news", 1)
    board, agents = on_board(plane, 20)
    assert informed(agents) == [0, 1, 2, 3, 4, 5] and len(board.events("message")) == 5


@anywhere
@pytest.mark.parametrize("protocol", [Flooding, Gossip])
def test_the_latest_share_wins_everywhere(run, protocol):
    class Correction(sc.Component):
        def _compute(self):
            return self.now == 1

        def _update(self, due):
            if due:
                self.agent.component(protocol).share("news", "late")

    plane, agents = line(12, protocol)
    for text in ("early", "early again"):
        agents[11].component(protocol).share("news", text)
    agents[0].add_components(Correction)
    assert {agent.self_knowledge["news"] for agent in run(plane, 25)[1]} == {"late"}


def test_gossip_pushes_to_its_fanout_of_others_evenly():
    plane, agents = line(4, partial(Gossip, fanout=2))
    agents[0].component(Gossip).share("news", 1)
    sent = on_board(plane, 299)[0].events("message", "node-0")
    assert set(sent.groupby("time").topic.nunique()) == {2}
    assert sent.topic.value_counts().to_dict() == pytest.approx(
        dict.fromkeys(["node-1", "node-2", "node-3"], 200), abs=30
    )


def test_gossip_outlasts_loss_and_a_flood_does_not():
    def reached(protocol):
        plane, agents = line(10, partial(protocol, peers="neighbours"))
        agents[0].component(protocol).share("news", 1)
        return len(informed(on_board(plane, 120, lambda board: board.network(loss=0.5))[1]))

    assert reached(Flooding) < reached(Gossip) == 10


def test_a_partition_holds_gossip_until_it_heals():
    plane, agents = line(6, Gossip)
    agents[0].component(Gossip).share("news", 1)
    board, agents = on_board(plane, 40, lambda board: board.partition(["node-0", "node-1", "node-2"]))
    assert informed(agents) == [0, 1, 2]
    board.heal()
    board.run(40)
    assert len(informed(agents)) == 6


def test_a_world_hears_nothing_from_the_one_that_it_replaced():
    plane, agents = line(3, Flooding)
    agents[0].component(Flooding).share("news", 1)
    board, _ = on_board(plane, 0.5)
    world = board.add(line(3, Flooding)[0], name="node")
    board.run(5)
    assert informed(world.agents.values()) == []


def test_delay_holds_a_message():
    plane, agents = line(2, Flooding)
    agents[0].component(Flooding).share("news", 1)
    board, _ = on_board(plane, 9, lambda board: board.network(delay=3.5))
    assert board.events("receive").time.tolist() == [4]


@anywhere
def test_direct_mail_is_a_private_copy_and_keeps_apart_from_protocols(run):
    plane, agents = line(3, DirectReceiver, DirectSender, Flooding)
    first = agents[0]
    first.self_awareness.intent[2.5] = np.array([7.0, 8.0])
    first.self_knowledge["mood"] = "calm"
    first.communication_sender.enqueue_messages(
        sc.InfoMessage(0, 2, first.awareness_database, first.knowledge_database)
    )
    first.perception_system.compute_and_update()
    first.communication_sender.broadcast(("hello",), "neighbours")
    first.component(Flooding).share("news", 1)
    first, second, third = agents = run(plane, 1)[1]
    assert second.communication_receiver.messages == [sc.Letter(0, 1, ("hello",))]
    intent = third.awareness_database[0].intent
    assert type(intent) is sc.TimeSeries and intent[2.5].tolist() == [7, 8]
    assert third.knowledge_database[0] == first.self_knowledge is not third.knowledge_database[0]
    assert informed(agents) == [0, 1, 2]


def test_ordinary_agents_and_component_agents_exchange_mail():
    class Reply(DirectReceiver):
        def _update(self, letters):
            for letter in letters:
                self.agent.communication_sender.send(letter.sender_id, letter.payload + 1)

    class Asker(smlab.Agent):
        async def run(self):
            self.send("node-0", 41)
            self.answer = (await self.receive()).payload

    board, _ = on_board(line(1, Reply, DirectSender)[0], 2, lambda board: board.add(Asker))
    assert board.agents["asker"].answer == sc.Letter(0, "asker", 42)


@anywhere
@pytest.mark.parametrize(
    ("to", "payload", "error", "words"),
    [(9, 1, KeyError, "no agent has the id 9"), (1, object(), TypeError, "payload")],
)
def test_bad_mail_names_the_sender(run, to, payload, error, words):
    plane, agents = line(2, DirectSender)
    agents[0].communication_sender.send(to, payload)
    with pytest.raises(error, match=f"(?s){words}.*<DirectSender of agent 0>"):
        run(plane, 1)


@pytest.mark.parametrize("options", [{"peers": "near"}, {"peers": 3}, {"fanout": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Gossip(0, **options)
