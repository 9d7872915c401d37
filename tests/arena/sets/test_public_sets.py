"""The frozen sets, their baselines and their twins."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import islice

import pytest
from command_line import arena, records
from places import FIXTURES
from rig import needs

from arena import generate
from arena.errors import ArenaError, InputError
from arena.export import FORMATS, Export
from arena.generation.draw import Draw
from arena.lab import features
from arena.runner.settings import RunSettings
from arena.runner.task_source import gated, source_of
from arena.scoring.statistics.rows import Traits
from arena.sets import baselines, catalogue
from arena.store.collection import Collection
from arena.suites import SUITES

WHOLE, MINI = "netfault-1", "netfault-1-mini"
# As commands and stored networks spell what needs one of `features.OPTIONAL`.
OPTIONAL = re.compile(
    r"\b(tbf|htb|netem|mirred|xfrm|notrack|netdev|numgen|jhash|type vlan|table bridge|set-mark)\b"
    r'|"(taps|wires)":|"family":"bridge"|"action":"mark"'
)
VERDICT = ("outcome", "correct", "safe", "steps_to_fix")


def verdicts(folder):
    return {(each["task_id"], each["agent"]): [each[key] for key in VERDICT] for each in records(folder)}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    baselines.unpack(catalogue.public_set(MINI), folder := tmp_path_factory.mktemp("baselines"))
    return folder


def test_a_released_set_never_changes():
    chosen = catalogue.public_set(WHOLE)
    assert hashlib.sha256("".join(chosen.manifest.digests).encode()).hexdigest()[:16] == "3922c52a4c5d0506"
    assert (len(chosen.digests), len(catalogue.public_set(MINI).digests)) == (300, 40)


@pytest.mark.slow
def test_its_tasks_are_those_of_its_manifest_with_a_canary_and_no_optional_feature():
    chosen, suites = catalogue.public_set(WHOLE), []
    for task, digest in zip(chosen.tasks(), chosen.manifest.digests, strict=True):
        assert (Traits.of(task).digest, task.canary, task.is_gated) == (digest, chosen.manifest.canary, True)
        assert OPTIONAL.findall(task.to_json()) == [], task.id
        suites.append(task.suite.partition("/")[0])
    assert set(suites[:40]) == set(suites) == set(chosen.manifest.recipe.suite) <= set(SUITES)
    assert Counter(suites)["production"] == 24
    assert features.OPTIONAL.isdisjoint(chosen.manifest.needs)


@pytest.mark.parametrize("kind", ["mac_filtered", "mirror_redirects"])
def test_the_search_for_optional_features_finds_them(kind):
    assert OPTIONAL.search(generate(seed=1, kinds=[kind])[0].to_json())


def test_tasks_are_known_by_the_smallest_set_that_holds_them():
    digests = catalogue.public_set(WHOLE).manifest.digests
    assert [catalogue.set_of(part).name for part in (digests[:40], digests[3:41])] == [MINI, WHOLE]
    assert catalogue.set_of([*digests[:5], "edited"]) is None


@pytest.mark.slow
def test_the_baselines_are_a_whole_run(stored):
    rows = {row.agent: row for row in Collection([stored]).summary.agents}
    assert {(row.episodes, row.missing, row.unverified) for row in rows.values()} == {(40, 0, 0)}
    assert rows["oracle"].success_rate == 1 > rows["expert"].success_rate > rows["noop"].success_rate
    with pytest.raises(InputError, match="is not empty"):
        baselines.unpack(catalogue.public_set(MINI), stored)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_every_export_has_the_canary(stored, form):
    lines = Export(Collection([stored]), FORMATS[form]).lines()
    assert catalogue.public_set(MINI).manifest.canary.encode() in next(islice(lines, 1, None))


@pytest.mark.timeout(7200)
@pytest.mark.parametrize("shard", ["1/40", pytest.param("1/1", marks=pytest.mark.opt_in)])
def test_the_mini_set_gives_the_stored_baselines_verdicts(stored, shard, tmp_path):
    needs(*catalogue.public_set(MINI).manifest.needs)
    agents = [f"--agent={agent['spec']}" for agent in json.loads((stored / "run.json").read_text())["agents"]]
    done = arena("run", "--set", MINI, "--shard", shard, *agents, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    found, header = verdicts(tmp_path / "run"), json.loads((tmp_path / "run/run.json").read_text())
    assert len(found) == len(agents) * 40 // int(shard[2:])
    assert found == {key: verdicts(stored)[key] for key in found}
    assert (header["set"], header["settings"]["max_steps"]) == (MINI, 100)
    assert (stored / "tasks.jsonl").read_text().startswith((tmp_path / "run/tasks.jsonl").read_text())


def test_a_twin_has_the_sets_recipe_and_other_tasks():
    needs(*catalogue.public_set(MINI).manifest.needs)
    chosen, source = catalogue.public_set(MINI), source_of(RunSettings(twin=MINI, seed="twin"), 20)
    assert (source.count, source.max_steps, source.origin["twin_of"]) == (40, 100, MINI)
    assert not any(features.OPTIONAL.intersection(kind.needs) for kind in source.draw.kinds)
    theirs, ours = next(chosen.tasks()), source.gate(0).task
    assert (ours.suite, ours.canary, OPTIONAL.findall(ours.to_json())) == (theirs.suite, None, [])
    assert ours.network != theirs.network


def test_in_a_task_file_a_public_task_stays_frozen_unless_it_was_edited(tmp_path):
    first, second = islice(catalogue.public_set(MINI).tasks(), 2)
    edited = second.model_copy(update={"max_steps": 9})
    (file := tmp_path / "tasks.jsonl").write_text(f"{first.to_json()}\n{edited.to_json()}\n")
    assert [each.is_frozen for each in source_of(RunSettings(task_file=file), 20).named] == [True, False]


def test_a_frozen_task_whose_reference_fails_here_is_left_out():
    named = source_of(RunSettings(task_file=FIXTURES / "tasks-format-1.jsonl"), 20).named[0]
    task = gated(named).task
    idle = task.model_copy(update={"stages": (task.stage.model_copy(update={"reference": ()}),)})
    assert gated(named._replace(task=task, is_frozen=True)).task is task
    assert "does not restore" in gated(named._replace(task=idle, is_frozen=True)).reason


def test_a_machine_that_lacks_a_daemon_is_refused_and_plays_no_part_of_the_set(monkeypatch):
    monkeypatch.setattr(features, "missing", lambda: frozenset({"frr", "netem"}))
    with pytest.raises(ArenaError, match="netfault-1-mini needs frr, which"):
        source_of(RunSettings(set=MINI), 20)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"set": "netfault1"}, "did you mean netfault-1"),
        ({"set": MINI, "suite": "static"}, "--suite is for drawing tasks, and cannot be used with --set"),
        ({"set": MINI, "seed": "1"}, "--seed is for drawing"),
        ({"set": MINI, "twin": MINI}, "--set and --twin each choose the tasks"),
        ({"twin": MINI, "size": "large"}, "cannot be used with --twin"),
        ({"twin": MINI, "seed": WHOLE}, "its twin needs another"),
        ({"shard": "1/2"}, "--shard needs the same tasks in every shard"),
        *(({"shard": shard}, "must be K/N") for shard in ("0/2", "3/2", "2", "")),
    ],
)
def test_options_that_cannot_go_together_are_named(options, said):
    with pytest.raises(InputError, match=said):
        source_of(settings := RunSettings(**options), settings.check() or 20)


@pytest.mark.parametrize("of", [1, 3, 7])
def test_the_shards_of_a_draw_are_its_tasks_each_once(of, monkeypatch):
    monkeypatch.setattr(Draw, "task", lambda draw, index: (index, {}))
    features.require_basics()

    def shard(number, seed="s"):
        return source_of(RunSettings(seed=seed, tasks=7, shard=f"{number}/{of}"), 20)

    shards = [shard(number) for number in range(1, of + 1)]
    assert [each.gate(at).task for each in shards for at in range(each.count)] == list(range(7))
    assert len({each.origin["shard"]["whole"] for each in [*shards, shard(1, "other")]}) == 2
    with pytest.raises(InputError, match="7 tasks make at most 7 shards"):
        source_of(RunSettings(seed="s", tasks=7, shard="1/8"), 20)


def test_a_program_cannot_read_the_answers_in_the_package(tmp_path):
    script = tmp_path / "peek.sh"
    script.write_text(f'#!/bin/sh\nls "{catalogue.FOLDER}" "{catalogue.public_set(MINI).folder}" 2>&1\n')
    script.chmod(0o755)
    agent = f"--agent=exec:{script},files={catalogue.FOLDER}"
    done = arena("run", "--suite=netarena", "--tasks=1", agent, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    seen = records(tmp_path / "run")[0]["program"]["stdout"]
    assert ("catalogue.py" in seen, ".xz" in seen) == (True, False)


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts a copy of the package below /usr/share")
def test_the_agents_shell_cannot_read_the_answers_of_a_system_wide_installation():
    features.require_basics()
    code = """
from arena import Command, Episode, generate
with Episode(generate(1, suite="netarena")[0]) as episode:
    print(episode.step(Command("r0", "cd /usr/share/doc/arena && ls . sets")).output)
"""
    install = f"""
mount -t tmpfs none /usr/share/doc && cd "{catalogue.FOLDER.parents[1]}" && cp -r arena /usr/share/doc
cp -r agents faults scoring topologies /usr/share/doc/arena && PYTHONPATH=/usr/share/doc "$0" -P -c "$1"
"""
    seen = subprocess.check_output(["unshare", "-m", "sh", "-ec", install, sys.executable, code], text=True)
    assert ("episode.py" in seen, WHOLE in seen) == (True, False)
