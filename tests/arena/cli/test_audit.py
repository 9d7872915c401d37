import json
import shutil
from pathlib import Path

import pytest
import stored
from command_line import arena, records
from places import FIXTURES
from rig import FIX, deaf_office, play

from arena.errors import InputError
from arena.protocol import Command
from arena.store.collection import Collection
from arena.store.reader import StoredRun

FORMAT_1 = FIXTURES / "run-format-1"


def rewrite(folder, found):
    (folder / "episodes.jsonl").write_text("".join(json.dumps(record) + "\n" for record in found))


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "old"))


@pytest.mark.slow
def test_a_stored_run_of_format_1_opens_whole(old):
    as_stored = records(FORMAT_1)
    for record, (_, read) in zip(as_stored, StoredRun(old).records(), strict=True):
        assert read.model_dump(mode="json", exclude_unset=True) == record
    rows = {row["agent"]: row for row in json.loads(arena("report", old, "--json").stdout)["agents"]}
    found = {name: (row["successes"], row["failures"], row["unverified"]) for name, row in rows.items()}
    assert found == {"oracle": (2, 0, 0), "blunt": (0, 2, 0), "model": (0, 1, 1)}
    assert (rows["model"]["cost"], rows["model"]["protocol_errors"]) == (
        pytest.approx(4 * (1000 * 2 + 100 * 10) / 1e6),
        1,
    )
    assert json.loads(arena("replay", old, "--json").stdout)["agree"] == len(as_stored)
    assert "nothing was written" in arena("regrade", old).stdout
    assert records(old) == as_stored


@pytest.mark.parametrize(
    ("name", "was", "now", "message"),
    [
        (
            "episodes.jsonl",
            '"format":1',
            '"format":2,"more":1',
            "episodes.jsonl, line 1: it has format 2; upgrade",
        ),
        ("tasks.jsonl", '"format":1', '"format":9', "tasks.jsonl, line 1: it has format 9; upgrade"),
        ("run.json", '"format": 1', '"format": 2', "run.json: it has format 2; upgrade"),
        ("run.json", '"id":', '"id"', "run.json: Invalid JSON: expected `:` at line 3"),
        ("episodes.jsonl", "}\n", "}\n\0\0\0\n", "episodes.jsonl, line 2: Invalid JSON"),
        ("episodes.jsonl", '"outcome":"', '"outcome":"x', "episodes.jsonl, line 1: outcome"),
        ("episodes.jsonl", '"task_id":"', '"task_id":"x', "line 1: tasks.jsonl has no task"),
        ("episodes.jsonl", '"agent":"', '"agent":"x', "line 1: the run has no agent"),
        ("episodes.jsonl", '"cost":null', '"cost":NaN', "episodes.jsonl, line .: .*finite"),
    ],
)
def test_a_newer_or_damaged_file_is_named_with_its_line(name, was, now, message, old):
    (old / name).write_text((old / name).read_text().replace(was, now, 1))
    with pytest.raises(InputError, match=message):
        Collection([old])


def test_a_run_that_passed_through_windows_opens(old):
    for path in old.iterdir():
        path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert Collection([old]).summary.cohorts == Collection([FORMAT_1]).summary.cohorts


