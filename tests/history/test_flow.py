from collections import Counter

import smlab
from smlab.history.flow import count_flows
from tests.models import new_diner


def test_each_way_of_communicating_makes_an_edge_from_writer_to_reader(board, spawn):
    async def writer(self):
        self.emit("jobs", "open", payload=1), self.emit("jobs", "open", payload=2)
        self.inscribe("notes", "key", 1)
        self.send("listener"), self.post_result("r", "R")

    async def reader(self):
        await self.sleep(1)
        self.sniff(), self.read(), self.claim("jobs", lease=9).complete()

    class Listener(smlab.Agent):
        @smlab.when("jobs", "open", value=0.5, trigger_mode="edge_rising")
        def hear(self):
            pass

    board.add(Listener, wanted="Promise(r as R from writer)"), board.add(smlab.Agent, name="loner")
    spawn(writer), spawn(reader)
    board.run()
    board.sniff()
    graph = smlab.flow_graph(board)
    assert list(graph) == ["listener", "loner", "writer", "reader"]
    assert {(a, b): (edge["count"], edge["kinds"]) for a, b, edge in graph.edges(data=True)} == {
        ("writer", "listener"): (3, {"message": 1, "promise": 1, "trigger": 1}),
        ("writer", "reader"): (4, {"sniff": 2, "read": 1, "claim": 1}),
    }
    assert sorted(smlab.flow_graph(board, topics=True).edges(data="count")) == [
        ("jobs", "listener", 1),
        ("jobs", "reader", 3),
        ("notes", "reader", 1),
        ("writer", "jobs", 2),
        ("writer", "listener", 2),
        ("writer", "notes", 1),
    ]


def test_lost_messages_and_the_notebook_are_left_out(board):
    a, _ = board.add(smlab.Agent, n=2, name="a")
    board.network(loss=1)
    a.send("a-1"), board.send("a-0")
    assert not smlab.flow_graph(board).edges
    assert list(smlab.flow_graph(board, outside=True).edges) == [("(notebook)", "a-0")]


def test_counts_for_parts_of_the_log_add_up():
    board = new_diner()
    board.run()
    log, total = board.runtime.log, Counter()
    for start in range(0, len(log), 17):
        total.update(count_flows(log, range(start, min(start + 17, len(log)))))
    assert +total == count_flows(log)
    delivered = len(board.events("message")) - len(board.events("fault", topic=["lost", "undeliverable"]))
    assert sum(count for flow, count in total.items() if flow[2] == "message") == delivered
