"""Which runs add up, and which are compared on what they share."""

import csv
import io
from functools import cache
from random import Random

import pytest
import stored
from places import ROOT

from arena.audit.calibration import calibrate
from arena.cli.scoreboard import print_summary
from arena.errors import InputError
from arena.export import FORMATS, Export
from arena.lab import features
from arena.runner.settings import RunSettings
from arena.runner.task_source import source_of
from arena.store.collection import Collection

ALL = range(20)


@cache
def task(number):
    """The same small network under many ids. From 100 on, they ask for another mode."""
    observe = "complaint" if number >= 100 else "matrix"
    return stored.task(0).model_copy(update={"id": f"t{number}", "observe": observe})


@cache
def record(number, agent, how, **settings):
    return stored.record(task(number), agent, how, **settings)


@pytest.fixture
def run(tmp_path):
    def write(numbers, agent="a", hows=None, shard=None, settings=(), **about):
        """`hows` has the letter of each task that is no success, and `shard` is K, N and the whole's size."""
        records = [record(n, agent, (hows or {}).get(n, "s"), **dict(settings)) for n in numbers]
        if shard:
            about["shard"] = dict(zip(("number", "of", "tasks"), shard, strict=True), whole="w")
        about["settings"] = dict(settings)  # as they were given, without a mode
        path = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        return stored.write(path, [task(n) for n in numbers], records, **about)

    return write


def read(*folders, **options):
    summary = Collection(folders, **options).summary
    return summary, {row.agent: row for row in summary.agents}, " ".join(summary.notes)


def figures(summary):
    rows = [row.model_dump(exclude={"runs", "cohort", "date"}) for row in summary.agents]
    return sorted(rows, key=repr), sorted((c.tasks, c.task_digest, repr(c.settings)) for c in summary.cohorts)