@pytest.mark.slow
def test_report_shows_2_of_7_with_every_count_and_merges_runs(tmp_path):
    first, second = (
        stored.run(tmp_path / "a", {"a": "ssuuiffh"}),
        stored.run(tmp_path / "b", {"b": "ssssssss", "c": "ffffffff"}),
    )
    with (second / "episodes.jsonl").open("a") as file:
        file.write('{"flows_pro')
    done = arena("report", first, second, "--label", "b=d", "--label", "c=d", cwd=tmp_path)
    assert "a 2 of 7 3 2 1" in [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "never completed" in done.stderr
    (folder,) = (tmp_path / "reports").iterdir()
    (note,) = json.loads((folder / "summary.json").read_text())["notes"]
    assert note.startswith("d counts as one agent")
    assert note in done.stdout
    assert note in done.stderr
    assert {"summary.json", "safety_vs_latency.pdf", "safety_vs_seconds.svg"} <= {
        p.name for p in folder.iterdir()
    }
    assert "holds a run" in arena("report", first, second, "--out", first).stderr


def test_replay_names_a_verdict_that_differs_and_sets_time_outs_apart(tmp_path):
    task, harm = deaf_office(), Command("r0", "ip link set r0-eth1 down")
    played = [
        play(task, {"machine": "nowhere"}, harm, FIX, command_seconds=1),
        play(task, Command("h1", "sleep 9"), FIX, command_seconds=1),
        play(task, FIX, command_seconds=1),
    ]
    folder = stored.write(tmp_path, [task], played)
    done = arena("replay", folder, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["agree"], found["differ"]) == (0, 3, [])
    assert [(each["episode"], each["timed_out"]) for each in found["timed_out"]] == [(2, [1])]
    forged = records(folder)
    forged[2]["steps"][0]["command"] = "true"
    rewrite(folder, forged)
    done = arena("replay", folder)
    assert done.returncode == 1
    assert "2 of 3 episodes agree" in done.stdout
    assert "episode 3 (manual, task" in done.stdout
    assert "correct was True, now False" in done.stdout


def test_a_later_time_out_does_not_excuse_a_verdict_that_differs(tmp_path):
    task = deaf_office()
    folder = stored.write(tmp_path, [task], [play(task, FIX, Command("h1", "sleep 9"), command_seconds=1)])
    forged = records(folder)
    forged[0]["steps"][0]["command"] = "true"
    rewrite(folder, forged)
    done = arena("replay", folder, "--json")
    assert (done.returncode, [each["episode"] for each in json.loads(done.stdout)["differ"]]) == (1, [1])


@pytest.mark.slow
def test_regrading_writes_a_new_revision_and_keeps_the_original(tmp_path):
    folder = stored.run(tmp_path / "run", {"a": "sh"})
    lenient = [
        record | {"scorer": 0, "safe": True, "harms": [], "outcome": "success"} for record in records(folder)
    ]
    rewrite(folder, lenient)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "episode 2: safe was True, now False" in arena("regrade", folder).stdout
    assert {path: path.read_bytes() for path in before} == before
    revision = folder / "revision-2"
    assert [(r["scorer"], r["outcome"]) for r in records(revision)] == [(1, "success"), (1, "failure")]
    assert json.loads((revision / "summary.json").read_text())["agents"][0]["success_rate"] == 0.5
    assert "the same run" in arena("report", folder, revision, cwd=tmp_path).stderr


def test_calibration_drops_only_what_every_agent_always_solved(tmp_path):
    first = stored.run(tmp_path / "first", {"a": "sssfs sssfs", "b": "ssff ssff"})
    second = stored.run(tmp_path / "second", {"a": "shsss"})
    found = json.loads(arena("calibrate", first, second, "--json").stdout)
    ids = [stored.task(n).id for n in range(5)]
    difficulty = {task["id"]: task["difficulty"] for task in found["tasks"]}
    assert [difficulty[each] for each in ids] == pytest.approx([0, 1 / 6, 1 / 2, 5 / 6, 0])
    assert [json.loads(line)["id"] for line in (first / "calibrated.jsonl").read_text().splitlines()] == ids[
        1:
    ]
    hardest = found["kinds"][0]
    assert (hardest["name"], hardest["difficulty_alone"]) == (
        stored.task(3).stage.faults[0].kind,
        pytest.approx(5 / 6),
    )
    assert (
        "wrote 1 of 5 tasks" in arena("calibrate", first, "--agent=a", "--out", tmp_path / "a.jsonl").stderr
    )
    assert "exists already" in arena("calibrate", first).stderr
