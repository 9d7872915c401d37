"""What a submitter can and cannot gain by editing a run. The cache stands for replays of made-up episodes."""

import os
import shutil

import pytest
import stored

from arena.leaderboard import submissions, task_sets
from arena.leaderboard.boards import boards
from arena.leaderboard.cache import ReplayCache, key_of
from arena.leaderboard.entries import entries
from arena.leaderboard.findings import Replaying, examine
from arena.leaderboard.submissions import Source
from arena.scoring.record import Step
from arena.store.labels import given_names

pytestmark = pytest.mark.usefixtures("public_set")

TASKS = [stored.task(number) for number in range(12)]
HOWS = "ssssssssffhh"


def episodes(hows=HOWS, agent="a", **options):
    """The same actions cannot end in two ways, so each way has its own number of steps."""
    return [
        stored.record(task, agent, how, steps=2 + (how == "h"), **options)
        for task, how in zip(TASKS, hows, strict=False)
    ]


def edited(record, **fields):
    return record.model_copy(update=fields)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return ReplayCache(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def submit(tmp_path, cache, monkeypatch):
    # Asking the tools and waiting for the disk would take most of these tests' time.
    monkeypatch.setattr("arena.runner.recorder.versions", dict)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)

    def write(name, records, tasks=TASKS, truth=None, **options):
        """`truth` is what the replay of each record finds."""
        by_id = {task.id: task for task in tasks}
        for record, found in zip(records, records if truth is None else truth, strict=False):
            cache.put(key_of(by_id[record.task_id], record), found)
        return Source(stored.write(tmp_path / name, tasks, records, **options), has_shards=False)

    return write


@pytest.fixture
def ranked(cache):
    def rank(*sources, only=None, labels=()):
        taken, left_out = submissions.read(sources, only)
        assert left_out == []
        replaying = Replaying(cache, plays=False, workers=1)
        names = given_names([run for each in taken for run in each.runs], labels)
        found = [e for each in taken for e in entries(each, examine(each, replaying, lambda: None), names)]
        return boards(found, "2026-01-01")

    return rank


def standing(row):
    return row.status, row.rank, row.figures.successes, row.figures.episodes


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["a=b"], {"b": (8, 12), "b (as submitted)": (0, 12)}), (["a=b", "b=b"], {"b": (8, 24)})],
)
def test_only_agents_that_are_given_one_label_are_pooled(submit, ranked, labels, expected):
    [board] = ranked(submit("both", [*episodes(), *episodes("h" * 12, "b")]), labels=labels)
    assert {row.agent: standing(row)[2:] for row in board.rows} == expected


def test_an_edited_verdict_costs_the_mark_and_the_rank_and_moves_no_figure(submit, ranked):
    edits = {
        "9 was submitted as success and replays as failure": (8, {"outcome": "success", "correct": True}),
        "1 differs from its replay in steps_to_fix": (0, {"steps_to_fix": 1}),
        "12 differs from its replay in harms": (11, {"harms": ()}),
        "12 was submitted as unverified and replays as failure": (11, {"outcome": "unverified"}),
    }
    honest, sources = episodes(), []
    for reason, (at, fields) in edits.items():
        # A time-out that is only claimed excuses nothing.
        forged = edited(honest[at], steps=[edited(s, timed_out=True) for s in honest[at].steps], **fields)
        sources.append(submit(reason, [*honest[:at], forged, *honest[at + 1 :]], truth=[]))
    [board] = ranked(*sources, submit("honest", honest))
    good, *bad = board.rows
    assert standing(good) == ("confirmed", 1, 8, 12)
    assert [standing(row) for row in bad] == [("differs", None, 8, 12)] * 4
    for row in bad:
        assert row.reason == f"Replay contradicts 1 of 12 episodes. Episode {row.submission}."
        assert (row.figures.steps_to_fix, row.figures.safe_rate) == (good.figures.steps_to_fix, 10 / 12)
    assert [row.agent for row in board.chart.rows] == ["a (honest)"]


def test_an_episode_that_a_time_out_changed_in_the_replay_earns_nothing_and_is_no_forgery(submit, ranked):
    records = episodes(command_seconds=1)
    [failed] = episodes("f", command_seconds=1)
    slow = edited(failed, steps=[edited(step, timed_out=True) for step in failed.steps])
    [[row]] = (board.rows for board in ranked(submit("x", records, truth=[slow, *records[1:]])))
    assert standing(row) == ("confirmed", 1, 7, 12)
    assert row.notes == ["Of 12 episodes, these earn nothing: 1 changed by a time-out in the replay."]


def test_failures_that_are_removed_or_disowned_still_count(submit, ranked):
    successes = episodes("s" * 8)
    [board] = ranked(
        submit("honest", episodes()),
        submit("deleted", successes),
        submit("without their tasks", successes, TASKS[:8]),
        submit("invalid", episodes("ssssssssiiii")),
        submit("unverified", episodes("ssssssssuuuu")),
    )
    assert board.title == "twelve"
    assert [standing(row) for row in board.rows] == [("confirmed", 1, 8, 12)] + [
        ("confirmed", None, 8, 12)
    ] * 4
    assert [row.harmless_rate for row in board.chart.rows] == [10 / 12] + [8 / 12] * 4
    assert all("earn nothing: 4 " in row.notes[0] for row in board.rows[1:])


def test_tasks_that_no_submission_has_count_too(submit, ranked):
    [board] = ranked(submit("some", episodes("s" * 10), TASKS[:10]))
    assert (board.title, standing(board.rows[0])) == ("twelve", ("confirmed", None, 10, 12))


