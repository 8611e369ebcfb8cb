import pytest

import smlab
from smlab.thought import turns

GREET = "%%thinker greet-all word=Hello\nreturn {**wisdom, 'text': turn.settings['word']}"


def thought(line, thinker="greetAll", facilitator="get-answer"):
    return "\n".join(
        [
            f"%%thought {line}",
            "[process]",
            f"thoughtProcessConversationList.0.facilitatorModuleName = {facilitator}",
            "thoughtProcessConversationList.0.conversationThinkerListName = all",
            "[conversation-generator]",
            f"all.thinkerList.0.configName = {thinker}",
        ]
    )


def test_with_no_board_a_process_is_bound_and_can_be_called(notebook):
    notebook.run(GREET)
    assert notebook.run(thought("my-process --wisdom {'n': 1}")) == ""
    assert notebook["my_process"]() == {"n": 1, "text": "Hello"}


def test_a_body_awaits_its_model_and_sees_the_notebook(notebook):
    notebook.run("gpt = smlab.thought.ScriptedModel({'ants': 'Trails'}); TOPIC = 'ants'")
    notebook.run("%%thinker ask --model gpt\nreturn await turn.ask(TOPIC)")
    notebook.run(thought("p", "ask"))
    assert notebook["p"]() == "Trails"


def test_a_whole_function_a_facilitator_and_a_substitution(notebook):
    notebook.run(
        """
        %%thinker grow
        def plus(n, by):
            return n + by
        def grow(n, turn):
            return plus(n, **turn.settings)
        """
    )
    notebook.run("async def twice(panel, n):\n    return await panel.in_order(await panel.in_order(n))")
    notebook.run(thought("p step=5", "grow", "twice") + "\n[grow]\nby = <!step!>")
    assert notebook["p"](1) == 11


def test_on_a_board_it_is_an_agent_and_running_cells_again_replaces_it(notebook):
    notebook.run("%board lab --seed 1")
    notebook.run(GREET)
    assert notebook.run(thought("writer -n 2")) == "Added writer: 2 agents"
    assert notebook.run(thought("writer")) == "Replaced writer"
    assert notebook.run(GREET.replace("Hello", "Bye")) == "Replaced writer"
    assert notebook.run("%%thinker other\nreturn 1") == ""
    notebook.run(thought("helper --no-agent"))
    notebook.run("%advance")
    board = notebook["board"]
    assert (list(board.agents), list(turns(board).wisdom)) == (["writer"], [{"text": "Bye"}])
    twin = smlab.fork(board)
    assert (twin.digest(), twin.agents["writer"].answer) == (board.digest(), {"text": "Bye"})


def test_a_new_thinker_reaches_nested_processes_but_not_an_old_board(notebook):
    notebook.run("%board old --seed 1")
    notebook.run(GREET)
    notebook.run(thought("inner --no-agent"))
    notebook.run(thought("outer", "inner"))
    notebook.run("%board new --seed 1")
    assert notebook.run(GREET.replace("Hello", "Bye")) == "Updated inner\nUpdated outer"
    assert notebook["outer"]() == {"text": "Bye"}
    assert not notebook["new"].agents
    notebook["old"].run()
    assert notebook["old"].agents["outer"].answer == {"text": "Hello"}


def test_the_first_wisdom_may_be_a_promise(notebook):
    notebook.run("%board lab --seed 1")
    notebook.run("%%agent asker\nasync def run(self):\n    self.post_result('q', 'Q', {'n': 2})")
    notebook.run(GREET)
    notebook.run(thought("writer --wisdom 'Promise(q as Q from asker)'"))
    notebook.run("%advance")
    assert notebook["board"].agents["writer"].answer == {"n": 2, "text": "Hello"}


def test_a_key_in_the_cell_stays_out_of_the_journal(notebook):
    notebook.run("%board lab --seed 1")
    notebook.run(GREET)
    notebook.run(thought("writer") + "\n[service]\napiKey = made-up-in-a-cell")
    assert not any(b"made-up-in-a-cell" in bytes(entry.data) for entry in notebook["board"].runtime.journal)


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        (thought("p") + "\noops", "%%thought p, line 7: expected `key = value`"),
        (thought("p", "zzz"), "%%thought p, line 6: no thinker named 'zzz'; the known ones are 'greet_all'"),
        (thought("p", facilitator="zzz"), "line 3: no facilitator named 'zzz'; the known ones are 'get-answer'"),
        (thought("p -n 2"), "start a board"),
        (thought("p --model zzz"), "no model named 'zzz'"),
        (thought("greet-all"), "greet_all is <Thinker 'greet-all'>; pick another name"),
        ("%%thinker t\nwisdom['x'] = 1", "must return the new wisdom"),
        ("%%thinker t\ndef a(w): ...\ndef b(w): ...", "any of 'a', 'b' could be the thinker"),
        ("%%thinker greet-all\ndef greet_all(): ...", "must take (wisdom) or (wisdom, turn)"),
        ("%%thinker board\nreturn 1", "pick another name"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(notebook, cell, problem):
    notebook.run(GREET)
    notebook.run(thought("p"))
    output = notebook.fail(cell)
    assert problem in output
    assert len(output.splitlines()) == 1
    assert notebook["p"]() == {"text": "Hello"}
    notebook.run(GREET.replace("Hello", "Bye"))
    assert notebook["p"]() == {"text": "Bye"}


def test_in_a_kernel_it_is_called_or_awaited_and_errors_show_the_cells_line(kernel):
    kernel.run("%%thinker invert\nimport asyncio\nawait asyncio.sleep(0)\nreturn 1 / wisdom")
    kernel.run(thought("p", "invert"))
    assert kernel.run("p(2), await p.arun(4), p(8)") == "(0.5, 0.25, 0.125)"
    output = kernel.fail("p(0)")
    assert "----> 4 return 1 / wisdom" in output
    assert "ThinkerError: thinker 'invert' failed in conversation 'all'" in output


@pytest.mark.parametrize("wait", ["await asyncio.sleep(600)", "time.sleep(600)"])
def test_interrupt_stops_a_blocking_call(kernel, wait):
    kernel.run("import asyncio, time")
    kernel.run(f"%%thinker slow\nprint('thinking', flush=True)\n{wait}\nreturn 1")
    kernel.run(thought("p", "slow"))
    request = kernel.start("p()")
    kernel.wait_for(request, "thinking")
    kernel.interrupt()
    succeeded, output = kernel.finish(request)
    assert not succeeded
    assert "KeyboardInterrupt" in output
    assert kernel.run("await asyncio.sleep(0, 'alive')") == "'alive'"
