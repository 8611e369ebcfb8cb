import itertools
import math

import pytest

import smlab
from smlab.views import FlowScene


class Gossip(smlab.Agent):
    @smlab.every(1)
    def talk(self):
        self.send(self.rng.choice(list(self.board.agents)))
        self.emit(self.rng.choice("ab"), "news", payload=self.rng.randrange(3))
        if self.rng.random() < 0.5:
            self.sniff("a")
        elif claim := self.claim("b", lease=1):
            claim.complete()


class Idler(smlab.Agent):
    @smlab.every(1000)
    def wait(self): ...


def counts(frame):
    return {(frame.nodes[edge.source].name, frame.nodes[edge.target].name): edge.count for edge in frame.edges}


def places(frame):
    return {node.name: (node.x, node.y) for node in frame.nodes}


@pytest.mark.parametrize("topics", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_edges_are_those_of_flow_graph_live_and_when_rewound(seed, topics):
    board = smlab.Board(seed=seed)
    board.add(Gossip, n=4)
    board.network(loss=0.3)
    board.emit("a", "news")
    scene, past = FlowScene(board, topics=topics), {}
    for _ in range(12):
        board.run(1.7)
        graph = smlab.flow_graph(board, topics=topics, outside=True)
        past[board.now] = {(source, target): count for source, target, count in graph.edges(data="count")}
        assert counts(scene.at()) == past[board.now]
    for t in reversed(past):
        assert counts(scene.at(t)) == past[t]


def test_an_edge_lights_with_traffic_and_fades():
    board = smlab.Board(seed=1)
    first, _ = board.add(Idler, n=2)
    board.run(5)
    first.send("idler-1")
    board.run(5)
    first.send("idler-0")
    scene = FlowScene(board)
    assert [scene.at(t).edges[-1].heat for t in (5, 6, 7)] == [1, 0.5, 0]
    assert [edge.heat for edge in FlowScene(board).at().edges] == [1, 0]


def test_states_follow_the_log():
    class Fragile(smlab.Agent):
        async def run(self):
            await self.sleep(1)
            if self.index == 0:
                raise ValueError
            if self.index == 1:
                self.claim("jobs", lease=2)
            if self.index != 2:
                await self.sleep(100)

    board = smlab.Board(seed=1, on_error="continue")
    board.emit("jobs", "open")
    board.add(Fragile, n=4)
    board.crash("fragile-3", at=1.5, restart_after=2)
    board.run(4)

    def states(t):
        nodes = sorted(FlowScene(board).at(t).nodes, key=lambda node: node.name)
        return [state for node in nodes for state in node.states]

    assert states(0) == ["ok"] * 4
    assert states(2) == ["error", "working", "completed", "crashed"]
    assert states(4) == ["error", "ok", "completed", "ok"]


def test_nodes_keep_their_places_as_others_come_and_go():
    board = smlab.Board(seed=1)
    board.add(Gossip, n=3)
    board.add(Idler)
    scene = FlowScene(board)
    before = places(scene.at())
    board.run(5)
    board.add(Idler, n=2, name="late")
    board.add(Gossip, n=3)
    assert before.items() < places(scene.at()).items()
    board.remove("idler")
    del before["idler"]
    assert before.items() < places(scene.at()).items()
    assert "idler" not in places(scene.at())


def test_nodes_never_pile_up_however_they_arrive():
    board = smlab.Board(seed=1)
    scene = FlowScene(board)
    for batch, size in enumerate([1, 1, 1, 1, 16, 2, 16]):
        board.add(Idler, n=size, name=f"batch{batch}")
        spots = places(scene.at()).values()
        assert all(math.dist(a, b) > 1 / len(spots) for a, b in itertools.combinations(spots, 2))


def test_a_large_group_folds_and_unfolds_with_its_traffic_intact():
    board = smlab.Board(seed=1)
    scene = FlowScene(board)
    for size in (3, 40, 3):
        board.add(Gossip, n=size)
        board.run(3)
        frame, graph = scene.at(), smlab.flow_graph(board)
        if size == 40:
            assert [(node.name, node.kind, node.states) for node in frame.nodes] == [
                ("gossip", "group", {"ok": 40})
            ]
            assert counts(frame) == {("gossip", "gossip"): graph.size("count")}
        else:
            assert counts(frame) == {
                (a, b): count for a, b, count in graph.subgraph(board.agents).edges(data="count")
            }


def test_a_frame_in_a_hurry_is_a_true_frame_of_an_earlier_time():
    board = smlab.Board(seed=1)
    board.add(Gossip, n=4)
    board.run(1000)
    scene = FlowScene(board)
    assert 0 < scene.latest(0).time < 1000
    while scene.behind:
        frame = scene.latest(0)
    assert (frame.time, counts(frame)) == (1000, counts(FlowScene(board).at()))
