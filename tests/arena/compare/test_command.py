"""`arena compare` on stored runs. The letters for episodes are those of `stored.record`."""

import json
import shutil
import signal
import sys
from typing import NamedTuple

import pytest
import stored

from arena.cli import main

GATE = "--fail-if-worse"


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def pair(self):
        (pair,) = json.loads(self.out)["pairs"]
        return pair

    @property
    def verdicts(self):
        return [finding["verdict"] for finding in self.pair["findings"]]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    def make(name, agents, about=None, **options):
        folder = stored.run(tmp_path / name, {"a": agents} if isinstance(agents, str) else agents, **options)
        header = folder / "run.json"
        header.write_text(json.dumps(json.loads(header.read_text()) | (about or {})))
        return folder

    return make


@pytest.fixture
def compare(monkeypatch, capsys):
    def call(*arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:  # noqa: PT012
            patch.setattr(sys, "argv", ["arena", "compare", *arguments])
            patch.setattr(signal, "signal", lambda *_: None)
            main()
        return Ended(ended.value.code, *capsys.readouterr())

    return call


def test_yesterdays_and_todays_agent_of_one_name_are_not_pooled(run, compare):
    run("old", "sssssss"), run("new", "sffffff")
    code, out, err = compare("old", "new", GATE)
    assert code == 3
    assert "NEW is less often right: 100% to 14%, -85.7 points (-100.0 to -" in out
    assert "Neither is clearly safer" in out
    assert err == "arena: regression: NEW (a) is less often right and slower\n"
    assert compare("old", "new").code == 0
    better = compare("new", "old", GATE)
    assert better.code == 0
    assert "NEW is more often right" in better.out


def test_json_stands_alone_even_on_a_regression(run, compare):
    run("old", "ssssss"), run("new", "hhhhhh")
    ended = compare("old", "new", GATE, "--json")
    assert (ended.code, json.loads(ended.out)["verdict"]) == (3, "worse")
    assert ended.verdicts[:2] == ["tie", "worse"]


def test_more_steps_alone_are_a_regression(run, compare):
    run("old", "ssssss", steps=2), run("new", "ssssss", steps=3)
    ended = compare("old", "new", GATE)
    assert ended.code == 3
    assert "NEW is slower: 2.0 to 3.0, +1.0 steps" in ended.out
    assert "And 1 with smaller changes in steps alone" in ended.out


@pytest.mark.parametrize("how", "nfh")
def test_quitting_failing_or_harming_at_once_is_not_quick(run, compare, how):
    run("old", "ssssss", steps=9), run("new", how * 6, steps=1)
    assert compare("old", "new", "--json").verdicts[2] == "worse"


def test_a_tie_lists_the_changed_tasks_and_what_would_settle_it(run, compare):
    run("both", {"before": "sssfssss", "after": "sfsshsfs"})
    code, out, _ = compare("both:before", "both:after", GATE)
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert code == 0
    assert f"{stored.task(1).id} worse right in 2 steps 2 wrong 10" in rows
    assert f"{stored.task(4).id} worse right in 2 steps 5 right, unsafe 13" in rows
    assert rows[-1] == f"{stored.task(3).id} better wrong 4 right in 2 steps 12"
    assert "4 tasks changed" in out
    assert "If this gap is real, about 220 tasks would settle it." in rows
    assert compare("both", "--agent", "before", "--agent", "after", GATE).out == out


def test_several_agents_meet_their_namesakes_and_share_the_false_alarms(run, compare):
    run("old", {"a": "sssssss", "b": "sssssss", "c": "fffffff"})
    run("new", {"b": "sffffff", "a": "sssssss"})
    code, out, _ = compare("old", "new", GATE)
    assert code == 0
    assert "OLD  b in old\nNEW  b in new" in out
    assert "only OLD has them: c." in out
    assert compare("old", "new", "--agent", "b", GATE).code == 3


def test_shards_add_up_and_unshared_tasks_are_counted(run, compare):
    run("old", "ssssssss"), run("one", "fff", first=2), run("two", "ffff", first=5)
    code, out, _ = compare("old", "one,two:a", GATE)
    assert code == 3
    assert "Compared on 6 tasks. Not shared, and left out: 2 of OLD's and 1 of NEW's." in out
    assert "two 3" in out


def test_a_shard_that_never_came_stops_the_gate(run, compare):
    shard = {"shard": {"number": 1, "of": 2, "tasks": 8, "whole": "w"}}
    run("old", "ssssssss"), run("new", "ssssss", shard), run("part", "ssssss", shard)
    code, _, err = compare("old", "new", GATE)
    assert code == 1
    assert "NEW (a) lacks shard 2" in err
    assert compare("old", "new", "--unpaired", GATE).code == 1
    assert compare("part", "new", GATE).code == 0


def test_a_machine_that_left_out_many_tasks_stops_the_gate(run, compare):
    run("old", "s" * 20), run("few", "s" * 18, {"left_out": {"task 19": "why", "task 20": "why"}})
    run("many", "s" * 8, {"left_out": {f"task {n}": "it needs frr" for n in range(12)}})
    code, _, err = compare("old", "many", GATE)
    assert (code, "left out tasks that its machine could not build" in err) == (1, True)
    assert compare("old", "few", GATE).code == 0


@pytest.mark.parametrize(("file", "code"), [("agent.log", 0), ("policy.py", 2)])
def test_shards_may_differ_in_a_file_of_data_and_not_in_code(run, compare, file, code):
    def agent(digest):
        return {"agents": [{"name": "a", "spec": "python:a.py:A", "digest": "1", "modules": {file: digest}}]}

    run("old", "ssssss"), run("one", "sss", agent("x")), run("two", "sss", agent("y"), first=3)
    ended = compare("old", "one,two")
    assert (ended.code, "differ in their data files" in ended.out) == (code, not code)


def test_names_with_colons_and_commas_are_found_and_stay_text(run, compare):
    name = "llm:x/y,[red]\x1b[2J"
    run("at 10:30,x", {name: "ssssss", "b": "ffffff"})
    code, out, _ = compare(f"at 10:30,x:{name}", "at 10:30,x:b", GATE)
    assert code == 3
    assert "llm:x/y,[red]" in out
    assert "\x1b" not in out


def test_later_repeats_that_the_other_side_lacks_are_left_out(run, compare):
    run("old", "ssssss"), run("new", "ssssss ffffff ffffff")
    ended = compare("old", "new", "--json")
    assert ended.verdicts == ["tie"] * 3
    assert ended.pair["notes"] == ["Left out 12 later repeats, so that both sides have equally many."]


@pytest.mark.parametrize(
    ("new", "lack"),
    [
        ("uuuuuuuu", "8 of 8 episodes (8 unverified)"),
        ("sssssssu", "1 of 8 episodes (1 unverified)"),
        ("ffffffuu", "2 of 8 episodes (2 unverified)"),
        ("ssssssii", "2 of 8 episodes (2 invalid)"),
        ("ssssssss ssssss", "2 of 16 episodes (2 never played)"),
    ],
)
def test_an_incomplete_run_neither_passes_nor_is_a_regression(run, compare, new, lack):
    run("old", "ssssssss"), run("new", new)
    for sides, name in ((("old", "new"), "NEW"), (("new", "old"), "OLD")):
        code, out, err = compare(*sides, GATE)
        assert (code, out) == (1, "")
        assert f"{name} (a) has no verdict on {lack}; play them with `arena run --resume --out new`" in err


def test_without_the_gate_an_incomplete_run_is_compared_under_a_warning(run, compare):
    run("old", "ssssssss"), run("new", "ssuuuuuu")
    code, out, _ = compare("old", "new")
    assert code == 0
    assert "Incomplete, so what follows may mislead" in out
    assert "Neither is clearly safer: 100% to 100%" in out
    assert json.loads(compare("old", "new", "--json").out)["verdict"] == "incomplete"


def test_a_run_that_died_before_its_first_episode_or_last_task_stops_the_gate(run, compare):
    run("old", "ssssss"), run("short", "ssssss", {"tasks": 9})
    (run("empty", "ssssss") / "episodes.jsonl").write_text("")
    for new, missing in (("empty", 6), ("short", 3)):
        code, _, err = compare("old", new, GATE)
        assert code == 1
        assert f"({missing} never played)" in err


def test_a_resumed_episode_and_a_rare_failure_of_the_arena_do_not_stop_the_gate(run, compare):
    run("old", "ssssssssss")
    with (run("new", "issssssssu") / "episodes.jsonl").open("a") as file:
        print(stored.record(stored.task(9), "a", "s").model_dump_json(), file=file)
    code, out, _ = compare("old", "new", GATE)
    assert code == 0
    assert "Compared on 9 tasks" in out
    assert "NEW has no verdict on 1 of 10 episodes (1 invalid)" in out


def test_a_gate_that_could_not_fail_does_not_pass(run, compare):
    run("old", "sssss"), run("new", "fffff")
    words = "no regression can show on 5 tasks, even if NEW loses all; play at least 6 shared tasks"
    assert words in compare("old", "new").out
    code, _, err = compare("old", "new", GATE)
    assert code == 2
    assert words in err


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"max_steps": 10}, "--max-steps: OLD has 30 and NEW has 10"),
        ({"command_seconds": 5}, "--command-seconds: OLD has 10.0 and NEW has 5.0"),
        ({"observe": "complaint"}, "--observe: OLD has matrix and NEW has complaint"),
        ({"stop_on_fix": True}, "--stop-on-fix: OLD has off and NEW has on"),
        ({"isolated": True}, "--isolated: OLD has off and NEW has on"),
    ],
)
def test_different_terms_are_refused(run, compare, setting, words):
    run("old", "ss"), run("new", "ss", **setting)
    for way in ((), ("--unpaired",)):
        code, _, err = compare("old", "new", *way)
        assert code == 2
        assert words in err


