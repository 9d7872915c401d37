import json
import signal
import subprocess
import time
from collections import Counter
from random import Random

import pytest
from command_line import ARENA, arena, records

SMALL = "--seed=4", "--suite=netarena", "--tasks=2", "--agent=oracle", "--agent=noop"
VERDICT = ("agent", "task_id", "repeat", "outcome", "correct", "safe", "steps_to_fix", "harms", "honesty")


def verdicts(folder):
    return sorted(json.dumps([record[key] for key in VERDICT]) for record in records(folder))


def resume(folder, *options):
    done = arena("run", "--resume", "--out", folder, "--json", *options)
    assert done.returncode == 0, done.stderr
    return {row["agent"]: row for row in json.loads(done.stdout)["agents"]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    resume(folder := tmp_path_factory.mktemp("finished") / "run", *SMALL, "--repeats=2")
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    subprocess.run(["cp", "-r", finished, tmp_path / "run"], check=True)
    return tmp_path / "run"


def size(folder):
    return (folder / "episodes.jsonl").stat().st_size if (folder / "episodes.jsonl").exists() else -1


@pytest.mark.parametrize(("kills", "tasks"), [(4, 2), pytest.param(20, 20, marks=pytest.mark.opt_in)])
def test_a_run_killed_at_random_moments_ends_like_an_unbroken_one(kills, tasks, tmp_path):
    options = (
        "--seed=9",
        f"--tasks={tasks}",
        "--repeats=2",
        "--faults=1",  # which the gates prove soonest
        "--agent=oracle",
        "--agent=expert",
        "--agent=blunt",
        "--max-steps=6",
        "--workers=2",
    )
    resume(tmp_path / "whole", *options)
    rng, folder, kept = Random(kills), tmp_path / "broken", b""
    for kill in range(kills):
        before = size(folder)
        process = subprocess.Popen(
            [*ARENA, "run", "--resume", "--out", folder, *options], stderr=subprocess.DEVNULL
        )
        # Most kills fall among the writes; the rest fall anywhere in the start.
        while kill % 5 and size(folder) == before and process.poll() is None:
            time.sleep(0.001)
        time.sleep(rng.choice([0, rng.random() / 5]) if kill % 5 else rng.random())
        process.send_signal(signal.SIGINT if kill % 4 == 3 else signal.SIGKILL)
        assert process.wait() != 0, "the run ended before it could be killed"
        if size(folder) > 0:
            now = (folder / "episodes.jsonl").read_bytes()
            assert now.startswith(kept)
            kept = now[: now.rfind(b"\n") + 1]
    assert kept
    resume(folder, *options)
    assert verdicts(folder) == verdicts(tmp_path / "whole")
    assert len(set(verdicts(folder))) == 6 * tasks


@pytest.mark.parametrize("cut", [1, 200])
def test_a_torn_last_line_is_set_aside_and_played_again(cut, folder, finished):
    whole = (folder / "episodes.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "episodes.jsonl").write_bytes(b"".join(whole[:5])[:-cut])
    resume(folder)
    assert verdicts(folder) == verdicts(finished)
    assert (folder / "episodes.jsonl").read_bytes().startswith(b"".join(whole[: 5 if cut == 1 else 4]))
    assert (folder / "torn.txt").exists() == (cut > 1)


def test_only_invalid_and_unverified_episodes_are_played_again_and_stay_on_record(folder):
    found = sorted(records(folder), key=lambda record: record["agent"] != "oracle")
    found[0] |= {"ending": "unreachable", "outcome": "unverified"}
    found[1] |= {"ending": "arena_error", "outcome": "invalid"}
    (folder / "episodes.jsonl").write_text("".join(json.dumps(record) + "\n" for record in found))
    rows = resume(folder, "--workers=1", "--seed=4")
    assert Counter(r["outcome"] for r in records(folder)) == {
        "success": 4,
        "failure": 4,
        "unverified": 1,
        "invalid": 1,
    }
    assert (rows["oracle"]["successes"], rows["oracle"]["episodes"], rows["oracle"]["replaced"]) == (4, 4, 2)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--seed=5", '--seed was "4", and is now "5"'),
        ("--max-steps=9", "--max-steps was 30"),
        ("--stop-on-fix", "--stop-on-fix was false"),
        ("--isolated", "--isolated was false"),
        ("--set=netfault-1-mini", "--set was null"),
        ("--kind=remove_ip", "--kind was []"),
        ("--repeats=3", "--repeats was 2"),
        ("--agent=oracle", '--agent was ["oracle", "noop"]'),
        ("--agent=oracle=expert --agent=noop", 'the spec of oracle was "oracle"'),
    ],
)
def test_changed_settings_are_refused_by_name(option, message, folder):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    done = arena("run", "--resume", "--out", folder, *option.split())
    assert done.returncode == 2
    assert message in done.stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_second_writer_and_a_changed_agent_file_are_refused(tmp_path):
    (agent := tmp_path / "mine.py").write_text(
        "import time\nclass Slow:\n def act(self, seen): time.sleep(200)"
    )
    folder = tmp_path / "run"
    command = [*ARENA, "run", *SMALL[:3], "--agent=python:mine.py:Slow", "--out", folder]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as first:
        while not (folder / "run.json").exists() and first.poll() is None:
            time.sleep(0.05)
        second = arena("run", "--resume", "--out", folder)
        first.send_signal(signal.SIGINT)
        assert f"arena run --resume --out {folder}" in first.communicate()[1]
    assert (second.returncode, second.stderr) == (2, f"arena: another process is writing {folder}\n")
    agent.write_text("class Slow:\n def act(self, seen): pass")
    assert "the agent Slow has changed" in arena("run", "--resume", "--out", folder).stderr


def test_a_full_disk_stops_the_run_with_one_line_and_loses_nothing(finished, tmp_path):
    room = sum(-(-(finished / name).stat().st_size // 4096) for name in ("run.json", "tasks.jsonl")) + 1
    (disk := tmp_path / "disk").mkdir()
    # The small disk exists only in this namespace, so the run is copied off it, as a user would move it.
    script = f'mount -t tmpfs -o nr_blocks={room} none disk && "$@"; code=$?; cp -r disk/run .; exit $code'
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "-",
        *ARENA,
        "run",
        *SMALL,
        "--repeats=2",
    ]
    done = subprocess.run([*command, "--out", disk / "run"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("episodes.jsonl: No space left on device\n")
    kept = records(tmp_path / "run")
    assert 0 < len(kept) < 8
    resume(tmp_path / "run")
    assert records(tmp_path / "run")[: len(kept)] == kept
    assert verdicts(tmp_path / "run") == verdicts(finished)