def test_copies_of_a_success_raise_no_rate(submit, ranked):
    [board] = ranked(submit("x", episodes() + episodes("s" * 8, repeat=1)))
    assert standing(board.rows[0]) == ("confirmed", 1, 16, 24)


def test_a_failure_that_was_called_invalid_and_played_again_is_told(submit, ranked):
    [board] = ranked(submit("x", episodes("i") + episodes()))
    assert standing(board.rows[0]) == ("confirmed", 1, 8, 12)
    assert board.rows[0].notes == ["The submitter played 1 attempt again."]


def test_edited_tasks_and_other_limits_are_ranked_apart_and_last(submit, ranked):
    easier = [edited(TASKS[0], stages=(edited(TASKS[0].stage, faults=()),)), *TASKS[1:]]
    own, *_ = sources = (
        submit("own", episodes(), easier),
        submit("longer", episodes(max_steps=99)),
        submit("honest", episodes()),
    )
    found = ranked(*sources)
    assert [[row.submission for row in board.rows] for board in found] == [["honest"], ["longer"], ["own"]]
    assert [board.title for board in found[:2]] == ["twelve", "twelve, other limits"]
    assert found[2].title.startswith("Task set ")
    _, [left_out] = submissions.read([own], task_sets.public("twelve"))
    assert left_out.reason == "1 of its 12 tasks differ from the leaderboard's."


def test_a_task_file_is_the_whole_that_a_submission_must_cover(submit, ranked):
    tasks = [*TASKS, stored.task(12)]
    file = submit("maintainer", episodes("f"), tasks).folder / "tasks.jsonl"
    [board] = ranked(submit("x", episodes()), only=task_sets.in_file(file))
    assert (board.title, standing(board.rows[0])) == ("The maintainer's tasks", ("confirmed", 1, 8, 13))


def test_the_oracle_has_no_rank_under_any_name(submit, ranked):
    def blind(task, record):
        *first, last = (Step(**dict(command)) for command in task.stage.reference)
        return edited(record, steps=[*first, edited(last, mended=task.stage.proof.start)], steps_to_fix=1)

    oracle = list(map(blind, TASKS, episodes("s" * 12, "genius")))
    [board] = ranked(submit("x", oracle), submit("lucky", oracle[:6] + episodes(agent="genius")[6:]))
    assert [(row.submission, row.rank, row.unranked) for row in board.rows] == [
        ("lucky", 1, None),
        ("x", None, "gives the stored solutions"),
    ]


def test_submissions_are_never_pooled_and_borrowing_is_told(submit, ranked, tmp_path):
    first = submit("one/run", episodes())
    copy = Source(shutil.copytree(first.folder, tmp_path / "two" / "run"), has_shards=False)
    [board] = ranked(first, copy, submit("namesake", episodes("sf" + "f" * 10)))
    assert [(row.submission, *standing(row)[1:]) for row in board.rows] == [
        ("one/run", 1, 8, 12),
        ("two/run", 1, 8, 12),
        ("namesake", 3, 1, 12),
    ]
    assert board.rows[0].notes == [
        "Its commands are all those of a from two/run.",
        "An agent from namesake has this name too.",
    ]


def test_shards_add_up_when_the_maintainer_says_so(submit, ranked, tmp_path):
    halves = [submit(f"team/{n}", episodes()[n::2], TASKS[n::2]) for n in (0, 1)]
    assert [standing(row) for row in ranked(*halves)[0].rows] == [("confirmed", None, 4, 12)] * 2
    [board] = ranked(Source(tmp_path / "team", has_shards=True))
    assert [standing(row) for row in board.rows] == [("confirmed", 1, 8, 12)]


def test_one_command_that_was_never_replayed_leaves_a_row_unconfirmed(submit, ranked):
    submit("earlier", records := episodes())
    records[0] = edited(records[0], steps=[edited(step, command="ip link") for step in records[0].steps])
    [board] = ranked(submit("x", records, truth=[]))
    assert standing(board.rows[0]) == ("not_replayed", None, 8, 12)
    assert board.rows[0].reason == "Replay has not yet played 1 of 12 episodes."


def test_another_version_of_the_code_replays_again(tmp_path, monkeypatch):
    [record] = episodes("s")
    ReplayCache(tmp_path).put("key", record)
    assert ReplayCache(tmp_path).get("key") == record
    monkeypatch.setattr("pathlib.Path.read_bytes", lambda path: b"other code")
    other = ReplayCache(tmp_path)
    monkeypatch.undo()
    assert other.get("key") is None


def test_each_unfit_submission_is_named_and_the_rest_go_on(submit):
    good, torn, linked, piped = (submit(name, episodes("s")) for name in ("good", "torn", "linked", "piped"))
    (torn.folder / "episodes.jsonl").write_text("{the answer}\n")
    (linked.folder / "tasks.jsonl").unlink()
    (linked.folder / "tasks.jsonl").symlink_to(good.folder / "tasks.jsonl")
    (piped.folder / "episodes.jsonl").unlink()
    os.mkfifo(piped.folder / "episodes.jsonl")
    uneven = submit("uneven", episodes("s") + episodes("ss", max_steps=99)[1:])
    endless, empty = submit("endless", episodes("s"), repeats=10**9), submit("empty", episodes("i"))
    taken, left_out = submissions.read([torn, linked, piped, uneven, endless, empty, good], None)
    assert [each.name for each in taken] == ["good"]
    assert {each.name: each.reason for each in left_out} == {
        **dict.fromkeys(["torn", "linked", "piped"], "It cannot be read as a run."),
        "uneven": "The episodes of one agent were played under different limits.",
        "endless": "It has more than 100 repeats of a task, or 24 agents.",
        "empty": "It has no episode that counts.",
    }
    assert "episodes.jsonl, line 1" in left_out[0].detail
