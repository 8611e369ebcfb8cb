import asyncio
from pathlib import Path

import cloudpickle
import pytest

import smlab
from smlab.thought import (
    ConfigError,
    ScriptedModel,
    find_the_answer,
    load_process,
    make_facilitators,
    parse_config,
    read_config,
    turns,
)

SAMPLE = Path(__file__).with_name("review.ini")
ORIGINALS = sorted((Path(__file__).parents[3] / "shared" / "seeds").glob("002_*"))
MODELS = {"gpt": ScriptedModel({"Greet café owners; keep it short": "one two three four five six"})}


async def first_draft(wisdom, turn):
    return {"words": (await turn.ask(turn.prompt("opening", readers=turn.settings["audience"]))).split()}


def critic(wisdom, turn):
    return {**wisdom, "by": turn.name}


def merge(answers):
    return {"words": answers[0]["words"], "critics": [each["by"] for each in answers]}


def trim(wisdom, turn):
    assert (turn.get_config("trim"), turn.get_config("absent")) == (turn.settings, {})
    words = wisdom["words"][:-1]
    return {**wisdom, "words": words, "isValid": len(words) <= turn.settings["words"]}


THINKERS = [first_draft, critic, merge, trim]
ANSWER = {"words": ["one", "two"], "critics": ["kindCritic", "harshCritic"], "isValid": True}


def edited(old, new, **supplied):
    text = SAMPLE.read_text(encoding="utf-8")
    assert old in text
    config = parse_config(text.replace(old, new, 1), source="review.ini", folder=Path.cwd())
    return load_process(config, **{"thinkers": THINKERS, "models": MODELS, **supplied})


def test_a_file_runs_alone_and_on_a_board():
    process = load_process(SAMPLE, thinkers=THINKERS, models=MODELS)
    assert process() == ANSWER
    board = smlab.Board(seed=1)
    agent = board.add(process)
    board.run()
    assert (agent.name, agent.answer) == ("résumé-review", ANSWER)
    assert list(turns(board).thinker) == ["rédacteur", "kindCritic", "harshCritic", "merge", *["trim"] * 4]


def test_make_facilitators_and_find_the_answer(tmp_path):
    config = read_config(SAMPLE)
    entries = config["Résumé_Review"]["thoughtProcessConversationList"]
    facilitators = make_facilitators(entries, config, thinkers=THINKERS, models=MODELS)
    assert [each.name for each in facilitators] == ["opening", "critics", "trimming"]
    assert asyncio.run(find_the_answer(facilitators, debug_log_name="trial")) == ANSWER
    [log] = tmp_path.glob("thought-logs/trial-*/rédacteur.log")
    assert "prompt (user): Greet café owners" in log.read_text(encoding="utf-8")
    assert asyncio.run(find_the_answer(facilitators[2:], wisdom={"words": [1, 2, 3]}))["words"] == [1, 2]


def test_a_configuration_may_be_plain_dicts():
    entries = [{"facilitatorModuleName": "get-answer", "conversationThinkerListName": "all"}]
    config = {"conversation-generator": {"all": {"thinkerList": [{"configName": "critic"}]}}}
    assert asyncio.run(find_the_answer(make_facilitators(entries, config, thinkers=THINKERS))) == {"by": "critic"}


@pytest.mark.skipif(not ORIGINALS, reason="the original's README is not beside this checkout")
def test_the_originals_own_example_runs_with_its_typo_and_placeholders():
    readme = ORIGINALS[0].read_text(encoding="utf-8")
    with pytest.warns(smlab.SmlabWarning, match="thoughtProcessSpecificationList"):
        config = parse_config(readme[readme.index("; ====") : readme.index("Acknowledgment and Copyright")])

    def speak(wisdom, turn):
        heard = [*wisdom.get("heard", []), (turn.name, turn.model and turn.model.name, *turn.settings.values())]
        return {"heard": heard, "isValid": turn.round == 2}

    modules = ["get_specification_data", "xml_maker", "xml_review", "fix_problems", "check_validity"]
    entries = config["App_Specific_Thought_Process"]["thoughtProcessConversationList"]
    facilitators = make_facilitators(entries, config, thinkers=dict.fromkeys(modules, speak), models=MODELS)
    library = "<!promptLibraryModulePath!>"
    assert asyncio.run(find_the_answer(facilitators))["heard"] == [
        ("getSpecificationData", None, "<!sourceFilesPath!>/ImplementationSpecification.xlsx"),
        ("xmlMaker", "scripted", library),
        ("xmlReview", "scripted", library),
        *[("fixProblems", "scripted", library), ("checkValidity", "scripted")] * 2,
    ]


