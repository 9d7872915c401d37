"""The examples of README.md and docs/. `-k tutorial` picks a page, and `-m opt_in` runs the slow ones.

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

# The output of the first two depends on the machine. The others would add three minutes to every run.
OPT_IN = {
    *(f"docs/how-to/{name}.md" for name in ("a2a", "install")),
    *(f"docs/how-to/{name}.md" for name in ("agents", "cluster", "compare", "incidents", "inspect", "labs")),
    *(f"docs/how-to/{name}.md" for name in ("mcp", "merging", "publishing", "reports", "runs", "topologies")),
    *(f"docs/{name}.md" for name in ("how-to/training", "reference/settings", "reference/suites")),
}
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
        pytest.param(name, marks=pytest.mark.opt_in if name in OPT_IN else ())
        for name in NAMES
        if any(block.is_run for block in blocks_of(name))
    ],
)
def test_a_pages_examples_run(page, tmp_path):
    run(blocks_of(page), tmp_path)
