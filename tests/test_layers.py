"""Imports run one way. docs/internals/architecture.md says why."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter

from places import ROOT

from arena.jobs import JOBS

SOURCE = ("arena", "agents", "faults", "scoring", "topologies")
LEAVES = ["errors", "protocol"]
_ABOVE = """
    escape extras registry evidence records jsonfile usercode entrypoints parallel settings topologies faults
    plugins task scoring lab trials jobs validation episode suites generation agents transport programs
    store sets report compare picture export runner doctor cluster run audit leaderboard debate training serve
    gym cli __main__
"""
ORDER = LEAVES + _ABOVE.split()


def source_files():
    return [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]


@cache
def parsed(path):
    return ast.parse(path.read_text())


def imports():
    """Each as the importing module and the imported name, in parts, from below `arena`."""
    for path in source_files():
        own = [part for part in path.relative_to(ROOT).with_suffix("").parts if part != "arena"]
        for node in ast.walk(parsed(path)):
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


# NamedTuple's and the standard library's, which only look private or have no public twin.
NOT_OURS = {"_asdict", "_replace", "_fields", "_make", "_exit", "_run_exitfuncs"}


def private_uses(source):
    """Those that it imports, or reaches on an object from outside the class that defines them."""

    def walk(node, own):
        if isinstance(node, ast.ClassDef):
            inside = list(ast.walk(node))
            own = {each.name for each in inside if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)}
            own |= {e.attr for e in inside if isinstance(e, ast.Attribute) and isinstance(e.ctx, ast.Store)}
        if isinstance(node, ast.ImportFrom):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls", "super()"):
            yield from {node.attr} - own
        for child in ast.iter_child_nodes(node):
            yield from walk(child, own)

    names = walk(ast.parse(source), set())
    return {name for name in names if name.startswith("_") and not name.endswith("__")} - NOT_OURS


def test_no_module_or_class_uses_the_private_names_of_another():
    guilty = (
        "from a import _b\nclass C:\n  def _d(self, c, e): self._f, c._d(), e._g(), e._asdict()\nC()._d()"
    )
    assert private_uses(guilty) == {"_b", "_g", "_d"}
    found = {str(path): private_uses(path.read_text()) for path in source_files()}
    assert {path: names for path, names in found.items() if names} == {}


def test_no_code_outside_a_jobs_folder_branches_on_its_name():
    def decisions(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare | ast.MatchValue):
                yield from ast.walk(node)
            elif isinstance(node, ast.Dict):  # a table by job
                yield from (
                    key for key in node.keys if len(names & {getattr(k, "value", 0) for k in node.keys}) > 1
                )

    names, found = set(JOBS), []
    assert len(names) >= 7
    for path in source_files():
        words = {node.value for node in decisions(parsed(path)) if isinstance(node, ast.Constant)}
        found += [(path, name) for name in words & names if name not in path.parts]
    others = (path for folder in SOURCE for path in (ROOT / folder).rglob("*.j*"))
    for path in (path for path in others if path.suffix in (".js", ".jinja")):
        compared = re.findall(r"""(?:[=!]= *["'](\w+)["']|["'](\w+)["'] (?:not )?in )""", path.read_text())
        found += [
            (path, name) for name in names.intersection(map("".join, compared)) if name not in path.parts
        ]
    assert found == []