def test_thinkers_facilitators_and_prompts_load_from_files_beside_the_configuration(tmp_path):
    files = {
        "parts/lister.py": "def think(wisdom):\n    return {'elementsToProcess': ['ant', 'bee']}",
        "parts/say-it.py": "MARK = '!'\ndef say_it(wisdom, turn):\n    return turn.prompt('line') + MARK",
        "parts/twice.py": "async def facilitate(panel, wisdom, key_name):\n    return wisdom[key_name] * 2",
        "prompts/line.txt": "\ufeffHello <!insect!>\r\n",
        "main.ini": """
            [p]
            thoughtProcessConversationList.0.facilitatorModuleName = iterate-over-collection
            thoughtProcessConversationList.0.conversationThinkerListName = each
            thoughtProcessConversationList.0.iterableSourceThinkerName = source
            thoughtProcessConversationList.0.resultValueWisdomPropertyName = insect
            thoughtProcessConversationList.0.maxConcurrentRequests = 2
            thoughtProcessConversationList.1.facilitatorModuleName = parts/twice
            thoughtProcessConversationList.1.conversationThinkerListName = each
            [twice]
            keyName = processedElements
            [conversation-generator]
            each.thinkerList.0.configName = say
            [thinkers]
            source.module = parts\\lister.js
            say.module = <!parts!>/say-it
            [say-it]
            promptLibraryModulePath = <!configsDir!>/prompts
        """,
    }
    for name, content in files.items():
        (file := tmp_path / "app" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())
    process = load_process("app/main.ini", substitutions={"parts": tmp_path / "app" / "parts"})
    (tmp_path / "app").rename(tmp_path / "gone")
    assert cloudpickle.loads(cloudpickle.dumps(process))() == ["Hello ant!", "Hello bee!"] * 2


@pytest.mark.parametrize(
    ("old", "new", "line", "problem"),
    [
        ("= parallel", "= paralel", 10, "no facilitator named 'paralel'.*'get-answer', 'answer-until-valid'"),
        ("= critics", "= jury", 11, "no thinker list named 'jury'; the known ones are 'opening', 'critics'"),
        ("= merge", "= unite", 23, "no thinker named 'unite'; the known ones are 'rédacteur', 'kind'.*'merge'"),
        ("/first-draft", "/zzz", 28, "no thinker named 'zzz'; the known ones are 'first_draft', 'critic'.*zzz.py"),
        ("= gpt", "= llama", 29, "no model named 'llama'; the known ones are 'gpt'"),
        ("Limit = 4", "Limit = many", 17, "validationRepairCycleLimit must be a whole number"),
        ("1.conversationThinkerListName", "1.list", 10, "needs a conversationThinkerListName; it has only"),
        ("2.configName", "2.configname", 23, "needs a configName; it has only 'configname'"),
        ("critics.thinkerList.2", "critics.thinkerList.O", 23, "thinkerList must be a numbered list"),
        ("opening.thinkerList.0.configName", "opening", 20, "opening must have named parts"),
        ("= critics", "= opening", 10, "the last is its reducer"),
        ("= kindCritic", "= true", 30, "selfName must be one name"),
        ("kind.selfName = kindCritic", "kind.timeout = soon", 30, "timeout must be a number"),
        ("words = 2", "promptLibraryModulePath = absent", 39, "no folder of prompts"),
        ("[trim]", "[other]\nthoughtProcessConversationList.0.a=1", 38, "several processes"),
    ],
)
def test_a_fault_names_its_line_and_the_known_names(old, new, line, problem):
    with pytest.raises(ConfigError, match=f"^review.ini, line {line}: .*{problem}"):
        edited(old, new)


def test_an_unknown_setting_warns_with_its_line():
    with pytest.warns(smlab.SmlabWarning, match="line 17: answer-until-valid has no setting retries"):
        edited("validationRepairCycleLimit", "retries")


def test_a_name_that_could_mean_two_thinkers_is_refused():
    with pytest.raises(ConfigError, match="'first-draft' could be 'first_draft' or 'firstDraft'"):
        edited("", "", thinkers={"first_draft": first_draft, "firstDraft": critic})


def test_an_unknown_process_lists_the_known_ones():
    with pytest.raises(ConfigError, match="no process named 'x'; the known ones are 'Résumé_Review'"):
        load_process(SAMPLE, "x")
