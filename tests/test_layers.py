"""Imports run one way. docs/architecture.md says why."""

import ast
from graphlib import TopologicalSorter

from places import ROOT

SOURCE = ("arena", "agents", "faults", "scoring", "topologies")
LEAVES = ["errors", "protocol"]
_ABOVE = """
    escape extras registry evidence jsonfile entrypoints parallel settings topologies faults plugins
    task scoring lab jobs validation episode suites generation agents store report picture export runner
    doctor cluster run audit debate serve gym cli __main__
"""
ORDER = LEAVES + _ABOVE.split()


def source_files():
    return [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]


def imports():
    """Each as the importing module and the imported name, in parts, from below `arena`."""
    for path in source_files():
        own = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "arena"]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom) and own != ["__init__"]:
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith("arena."):
                        yield own, name.split(".")[1:]


def test_no_part_imports_one_above_it():
    found = list(imports())
    assert len(found) > 100
    assert [(own, used) for own, used in found if ORDER.index(used[0]) > ORDER.index(own[0])] == []


def test_the_folders_within_a_part_import_one_way_too():
    order = TopologicalSorter()
    for own, used in imports():
        if len(own) > 1 and len(used) > 1 and own[0] == used[0] and own[1] != used[1]:
            order.add(tuple(own[:2]), tuple(used[:2]))
    assert len(list(order.static_order())) > 50  # it raises on a cycle, and names it


def test_agents_see_only_the_protocol():
    assert {used[0] for own, used in imports() if own[0] == "agents"} <= {"agents", *LEAVES}


def test_no_folder_has_more_than_twenty_loose_modules():
    folders = {path.parent for path in (*source_files(), *(ROOT / "tests").rglob("*.py"))}
    assert [folder for folder in folders if len(list(folder.glob("*.py"))) > 20] == []
