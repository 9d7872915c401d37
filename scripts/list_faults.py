"""Writes docs/reference/faults.md from the catalogue. With the argument `-`, prints it instead."""

import sys
from pathlib import Path

from arena.faults.catalogue import kinds
from arena.suites import SUITES

lines = [
    "# Faults",
    "",
    "Written from the catalogue by `scripts/list_faults.py`. `--kind` takes these names.",
    "A kind with a category is drawn in `diagnose` and `tickets`, where any that it lists is right.",
    "The last column has the other jobs that draw it.",
]


def row(kind):
    able = {"persist": kind.saved, "check": kind.other_repair, "chain": kind.guarded}
    lists = kind.needs, kind.category.split(), [job for job, can in able.items() if can]
    return f"| `{kind.name}` | {kind.theme} | {kind.summary} | {' | '.join(map(', '.join, lists))} |"


for suite in (name for name in SUITES if any(kind.suite == name for kind in kinds().values())):
    own = [kind for kind in kinds().values() if kind.suite == suite]
    lines += [
        "",
        f"## `{suite}`: {len(own)} kinds",
        "",
        "| Kind | Theme | Root cause | Needs | Category | Also in |",
        "|---|---|---|---|---|---|",
    ]
    lines += map(row, own)
page = "\n".join(lines) + "\n"
if sys.argv[1:] == ["-"]:
    print(page, end="")
else:
    (Path(__file__).parent.parent / "docs/reference/faults.md").write_text(page)
