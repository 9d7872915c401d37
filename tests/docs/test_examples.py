"""The examples of README.md and docs/. `-k tutorial` picks a page, and `-m opt_in` runs the other pages.

A page's `sh` and `python` blocks run in order, in a folder that has `examples/` and `./scripts/arena`. Its
`sh` blocks share one shell, which stops at the first failure, and its `python` blocks share their variables.

- A block whose first line is a comment with a file name, or that follows `<!-- file: NAME -->`, is saved.
- After `<!-- output -->`, a block's lines must be lines of the output before it. `...` stands for anything.
- After `<!-- not run: REASON -->`, a block is only read: its syntax, its `arena` commands and its imports.
"""

import pytest
from manual.blocks import PAGES, blocks
from manual.reading import flaws
from manual.running import run
from places import ROOT

ALWAYS_RUN = (
    "README.md",
    "docs/tutorial.md",
    "docs/reference/brief.md",
    "docs/reference/scoring.md",
    "docs/reference/rules.md",
)
NAMES = [str(page.relative_to(ROOT)) for page in PAGES]


def blocks_of(name):
    return blocks((ROOT / name).read_text())


@pytest.mark.parametrize("page", NAMES)
def test_a_pages_examples_parse(page):
    assert flaws(blocks_of(page)) == []


@pytest.mark.slow
@pytest.mark.timeout(900)  # a page is many commands, and each starts cold
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(name, marks=() if name in ALWAYS_RUN else pytest.mark.opt_in)
        for name in NAMES
        if any(block.is_run for block in blocks_of(name))
    ],
)
def test_a_pages_examples_run(page, tmp_path):
    run(blocks_of(page), tmp_path)
