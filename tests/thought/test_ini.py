import random
import unicodedata
from pathlib import Path

import pytest

from smlab import SmlabWarning
from smlab.thought import ConfigError, Secret, parse_config, read_config

SAMPLE = Path(__file__).with_name("review.ini")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("  Plain Text  ", "Plain Text"),
        ("a=b = c", "a=b = c"),
        ("one ; two # three", "one ; two # three"),
        ("true", True),
        ("False", False),
        ("null", None),
        ("007", 7),
        ("-2.50", -2.5),
        ("1e3", 1000.0),
        ("1_000", "1_000"),
        ("nan", "nan"),
        ("1.2.3", "1.2.3"),
        ('"007"', "007"),
        ('" true "', " true "),
        ('""', ""),
        ('"a" or "b"', '"a" or "b"'),
        ("100%(x)s", "100%(x)s"),
        ("<!unknown!>/x", "<!unknown!>/x"),
    ],
)
def test_values(written, value):
    found = parse_config(f"[s]\nKey ={written}")["s"]["Key"]
    assert (found, type(found)) == (value, type(value))


def test_dots_nest_and_numbers_make_lists_without_gaps():
    config = parse_config("[s]\na.10.x=3\na.2.x=2\na.02.y=2\nb.c.d=1\n#e=5\n[t] ; empty\n[s]\na.0.x=1")
    assert config == {"s": {"a": [{"x": 1}, {"x": 2, "y": 2}, {"x": 3}], "b": {"c": {"d": 1}}, "#e": 5}, "t": {}}


def test_the_last_duplicate_wins_and_an_empty_value_drops_the_key():
    assert parse_config("[s]\na=1\na=2\nb.0=1\nb.0=\nc=")["s"] == {"a": 2}


def test_substitutions_come_from_the_caller_then_the_file_then_built_ins(tmp_path):
    (file := tmp_path / "a.ini").write_text(
        "[s]\nall=<!a!> <!b!> <!userHomeDir!>\nn=<!n!>\nlist=<!list!>\ntext=<!text!>\n"
        "[_substitutions]\na=file\nb=<!c!>/b\nc=<!configsDir!>\nn=3"
    )
    config = read_config(file, {"a": "caller", "list": [1], "text": "x\n[t]\ny=<!n!>"})
    expected = {"all": f"caller {tmp_path}/b {Path.home()}", "n": 3, "list": [1], "text": "x\n[t]\ny=<!n!>"}
    assert config == {"s": expected}
    assert (config.get_config("s"), config.get_config("absent")) == (expected, {})


def test_the_misnamed_list_is_merged_before_gaps_close():
    text = "[p]\nthoughtProcessConversationList.0.a=0\nthoughtProcessSpecificationList.1.a=1"
    with pytest.warns(SmlabWarning, match="line 3: reading thoughtProcessSpecificationList as"):
        assert parse_config(text)["p"] == {"thoughtProcessConversationList": [{"a": 0}, {"a": 1}]}


def test_keys_become_secrets():
    settings = parse_config("[s]\napiKey=00123-made-up\nmaxTokens=5\napiKeyEnv=KEY")["s"]
    assert isinstance(settings["apiKey"], Secret)
    assert (settings["apiKey"].reveal(), settings["maxTokens"], settings["apiKeyEnv"]) == (
        "00123-made-up",
        5,
        "KEY",
    )
    assert "00123" not in repr(settings)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n".join(f"\t {line}\xa0 " for line in text.splitlines()),
        lambda text: text.replace(" = ", "=").replace("[", "[ ").replace("]", " ]").replace(".0.", " . 0 . "),
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(resave, tmp_path):
    (file := tmp_path / "saved.ini").write_bytes(resave(SAMPLE.read_text(encoding="utf-8")).encode())
    assert read_config(file) == read_config(SAMPLE)
    assert read_config(file)["first-draft"] == {"audience": "café owners"}


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 4), ("utf-16", 1)])
def test_another_encoding_is_named(encoding, line, tmp_path):
    (file := tmp_path / "saved.ini").write_text(SAMPLE.read_text(encoding="utf-8"), encoding=encoding)
    with pytest.raises(ConfigError, match=f"saved.ini, line {line}: this is not UTF-8"):
        read_config(file)


GROWING = "".join(f"a{n}=" + f"<!a{n + 1}!>" * 10 + "\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("[s]\n\nno equals", 3, "expected `key = value`"),
        ("[s]\n# note", 2, "a comment starts with ';'"),
        ("a=1", 1, r"needs a `\[section\]`"),
        ("[s]\n[t\na=1", 2, "header must read"),
        ("[ ]", 1, "header must read"),
        ("[s]\n=1", 2, "is empty"),
        ("[s]\na..b=1", 2, "is empty"),
        ("[s]\na=1\na.b=2", 3, "a cannot have both a value and parts; see line 2"),
        ("[s]\na.b=1\na=2", 3, "a cannot have both a value and parts; see line 2"),
        ("[s]\n[_includes]", 2, "not supported"),
        ("[s]\n" + "a." * 5000 + "a=1", 2, "nested more than 50"),
        ("[_substitutions]\na=<!b!>\nb=<!a!>\n[s]\nx=<!a!>", 3, "defined by itself"),
        ("[s]\nx=<!a0!>\n[_substitutions]\n" + GROWING, 9, "grow past the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_names_its_line(text, line, problem):
    with pytest.raises(ConfigError, match=f"^mine, line {line}: .*{problem}") as caught:
        parse_config(text, source="mine")
    assert caught.value.line == line


@pytest.mark.parametrize("seed", range(20))
def test_a_tree_written_in_any_order_reads_back(seed):
    rng = random.Random(seed)

    def grow(depth):
        if depth == 0:
            return rng.choice([rng.randrange(-9, 99), "é; x=y", True, None])
        children = [grow(rng.randrange(depth)) for _ in range(rng.randint(1, 4))]
        return children if rng.random() < 0.5 else dict(zip("aBcD", children, strict=False))

    def lines(path, tree):
        if isinstance(tree, list):
            tree = dict(zip(sorted(rng.sample(range(30), len(tree))), tree, strict=True))
        if not isinstance(tree, dict):
            return [f"{path}={'null' if tree is None else tree}"]
        return [line for key, child in tree.items() for line in lines(f"{path}.{key}", child)]

    written = lines("root", tree := grow(4))
    rng.shuffle(written)
    assert parse_config("\n".join(["[s]", *written])) == {"s": {"root": tree}}
