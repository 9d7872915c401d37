import hashlib
import json
import shutil
from pathlib import Path
from random import Random

import pytest
from command_line import arena
from places import EXAMPLES
from verdicts import flaws, played

from arena import InputError, generate
from arena.cluster import agent_files
from arena.faults.site import Site
from arena.generation.plugin_faults import check_distinct, find_kind
from arena.runner.settings import read_config
from arena.topologies.draw import draw_network

EXAMPLE = EXAMPLES / "quarantine.py"
NAME = "forgotten_quarantine"
KIND = f"{EXAMPLE}:{NAME}"
WRONG = """from arena.plugins import fault, together
import beside_wrong
def bare(site, rng): ...
@fault(layer="x")
def choosy(site, rng):
    return rng.choice([])
@fault(layer="x")
def trusting(site, rng): return beside_wrong.divide()
@fault(layer="x")
def short(site): ...
@fault(layer="x")
def listing(site, rng): return together([])
routing_loop = choosy
"""


def test_a_run_records_the_file_and_resumes_without_it(tmp_path):
    (folder := tmp_path / "settings").mkdir()
    shutil.copy(EXAMPLE, folder)
    (folder / "run.toml").write_text(f'kind = "quarantine.py:{NAME}"\nagent = "oracle"\ntasks = 1\nseed = 1')
    out = tmp_path / "run"
    assert arena("run", "--config", folder / "run.toml", "--out", out).returncode == 0
    digest = hashlib.sha256(EXAMPLE.read_bytes()).hexdigest()
    assert json.loads((out / "run.json").read_text())["fault_plugins"] == {
        NAME: f"quarantine.py sha256:{digest}"
    }
    (fault,) = json.loads((out / "tasks.jsonl").read_text())["stages"][0]["faults"]
    assert (fault["kind"], len({command["machine"] for command in fault["inject"]})) == (NAME, 2)
    (folder / "quarantine.py").unlink()
    (out / "episodes.jsonl").write_text("")
    assert arena("run", "--config", folder / "run.toml", "--out", out, "--resume").returncode == 0
    assert json.loads((out / "episodes.jsonl").read_text())["outcome"] == "success"


def test_a_settings_file_moves_only_the_kinds_that_are_files(tmp_path):
    (tmp_path / "a.toml").write_text('kinds = ["routing_loop", "sub/mine.py:f", "/else/b.py:g"]')
    assert read_config(tmp_path / "a.toml")["kinds"] == (
        "routing_loop",
        f"{tmp_path}/sub/mine.py:f",
        "/else/b.py:g",
    )


@pytest.mark.parametrize(
    "job",
    ["tickets", "diagnose", *(pytest.param(job, marks=pytest.mark.opt_in) for job in ("check", "chain"))],
)
def test_a_fault_on_two_machines_works_in_the_jobs(job):
    (task,) = generate(seed=6, suite=job, kinds=[KIND, *["publish_service"] * (job == "chain")])
    assert NAME in {fault.kind for stage in task.stages for fault in stage.faults}
    assert flaws(played(task, *task.solution())) == []


def test_a_fault_on_two_machines_cannot_be_saved():
    with pytest.raises(InputError, match="touches several machines, and `persist`"):
        generate(seed=6, suite="persist", kinds=[KIND])


def test_the_parts_are_all_guarded_first_and_are_repaired_in_reverse():
    rng = Random(0)
    incident = find_kind(KIND).make(Site(*draw_network("star", "small", rng), rng), rng)
    first, second = incident.places
    assert [command.machine for command in incident.repair] == [second, first]
    steps = [(command.machine, "route add" in command.command) for command in incident.guarded]
    assert steps == [(first, False), (second, False), (first, True), (second, True)]


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrong")
    (folder / "wrong.py").write_text(WRONG)
    (folder / "beside_wrong.py").write_text("\ndef divide(): return 1 / 0\n")
    (folder / "rash.py").write_text("import json\njson.loads('')\n")
    (folder / "unfinished.py").write_text("\n\ndef f(:\n")
    (folder / "leaving.py").write_text("raise SystemExit(0)\n")
    return folder


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("absent.py:f", "cannot read absent.py: No such file"),
        ("rash.py:f", "^rash.py, line 2: JSONDecodeError"),
        ("unfinished.py:f", "^unfinished.py, line 3: SyntaxError"),
        ("leaving.py:f", "^leaving.py, line 1: SystemExit"),
        ("wrong.py", "needs the name of a function; give wrong.py:choosy or"),
        ("wrong.py:chosy", "has no function 'chosy'"),
        ("wrong.py:bare", "needs the decorator"),
        ("wrong.py:routing_loop", "same name as a built-in one; rename it"),
        ("wrong.py:choosy", r"choosy of wrong.py failed: IndexError: .* \(wrong.py, line 6\)$"),
        ("wrong.py:trusting", r"ZeroDivisionError: .*beside_wrong.py, line 2\)$"),
        ("wrong.py:short", r"TypeError: .* \(wrong.py, line 9\)$"),
        ("wrong.py:listing", r"must be what `on` returns \(wrong.py, line 12\)$"),
    ],
)
def test_a_broken_file_is_named_with_its_line(wrong, monkeypatch, kind, message):
    monkeypatch.chdir(wrong)
    with pytest.raises(InputError, match=message):
        generate(seed=1, kinds=[kind])


def test_two_files_cannot_give_one_name(tmp_path):
    other = find_kind(f"{shutil.copy(EXAMPLE, tmp_path / 'other.py')}:{NAME}")
    check_distinct([other, other])
    with pytest.raises(InputError, match=f"two plug-ins are named {NAME}"):
        check_distinct([find_kind(KIND), other])


def test_a_worker_without_the_file_gets_the_same_kind(tmp_path):
    kind = f"{shutil.copy(EXAMPLE, tmp_path)}:{NAME}"
    packed = agent_files.pack_kinds(["routing_loop", kind])
    assert list(packed) == [kind]
    Path(tmp_path, EXAMPLE.name).unlink()
    there = find_kind(agent_files.unpack(packed[kind], tmp_path / "spare").argument)
    assert (there.name, there.theme) == (NAME, find_kind(KIND).theme)


def test_a_request_to_the_a2a_server_names_no_kind():
    request = pytest.importorskip("arena.serve.a2a.request")
    config = request.read_config(request.Config, {"suite": "static", "kinds": [KIND], "kind": KIND})
    assert (config.draw.kinds, config.ignored) == ((), ["kind", "kinds"])
