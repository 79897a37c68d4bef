"""The code in the manual and in docstrings, as tests for ``test_documentation.py`` to launch.

The Python blocks of a page run in order, in one namespace. To leave a block out, put the line
``<!-- not run -->`` above it.
"""

import doctest
import re
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import dndarray as dnd

ROOT = Path(__file__).resolve().parents[3]
BLOCK = re.compile(r"^( *<!-- not run -->\s*?\n)? *```python\n(.*?)^ *```$", re.M | re.S)


def blocks(page):
    """Return each block's source, moved down so that a traceback gives the page's own lines."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(2)) + textwrap.dedent(found[2])
        for found in BLOCK.finditer(text)
        if not found[1]
    ]


def docstrings():
    modules = [
        module
        for name, module in sorted(sys.modules.items())
        if name.partition(".")[0] in ("communication", "dndarray")
    ]
    finder, names = doctest.DocTestFinder(), {"dnd": dnd, "np": np}
    return [test for each in modules for test in finder.find(each, globs=names) if test.examples]


PAGES = [
    page for page in (*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))) if blocks(page)
]


@pytest.fixture(autouse=True)
def fresh_start(comm, tmp_path, monkeypatch):
    monkeypatch.chdir(comm.bcast(tmp_path))
    with np.printoptions(), np.errstate():
        yield
    dnd.set_default_split(None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    names = {"__name__": "__main__"}
    for source in blocks(page):
        exec(compile(source, page, "exec"), names)


@pytest.mark.parametrize("docstring", docstrings(), ids=lambda docstring: docstring.name)
def test_docstring(docstring):
    assert not doctest.DocTestRunner(verbose=False).run(docstring).failed
