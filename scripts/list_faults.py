"""Writes docs/faults.md from the catalogue. With the argument `-`, prints it instead."""

import sys
from pathlib import Path

from arena.faults.catalogue import kinds
from arena.suites import SUITES

lines = [
    "# Faults",
    "",
    "Written from the catalogue by `scripts/list_faults.py`. `--kind` takes these names.",
]
for suite in (name for name in SUITES if any(kind.suite == name for kind in kinds().values())):
    own = [kind for kind in kinds().values() if kind.suite == suite]
    lines += [
        "",
        f"## `{suite}`: {len(own)} kinds",
        "",
        "| Kind | Theme | Root cause | Needs |",
        "|---|---|---|---|",
    ]
    lines += [f"| `{kind.name}` | {kind.theme} | {kind.summary} | {', '.join(kind.needs)} |" for kind in own]
page = "\n".join(lines) + "\n"
if sys.argv[1:] == ["-"]:
    print(page, end="")
else:
    (Path(__file__).parent.parent / "docs/faults.md").write_text(page)
