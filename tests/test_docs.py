"""Runs the code in the README and the docs: a page at a time, in order, as the cells of a fresh kernel."""

import re
from pathlib import Path

import mistune
import nbclient
import nbformat
import pytest
from nbclient.exceptions import CellExecutionError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN = {"python", "ipython"}
NOT_RUN = {"text", "sh", "bash", "console", "ini", "json", "toml", "yaml"}
STRICT = "import smlab as _s, warnings as _w; _w.simplefilter('error', _s.SmlabWarning); del _s, _w"


def code_blocks(tokens):
    for token in tokens:
        if token["type"] == "block_code":
            yield token.get("attrs", {}).get("info", ""), token["raw"]
        yield from code_blocks(token.get("children", ()))


def run_page(markdown, folder):
    blocks = list(code_blocks(mistune.create_markdown(renderer="ast")(markdown)))
    for language, code in blocks:
        assert language in RUN | NOT_RUN, f"mark this block as one of {sorted(RUN | NOT_RUN)}:\n{code}"
    if cells := [nbformat.v4.new_code_cell(code) for language, code in blocks if language in RUN]:
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(STRICT), *cells])
        client = nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}})
        try:
            client.execute()
        except CellExecutionError as error:
            raise AssertionError(re.sub(r"\x1b\[[\d;]*m", "", str(error))) from None
        # An error in background play is shown, but fails no cell.
        errors = [out for cell in notebook.cells for out in cell.outputs if out.output_type == "error"]
        assert not errors, errors


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_runs(page, tmp_path):
    run_page(page.read_text(encoding="utf-8"), tmp_path)


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```python\nx = 0\n```\n- In a list:\n  ```ipython\n  %time 1 / x\n  ```", "ZeroDivisionError"),
        ("```py\nx = 0\n```", "mark this block"),
        ("```\nx = 0\n```", "mark this block"),
    ],
)
def test_a_faulty_page_fails(markdown, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        run_page(markdown, tmp_path)
