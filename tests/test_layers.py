"""Imports run one way. docs/architecture.md says why."""

import ast

from places import ROOT

LEAVES = ["errors", "protocol", "narration", "replies"]
_ABOVE = """
    visible extras evidence jsonfile filespec entrypoints parallel settings runsettings budget
    topologies faults plugins assignments task scoring lab jobs actions episode gates suites plugged
    generation netarena_file taskfile
    agents specs archive store collection report picture export results runner resume doctor cluster
    campaign replay regrade calibration debate serve gym cli __main__
"""
ORDER = LEAVES + _ABOVE.split()


def imports():
    for folder in ("arena", "agents", "faults", "scoring", "topologies"):
        for path in (ROOT / folder).rglob("*.py"):
            part = (
                path.relative_to(ROOT / "arena" if folder == "arena" else ROOT).parts[0].removesuffix(".py")
            )
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom) and part != "__init__":
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    for name in (prefix + alias.name for alias in node.names):
                        if name.startswith("arena."):
                            yield path, part, name.split(".")[1]


def test_no_part_imports_one_above_it():
    found = list(imports())
    assert len(found) > 100
    assert [(path, used) for path, part, used in found if ORDER.index(used) > ORDER.index(part)] == []


def test_agents_see_only_the_protocol():
    assert {used for _, part, used in imports() if part == "agents"} <= {"agents", *LEAVES}
