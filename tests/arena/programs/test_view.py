"""What a program can read, seen from inside a real jail."""

import json
import os
import random

import pytest
from places import FIXTURES

from arena.errors import InputError
from arena.programs import view as views
from arena.programs.jail import Jail, Launch
from arena.programs.view import Answers, view
from arena.runner.answers import holds_answers

TASK = json.dumps({"format": 1, "id": "x", "faults": "ANSWER"})


def tree(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def seen(top, mounts):
    ended = Jail(Launch(["sh", "-c", 'cd "$0" && find -L . -type f', str(top)]), mounts).end(30)
    return {line.removeprefix("./") for line in ended.stdout.splitlines()}


def look(files, places=(), programs=(), **variables):
    return view(programs, files, {"PATH": os.defpath, **variables}, Answers(places, holds_answers))


def test_of_its_folder_it_sees_all_but_the_answers(tmp_path):
    own = {
        "agent.sh": "",
        "lib/prompt.txt": "",
        "agent.toml": "seed = 1\n[agent]\nmodel = 'x'",
        "util.py": 'x = {"errordetail": 1}',
        "data.jsonl": '{"id": 1}',
    }
    answers = {
        "runs/old/tasks.jsonl": "",
        "runs/old/episodes.jsonl": "",
        "runs/old/report.html": "",
        "lib/deep/copy": TASK,
        "pretty.json": "\ufeff" + json.dumps([json.loads(TASK)], indent=2),
        "run.toml": "seed = 'x'\ntasks = 3",
        "run.log": f"drawing\nseed {'0a' * 16}\n",
        "queries.json": '[{"num_switches": 2, "errordetail": {}}]',
        "lab/r1.startup": "",
        ".git/objects/ab": "",
    }
    tree(tmp_path / "mine", own | answers)
    tree(tmp_path, {"outside.txt": "", "linked.txt": ""})
    for name, target in (("in", "lib/deep/copy"), ("out", "../linked.txt"), ("last", "runs/old")):
        (tmp_path / "mine" / name).symlink_to(target)
    mounts = look([tmp_path / "mine/agent.sh"], [tmp_path / "mine/lab"])
    tree(tmp_path / "mine", {"later/tasks.jsonl": TASK})
    assert seen(tmp_path, mounts) == {"linked.txt", "mine/out", *(f"mine/{name}" for name in own)}


def test_what_a_release_stored_is_known_for_answers():
    stored = list((FIXTURES / "releases").glob("*/stored/*/*.jsonl"))
    assert stored
    assert all(holds_answers(path) and holds_answers(path.parent) for path in stored)


def test_naming_an_answer_does_not_show_it(tmp_path):
    tree(tmp_path, {"a/run/tasks.jsonl": "", "a/run/episodes.jsonl": "", "a/run/run.json": "", "b/given": ""})
    named = [tmp_path / "a/run/run.json", tmp_path / "a/run", tmp_path / "b/given"]
    assert seen(tmp_path, look(named, [tmp_path / "b/given"])) == set()


def test_of_the_home_it_sees_only_what_is_named_and_what_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    installed = {".local/share/tool/bin/tool": "", ".local/share/tool/lib/code": "", ".local/lib/user.py": ""}
    private = {".ssh/key": "", ".claude/CLAUDE.md": "", ".local/share/keyrings/login": "", "letter.txt": ""}
    tree(tmp_path, {"agent.sh": "", **installed, **private})
    (tmp_path / ".local/bin").mkdir()
    (tmp_path / ".local/share/tool/bin/tool").chmod(0o755)
    (tmp_path / ".local/bin/tool").symlink_to("../share/tool/bin/tool")
    mounts = look([tmp_path / "agent.sh"], PATH=f"{tmp_path}/.local/bin:{tmp_path}:.:{os.defpath}")
    assert seen(tmp_path, mounts) == {"agent.sh", ".local/bin/tool", *installed}


def test_a_project_that_looks_like_an_installation_keeps_its_runs_hidden(tmp_path):
    tree(tmp_path, dict.fromkeys(["bin/tool", "lib/code", "x/y/a/tasks.jsonl", "x/y/a/episodes.jsonl"], ""))
    assert seen(tmp_path, look([], PATH=f"{tmp_path}/bin:{os.defpath}")) == {"bin/tool", "lib/code"}


def test_it_sees_its_whole_project_and_the_python_of_its_environment(tmp_path):
    own = [
        "p/src/agent.js",
        "p/node_modules/x/index.js",
        "p/.venv/pyvenv.cfg",
        "py/bin/python",
        "py/lib/os.py",
    ]
    tree(tmp_path, dict.fromkeys([*own, "other.txt"], ""))
    (tmp_path / "py/bin/python").chmod(0o755)
    (tmp_path / "p/.venv/bin").mkdir()
    (tmp_path / "p/.venv/bin/python").symlink_to(tmp_path / "py/bin/python")
    assert seen(tmp_path, look([tmp_path / own[0]])) == {*own, "p/.venv/bin/python"}


def test_a_folder_that_is_reached_by_a_link_keeps_its_answers_hidden(tmp_path):
    tree(tmp_path / "real", {"agent.sh": "", "out/run.json": ""})
    (tmp_path / "link").symlink_to("real")
    mounts = look([tmp_path / "link/agent.sh"], [tmp_path / "link/out"])
    assert seen(tmp_path, mounts) == {"link/agent.sh", "real/agent.sh"}


@pytest.mark.parametrize("seed", range(10))
def test_in_any_tree_exactly_the_answers_are_missing(tmp_path, seed):
    rng = random.Random(seed)
    names = {"/".join([*rng.choices("abc", k=rng.randrange(4)), f"f{n}"]) for n in range(30)}
    hidden = set(rng.sample(sorted(names), 5))
    tree(tmp_path, {name: TASK * (name in hidden) for name in names})
    assert seen(tmp_path, look([tmp_path])) == names - hidden


def test_too_large_a_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(views, "MOST_FILES", 2)
    tree(tmp_path, dict.fromkeys("abc", ""))
    with pytest.raises(InputError, match="a folder of its own"):
        look([tmp_path / "a"])
