"""The worked examples of docs/internals/extending.md: each is one new file in a copy of the source."""

import json
import os
import re
import shutil

from command_line import arena
from places import ROOT

PAGE = ROOT / "docs/internals/extending.md"
EXAMPLES = re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL)
BESIDE = ("agents", "faults", "scoring", "topologies")


def test_a_new_daemon_design_fault_job_and_agent_play_together(tmp_path):
    for folder in ("arena", *BESIDE):  # as they are installed
        shutil.copytree(ROOT / folder, tmp_path / "arena" / folder.removeprefix("arena"))
    assert len(EXAMPLES) == 5
    for name, code in EXAMPLES:
        with (tmp_path / ("arena" if name.startswith(BESIDE) else "") / name).open("x") as file:
            file.write(code)

    def printed(*words):
        done = arena(*words, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
        assert done.returncode == 0, done.stderr
        return done.stdout

    # The new job on the new design and on an old one, and an old job on the new design.
    mix = ["--suite", "blame", "--suite", "diagnose", "--network", "gated", "--network", "static"]
    kinds = ["--kind", "gatekeeper_disabled", "--kind", "forwarding_off"]
    agents = ["--agent", "oracle", "--agent", "noop", "--agent", "python:starter.py:Starter"]
    summary = json.loads(
        printed("run", *mix, *kinds, *agents, "--seed", 1, "--tasks", 3, "--out", "run", "--json")
    )
    solved = {
        row["agent"]: [name for name, each in row["by"]["suite"].items() if each["successes"]]
        for row in summary["agents"]
    }
    assert solved == {
        "oracle": ["blame", "blame/gated", "diagnose/gated"],
        "noop": [],
        "Starter": ["blame/gated"],
    }
    assert "To blame" in printed(
        "show", "run", json.loads((tmp_path / "run/tasks.jsonl").open().readline())["id"]
    )
