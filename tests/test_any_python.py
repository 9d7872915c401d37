"""Pythons of conda and uv lack some of the standard library's names, and the arena does without them."""

import ast
import os
import re
import subprocess
import sys

import rig
from command_line import arena, records
from old_python import sitecustomize
from places import ROOT

SOURCE = ("arena", "agents", "faults", "scoring", "topologies")
OLD = os.environ | {"PYTHONPATH": str(ROOT / "tests/support/old_python")}  # it reaches the lab too


def lacking_in(source):
    used = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            used.add((node.value.id, node.attr))
        elif isinstance(node, ast.ImportFrom):
            used.update((node.module, alias.name) for alias in node.names)
    return {name for module, name in used if re.fullmatch(sitecustomize.LACKING.get(module, ""), name)}


def test_the_source_takes_such_names_from_its_own_module_for_linux():
    assert lacking_in("from os import O_PATH, O_RDWR\nresource.prlimit()") == {"O_PATH", "prlimit"}
    files = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    assert {path: names for path in files if (names := lacking_in(path.read_text()))} == {}


def test_an_episode_is_played_without_them(tmp_path):
    lacks = subprocess.run([sys.executable, "-c", "import os; os.pidfd_open"], env=OLD, capture_output=True)
    assert b"has no attribute 'pidfd_open'" in lacks.stderr
    (tmp_path / "tasks.jsonl").write_text(rig.deaf_office(rules=2).to_json())
    done = arena(
        "run", "--agent", "oracle", "--task-file", "tasks.jsonl", "--out", "run", cwd=tmp_path, env=OLD
    )
    assert done.returncode == 0, done.stderr
    assert [record["outcome"] for record in records(tmp_path / "run")] == ["success"]