def cut(numbers, rng):
    numbers, count = rng.sample(numbers, len(numbers)), rng.randint(2, 5)
    ends = sorted(rng.sample(range(1, len(numbers)), count - 1))
    return [numbers[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


@pytest.mark.parametrize("how", ["shards", "by hand", "one set"])
@pytest.mark.parametrize("seed", range(2))
def test_any_split_in_any_order_gives_the_figures_of_the_whole(how, seed, run):
    rng, numbers = Random(seed), [*range(10), 100, 101]
    hows = {n: rng.choice("ssfhui") for n in numbers}
    pieces = cut(numbers, rng)
    folders = [
        run(piece, hows=hows, shard=(k, len(pieces), 12) if how == "shards" else None)
        for k, piece in enumerate(pieces, start=1)
    ]
    rival = [run(numbers, "b", {0: "f"})] * (how == "by hand")
    found, _, notes = read(*rng.sample(folders + rival, len(folders + rival)), one_set=how == "one set")
    assert figures(found) == figures(read(run(numbers, hows=hows), *rival)[0])
    assert f"{len(pieces)} runs on different tasks are added up as parts of one set of 12 tasks" in notes


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_folders_does_not_matter_and_no_episode_is_lost(seed, run):
    rng = Random(seed)
    given = [("a", ALL), ("b", rng.sample(ALL, 19)), ("c", rng.sample(ALL, 18)), ("a", rng.sample(ALL, 4))]
    given += [("d", piece) for piece in cut(ALL, rng)[1:]]
    folders = [run(numbers, agent, {n: rng.choice("sf") for n in ALL}) for agent, numbers in given]
    one, other = Collection(folders), Collection(rng.sample(folders, len(folders)))
    assert (figures(one.summary), one.notes) == (figures(other.summary), other.notes)
    counted = sum(row.episodes + row.left_out for row in one.summary.agents)
    assert counted == len(list(one.episodes())) == sum(len(numbers) for _, numbers in given)


def test_a_missing_shard_shows_as_missing_however_small(run):
    first = run(range(19), shard=(1, 2, 20))
    for others in ([], [run(ALL, "b")]):
        summary, rows, notes = read(first, *others)
        assert ([each.tasks for each in summary.cohorts], rows["a"].missing) == ([20], 1)
        assert "For a, shard 2/2 is missing" in notes
    assert (rows["b"].episodes, rows["b"].rank, rows["a"].rank) == (20, 1, 2)


def test_one_shard_alone_has_no_rank(run):
    _, rows, _ = read(run(range(10), shard=(1, 3, 30)))
    assert (rows["a"].unranked, rows["a"].missing) == ("verified on 10 of 30 tasks", 20)


def test_a_shard_played_twice_does_not_stand_in_for_another(run):
    _, rows, _ = read(run(range(5), shard=(1, 2, 10)), run(range(5), shard=(1, 2, 10)))
    assert (rows["a"].tasks, rows["a"].missing, rows["a"].rank) == (5, 10, None)


def test_shards_under_different_limits_are_each_incomplete(run):
    summary, _, _ = read(
        run(range(5), shard=(1, 2, 10)), run(range(5, 10), shard=(2, 2, 10), settings={"max_steps": 9})
    )
    assert [row.missing for row in summary.agents] == [5, 5]


def test_shards_in_another_mode_are_no_repeats_that_were_never_played(run):
    modes = {}, {"stop_on_fix": True}
    folders = [run(range(5 * k - 5, 5 * k), shard=(k, 2, 10), settings=m) for m in modes for k in (1, 2)]
    found = [(row.episodes, row.missing, row.runs) for row in read(*folders)[0].agents]
    assert found == [(10, 0, ["run0", "run1"]), (10, 0, ["run2", "run3"])]


def test_a_shard_that_was_played_in_smaller_ones_is_not_missing(run):
    rest = run([4, 5], shard=(3, 4, 8)), run([6, 7], shard=(4, 4, 8))
    assert "is missing" not in read(run(range(4), shard=(1, 2, 8)), *rest)[2]


def test_a_run_in_the_place_of_a_missing_shard_does_not_enlarge_the_set(run):
    summary, rows, _ = read(run(range(10), shard=(1, 2, 20)), run(range(10, 20)), run(ALL, "b"))
    assert (summary.cohorts[0].tasks, rows["b"].missing, rows["b"].rank) == (20, 0, 1)


def test_shards_of_draws_on_different_files_of_one_name_are_of_different_wholes(tmp_path):
    def whole(folder, more):
        (path := tmp_path / folder / "office.yaml").parent.mkdir()
        path.write_text((ROOT / "examples/office.yaml").read_text() + more)
        return source_of(RunSettings(seed="1", shard="1/2", topology=path), 2).origin["shard"]["whole"]

    features.require_basics()
    assert whole("one", "") == whole("copy", "") != whole("other", "# edited")


def test_shards_of_an_agent_that_is_not_known_add_up_only_under_a_label(run):
    folders = [run(range(5 * k - 5, 5 * k), shard=(k, 2, 10), specs={"a": "a2a:http://host"}) for k in (1, 2)]
    assert [row.missing for row in read(*folders)[0].agents] == [5, 5]
    assert [(row.episodes, row.missing) for row in read(*folders, labels=["a=a"])[0].agents] == [(10, 0)]


def test_a_shard_that_cannot_be_is_refused(run):
    with pytest.raises(InputError, match=r"run\.json: .*no shard 3 of 2"):
        read(run([0], shard=(3, 2, 2)))


def test_a_piece_that_is_nearly_the_whole_is_joined_by_the_rest(run):
    summary, rows, _ = read(run(range(19)), run([19]), run(ALL, "b"))
    assert ([each.tasks for each in summary.cohorts], rows["a"].episodes) == ([20], 20)


def test_a_missing_piece_of_a_file_cut_by_hand_shows_as_missing(run):
    summary, rows, notes = read(run(range(10)), run(range(10, 19)), run(ALL, "b"))
    assert ([each.tasks for each in summary.cohorts], rows["a"].missing) == ([20], 1)
    assert "For a, 1 of the set's 20 tasks" in notes


@pytest.mark.parametrize("shards", [[None, None], [(1, 2, 20), (2, 2, 20)]])
def test_a_task_that_one_pieces_machine_refused_is_left_out_and_not_missing(shards, run):
    pieces = run(range(10), shard=shards[0]), run(range(10, 19), shard=shards[1], left_out={"t19": "netem"})
    summary, rows, _ = read(*pieces, run(ALL, "b"))
    assert ([each.tasks for each in summary.cohorts], rows["a"].missing, rows["b"].left_out) == ([19], 0, 1)


def test_unrelated_runs_stay_apart_and_task_files_get_a_hint(run):
    summary, _, notes = read(run(range(5)), run(range(5, 10)))
    assert (len(summary.cohorts), "--one-set" in notes) == (2, False)
    summary, _, notes = read(run(range(5), task_file="xaa"), run(range(5, 10), task_file="xab"))
    assert (len(summary.cohorts), "--one-set" in notes) == (2, True)


def test_a_small_subset_keeps_its_own_cohort(run):
    summary, _, notes = read(run(ALL), run(range(10)), run(range(10), "b"))
    assert [(row.agent, row.episodes, row.rank) for row in summary.agents] == [
        ("a", 20, 1),
        ("a", 10, 1),
        ("b", 10, 1),
    ]
    assert "The 10 tasks of b are too few of the 20 of a" in notes


def test_a_served_run_that_stopped_early_narrows_nobodys_tasks(run):
    _, rows, _ = read(run(range(19), tasks=20), run(ALL, "b"))
    assert (rows["a"].missing, rows["b"].episodes, rows["a"].cohort) == (1, 20, rows["b"].cohort)


def test_runs_that_differ_by_a_few_tasks_are_compared_on_the_rest_and_keep_every_episode(run):
    collection = Collection([run(range(1, 21), hows={20: "f"}), run(ALL, "b", {0: "h", 5: "f"})])
    (cohort,), (a, b) = collection.summary.cohorts, collection.summary.agents
    assert (cohort.tasks, cohort.tasks_left_out, cohort.differences[0].tasks) == (19, 2, 19)
    assert (a.success_rate, b.success_rate, b.safe_rate, b.missing, b.left_out) == (1, 18 / 19, 1, 0, 1)
    assert "a run of a lacks 1 task (t0); a run of b lacks 1 task (t20)" in collection.summary.notes[0]
    assert [len(showing.scores) for showing in collection.showings] == [20, 20]
    rows = list(csv.DictReader(io.StringIO(b"".join(Export(collection, FORMATS["csv"]).lines()).decode())))
    assert (len(rows), [row["task_id"] for row in rows if row["left_out"] == "1"]) == (40, ["t20", "t0"])
    assert len(calibrate(collection, []).tasks) == 21


def test_many_small_gaps_never_cost_more_than_a_tenth(run):
    folders = [run([n for n in ALL if n != gap], f"a{gap}") for gap in range(4)]
    summary, rows, _ = read(run(ALL, "b"), *folders)
    assert [each.tasks for each in summary.cohorts] == [18]
    assert sorted(row.missing for row in rows.values()) == [0, 0, 0, 1, 1]


def test_runs_under_other_limits_narrow_nobodys_tasks(run):
    _, rows, notes = read(run(ALL), run(range(19), "b", settings={"max_steps": 9}))
    assert (rows["a"].episodes, notes) == (20, "")


def test_dropping_the_tasks_that_it_fails_wins_an_agent_no_rank(run):
    rival, hows = run(ALL, "b", {5: "f"}), {0: "f", 1: "f"}
    _, rows, _ = read(rival, run(ALL[2:], hows=hows))
    assert rows["a"].success_rate > rows["b"].success_rate
    assert (rows["b"].rank, rows["a"].rank) == (1, 2)


def test_dropping_tasks_from_a_second_run_wins_no_rank_either(run):
    rival = run(ALL, "b")
    _, rows, _ = read(rival, run(ALL), run(ALL[1:]))
    assert (rows["b"].rank, rows["a"].rank) == (1, 2)


def test_playing_the_easy_shard_again_wins_no_rank(run):
    hard = run(range(10, 20), hows=dict.fromkeys(range(10, 14), "f"), shard=(2, 2, 20))
    easy = [run(range(10), shard=(1, 2, 20)) for _ in range(2)]
    _, rows, notes = read(hard, *easy, run(ALL, "b", dict.fromkeys(range(3), "f")))
    assert rows["a"].success_rate > rows["b"].success_rate
    assert (rows["b"].rank, rows["a"].rank, "weigh more" in notes) == (1, 2, True)


def test_dropping_tasks_wins_no_difference(run):
    rival, hows = run(ALL, "b", dict.fromkeys(range(10, 16), "f")), {0: "f", 1: "f"}
    (cohort,) = read(rival, run(ALL[2:], hows=hows))[0].cohorts
    (alone,) = read(run(ALL[2:], "b", dict.fromkeys(range(10, 16), "f")), run(ALL[2:]))[0].cohorts
    assert (cohort.differences[0].differs, alone.differences[0].differs) == (False, True)


def test_the_scoreboard_says_how_to_compare_an_a2a_agent_with_a_baseline(tmp_path, capsys):
    def printed(**settings):
        records = [record(0, "expert", "s", **settings), record(0, "remote", "s", stop_on_fix=True)]
        folder = stored.write(
            tmp_path / str(len(settings)), [task(0)], records, specs={"remote": "a2a:http://host"}
        )
        print_summary(Collection([folder]).summary, as_json=False)
        return capsys.readouterr().out

    assert "and expert without, so they are not compared. To compare them, run all" in printed()
    assert "Cohort 2" not in (together := printed(stop_on_fix=True))
    assert "not compared" not in together
