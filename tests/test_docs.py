"""The examples in the README and the manual run.

A page's `python` and `pycon` blocks run in order and share their names; a `pycon` block must also
print what it shows. To leave out a block that needs a cluster or large data, put a comment such
as `<!-- not run: needs a cluster -->` on the line before it. Its syntax is still checked.
"""

import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"(?P<skip><!-- not run\b[^\n]*-->\s*?)?^(?P<indent> *)```(?P<language>python|pycon)\n"
    r"(?P<code>.*?)^ *```",
    re.MULTILINE | re.DOTALL,
)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def run_examples(text, name):
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code"))
        code = re.sub(rf"(?m)^{block['indent']}", "", block["code"])
        if block["language"] == "python":
            program = compile("\n" * line + code, name, "exec")  # tracebacks give the page's lines
            if not block["skip"]:
                exec(program, names)
            continue
        session = doctest.DocTestParser().get_doctest(code, names, name, name, line)
        for example in session.examples:
            compile(example.source, name, "single")
        if not block["skip"]:
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            failed = runner.run(session, clear_globs=False).failed
            assert not failed, f"{name}, line {line}: the example's output differs"
            names = session.globs
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    try:
        run_examples(page.read_text(encoding="utf-8"), str(page))
    finally:
        plt.close("all")


def test_blocks_share_names_unless_marked():
    text = (
        "```python\nx = [1]\n```\n"
        "<!-- not run: large -->\n```python\nx.append(2)\n```\n"
        "```pycon\n>>> y = x + [3]\n>>> y\n[1, 3]\n```\n"
        "- In a list:\n  ```python\n  y.append(4)\n  ```\n"
    )
    assert run_examples(text, "page")["y"] == [1, 3, 4]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\n1 / 0\n```", ZeroDivisionError),
        ("```pycon\n>>> 1 + 1\n3\n```", AssertionError),
        ("<!-- not run -->\n```python\n1 +\n```", SyntaxError),
    ],
)
def test_a_wrong_example_fails(text, error):
    with pytest.raises(error):
        run_examples(text, "page")