def test_different_scorers_are_refused(run, compare):
    run("old", "ss")
    episodes = run("new", "ss") / "episodes.jsonl"
    episodes.write_text(episodes.read_text().replace('"scorer":1', '"scorer":2'))
    assert "scorer: OLD has 1 and NEW has 2; run `arena regrade`" in compare("old", "new").err


def test_different_tasks_are_compared_only_on_request(run, compare):
    run("old", "sssss"), run("new", "fffff", first=5)
    code, _, err = compare("old", "new")
    assert code == 2
    assert "--unpaired" in err
    code, out, _ = compare("old", "new", "--unpaired", GATE)
    assert code == 3
    assert "NEW is less often right: 100% to 0%" in out
    assert "memoris" not in out


def test_a_public_set_and_its_twin_are_unpaired_by_themselves(run, compare):
    twin = {"twin_of": "s-1"}
    run("public", "sssss", {"set": "s-1"})
    run("worse", "fffff", twin, first=5), run("same", "sssss", twin, first=5)
    (
        run("other", "fffff", twin, first=5, specs={"a": "noop"}),
        run("stranger", "f", {"twin_of": "s-2"}, first=5),
    )
    for sides in (("public", "worse"), ("worse", "public")):
        assert "suggests that it has memorised" in compare(*sides).out
    assert "None shows" in compare("public", "same").out
    assert "a gap need not come from memorising" in compare("public", "other").out
    assert "share no task" in compare("public", "stranger").err


def test_each_mistake_gets_one_line_with_the_choices(run, compare):
    shutil.copytree(run("x", {"a": "s", "b": "s"}), "copy")
    run("y", {"a": "s", "c": "s"}), run("z", "s", first=1, specs={"a": "noop"})
    mistakes = {
        "x": "or two of a, b, as in `arena compare x:a x:b`",
        "x:a copy:a": "the same episodes of 'a'",
        "x y": "OLD has a, b and NEW has a, c; name one of each, as in `arena compare x:b y:c`",
        "x:q y": "x has no agent 'q'; choose from a, b",
        "x nowhere:a": "nowhere is not a run folder",
        "x :a": "names no run folder",
        "x y z": "join a side's shards with commas",
        "x:a y --agent a": "not both",
        "x y --agent a --agent b --agent c": "give --agent once",
        "x:a y,y:a": "would count twice",
        "x:a y,z:a": "y and z have different agents named 'a'",
    }
    for arguments, words in mistakes.items():
        code, out, err = compare(*arguments.split())
        assert (code, out, err.count("\n")) == (2, "", 1), arguments
        assert words in err
