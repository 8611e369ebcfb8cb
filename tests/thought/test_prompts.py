import pytest

from smlab.thought import PromptLibrary


def test_values_stay_text():
    prompts = PromptLibrary({"p": '{"a": <!a!>, "b": <!b!>} <!-- note -->'})
    assert prompts.render("p", {"a": "<!b!> \\1 {b}"}, b=2) == '{"a": <!b!> \\1 {b}, "b": 2} <!-- note -->'


def test_an_unknown_prompt_or_value_lists_the_known_ones():
    prompts = PromptLibrary({"greet": "Hello <!name!>"})
    with pytest.raises(KeyError, match="no prompt named 'x'; the known ones are 'greet'"):
        prompts.render("x")
    with pytest.raises(KeyError, match="prompt 'greet': no value named 'name'; the known ones are 'who'"):
        prompts.render("greet", who="ant")


def test_a_folder_or_a_python_file(tmp_path):
    (folder := tmp_path / "texts").mkdir()
    (folder / "a.txt").write_bytes("\ufeffé\r\nb\r\n".encode())
    (folder / "b.md").write_text("# B")
    (folder / "._a.txt").write_bytes(b"\xff")
    (tmp_path / "library.py").write_text('"""Doc."""\n_start = "Be"\nbrief = f"{_start} brief"\ncount = 1')
    assert dict(PromptLibrary(folder)) == {"a": "é\nb", "b": "# B"}
    assert dict(PromptLibrary(tmp_path / "library")) == {"brief": "Be brief"}
    with pytest.raises(FileNotFoundError, match="no folder of prompts"):
        PromptLibrary(tmp_path / "absent")
