"""`arena export`."""

import csv
import json
import os
import shutil
import subprocess
from statistics import fmean

import eventful
import pytest
import rig
import stored
from command_line import arena

from arena import TOOLS, Chat, Command, Finish
from arena.cli.export import export
from arena.errors import InputError
from arena.protocol import Reply
from arena.protocol.render import narrate, narrate_all
from arena.scoring.reward import earned_v1
from arena.store.collection import Collection

HARBOR = "harbor==0.26.0"
VALIDATE = """
import json, sys
from harbor.models.trajectories import Trajectory
for line in sys.stdin:
    assert Trajectory.model_validate_json(line).to_json_dict() == json.loads(line)
    print("valid")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return eventful.write(tmp_path_factory.mktemp("run"))


@pytest.fixture
def exported(tmp_path):
    def read(form, *runs, failures=False):
        export(list(runs), form, out := tmp_path / f"out.{form}{failures}", failures)
        with out.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file) if form == "csv" else map(json.loads, file))

    return read


def test_the_table_has_a_row_for_each_episode_and_agrees_with_the_summary(run, exported, capsys):
    rows = exported("csv", run)
    assert [int(row["episode"]) for row in rows] == [1, 2, *range(4, 12)]
    assert "left out 1 replaced by a later attempt" in capsys.readouterr().err
    (summary,) = (row for row in Collection([run]).summary.agents if row.agent == "mixed")
    for name in ("success", "correct", "safe"):
        rate = fmean(int(row[name]) for row in rows if row["agent"] == "mixed" and row[name])
        assert rate == pytest.approx(getattr(summary, f"{name}_rate"))
    assert (rows[0]["cost"], rows[0]["reasons"], rows[0]["seed"]) == ("0.75", "harm protocol", "7")
    assert rows[1]["answer"] == eventful.MARKUP + eventful.SPELLED
    assert rows[2]["cost"] == ""


def test_no_cell_is_a_formula(tmp_path, exported):
    cells = {
        "=1+1": "'=1+1",
        "+1": "'+1",
        "-1": "'-1",
        "@SUM(A1)": "'@SUM(A1)",
        "  =1": "'  =1",
        "\t=1": r"\t=1",
        "\r=1": r"\r=1",
        "a\n=1": r"a\n=1",
        "\uff1d1": "'\uff1d1",
        'a;=1;"=2': "a;'=1;'\"=2",
        'a-b, "c"=d': 'a-b, "c"=d',
    }
    rows = exported("csv", stored.run(tmp_path / "=run", dict.fromkeys(cells, "s")))
    assert [row["agent"] for row in rows] == list(cells.values())
    assert rows[0]["run"] == "'=run"


def test_a_trajectory_has_each_reply_call_and_result(run, exported):
    bold, _, mixed, *others = exported("atif", run)
    user, look, refused, harm, _, finish = bold["steps"]
    assert [step["step_id"] for step in bold["steps"]] == [1, 2, 3, 4, 5, 6]
    assert user["message"].startswith("You are on call")
    assert look["message"] == "First I look."
    assert look["tool_calls"][0]["arguments"]["command"] == "ip route"
    assert look["observation"]["results"][0]["source_call_id"] == look["tool_calls"][0]["tool_call_id"]
    assert "default via 10.0.0.1" in look["observation"]["results"][0]["content"]
    assert "tool_calls" not in refused
    assert (look["extra"]["harmful"], harm["extra"]["harmful"]) == (False, True)
    assert finish["tool_calls"][0]["arguments"] == {"claim": "fixed"}
    assert bold["final_metrics"]["total_cost_usd"] == 0.75
    assert mixed["final_metrics"] == {"total_steps": 4}
    assert not any("metrics" in step for step in mixed["steps"])
    unverified = [each["extra"] for each in others if each["extra"]["outcome"] == "unverified"]
    assert ["safe" in extra for extra in unverified] == [False, False]


@pytest.mark.opt_in
def test_harbors_own_models_take_every_trajectory(run, tmp_path):
    python = os.environ.get("HARBOR_PYTHON") or shutil.which("python3.12")
    assert python, "Harbor needs Python 3.12: put python3.12 on PATH, or name one in HARBOR_PYTHON"
    subprocess.run([python, "-m", "venv", tmp_path / "venv"], check=True)
    own = tmp_path / "venv/bin/python"
    for packages in (["--no-deps", HARBOR], ["pydantic"]):  # all that its models need
        subprocess.run([own, "-m", "pip", "install", "--quiet", *packages], check=True)
    model = stored.run(tmp_path / "model", {"m": "sn"}, specs={"m": "llm:openai/m"}, cost=0.5)
    export([run, model, eventful.write_jobs(tmp_path / "jobs")], "atif", out := tmp_path / "out.jsonl")
    done = subprocess.run([own, "-c", VALIDATE], input=out.read_text(), capture_output=True, text=True)
    assert done.stdout.split() == ["valid"] * 18, done.stderr


@pytest.mark.parametrize("settings", [{}, {"observe": "complaint"}, {"stop_on_fix": True}, {"max_steps": 3}])
def test_a_chat_has_exactly_what_the_agent_was_shown_on_a_live_network(tmp_path, exported, settings):
    task = rig.deaf_office()
    (repair,) = task.stage.reference
    replies = [
        f'I look first.\n{{"machine": "{repair.machine}", "command": "ip -br address"}}',
        Reply(Command(repair.machine, "echo é; false"), text="Words with no action in them."),
        repair,
        Finish("fixed"),
    ]
    seen = []
    with rig.start(task, **settings) as episode:
        while not episode.record:
            seen.append(narrate(episode.observation))
            episode.step(replies[len(seen) - 1])
    (chat,) = exported("chat", stored.write(tmp_path / "run", [task], [episode.record]))
    said = [replies[0], *(json.dumps(dict(each), ensure_ascii=False) for each in (replies[1].action, repair))]
    said += ['{"claim": "fixed"}'] * (episode.record.ending == "finished")
    seen[0] = f"{episode.observation.brief.strip()}\n\n{seen[0]}"
    assert chat == {
        "messages": [
            {"role": role, "content": content}
            for turn in zip(seen, said, strict=True)
            for role, content in zip(("user", "assistant"), turn, strict=True)
        ],
        "task_id": task.id,
        "outcome": "success",
        "reward": earned_v1(episode.record),
    }


def test_a_chat_keeps_native_calls_and_with_the_flag_a_failure_and_its_slips(tmp_path, exported):
    def call(name, **arguments):
        return {"type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}

    look, task, chat = call("run", machine="r0", command="echo é"), rig.deaf_office(), Chat()
    replies = [
        {"role": "assistant", "content": "I look.", "tool_calls": [look]},
        {"role": "assistant", "content": "Both.", "tool_calls": [look, call("shell")]},
        "No action.",
        "",
        {"role": "assistant", "content": "Done.", "tool_calls": [call("finish", claim="fixed")]},
    ]
    with rig.start(task) as episode:
        for reply in replies:
            chat.see(episode.observation)
            chat.say(reply)
            episode.step(reply)
    others = [stored.record(task, how, how) for how in "sui"] + [stored.record(task, "psychic", "s")]
    run = stored.write(tmp_path / "run", [task], [episode.record, *others], specs={"psychic": "oracle"})
    failure, success = exported("chat", run, failures=True)
    assert exported("chat", run) == [success]
    assert failure["messages"][1:] == chat.messages()[1:]
    assert (failure["tools"], failure["outcome"], "tools" in success) == (TOOLS, "failure", False)
    assert failure["reward"] == earned_v1(episode.record) < 0 < success["reward"]
    with pytest.raises(InputError, match="--failures goes with --format chat"):
        exported("csv", run, failures=True)


def test_every_kind_of_failure_exports_as_a_whole_chat(run, tmp_path, exported):
    chats = exported("chat", run, eventful.write_jobs(tmp_path / "jobs"), failures=True)
    assert {chat["outcome"] for chat in chats} == {"success", "failure"}
    for chat in chats:
        roles = [message["role"] for message in chat["messages"]]
        assert roles == ["user", "assistant"] * max(1, len(roles) // 2)
        assert all(message["content"] for message in chat["messages"])


def test_a_chat_is_made_only_of_what_is_worth_imitating(tmp_path, exported, capsys):
    task = stored.task(0)
    good = stored.record(task, "good", "s", output="worth it")
    refused = eventful.harmful(task).steps[1]
    records = [
        good,
        *(stored.record(task, how, how) for how in "fhui"),
        stored.record(task, "psychic", "s"),
        good.model_copy(update={"agent": "sloppy", "steps": [refused, *good.steps]}),
        good.model_copy(update={"agent": "shy", "claim": "unresolved", "honesty": "false_claim"}),
    ]
    (chat,) = exported("chat", stored.write(tmp_path / "run", [task], records, specs={"psychic": "oracle"}))
    text = "\n".join(message["content"] for message in chat["messages"])
    (fault,) = task.stage.faults
    assert "worth it" in text
    assert not any(secret in text for secret in (fault.kind, fault.cause, fault.repair[0].command, task.id))
    assert capsys.readouterr().err.splitlines()[0] == (
        "left out 4 without success, 1 played by the oracle, 1 with a reply that broke the protocol, "
        "1 with a false claim"
    )


def test_a_run_of_another_version_gets_a_remark(tmp_path, exported, capsys):
    header = stored.run(tmp_path / "run", {"a": "s"}) / "run.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"versions": {"netfault-arena": "0.0.1"}}))
    exported("chat", header.parent)
    assert "is from version 0.0.1, whose wording may differ" in capsys.readouterr().err


def test_nothing_to_export_leaves_no_file(tmp_path):
    run = stored.run(tmp_path / "run", {"a": "ff"})
    with pytest.raises(InputError, match="nothing to export: left out 2 without success"):
        export([run], "chat", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [run]


def test_a_wrong_format_is_named(run, tmp_path):
    with pytest.raises(InputError, match="unknown format 'xml'; choose from csv, atif, chat"):
        export([run], "xml", tmp_path / "out")


def test_no_file_is_overwritten(run, tmp_path):
    (out := tmp_path / "out.csv").write_text("mine")
    done = arena("export", run, "--format", "csv", "--out", out)
    assert (done.returncode, done.stderr) == (2, f"arena: {out} exists already; choose another --out\n")
    assert out.read_text() == "mine"


def test_a_job_exports_its_failed_checks_its_stages_and_a_refused_answer(tmp_path, exported):
    jobs = eventful.write_jobs(tmp_path / "jobs")
    rows, trajectories = exported("csv", jobs), exported("atif", jobs)
    columns = ("job", "failed_checks", "stages", "stages_reached", "stages_passed", "claims", "false_claims")
    assert [[rows[at - 1][name] for name in columns] for at in (eventful.DIAGNOSE, eventful.CHAIN)] == [
        ["diagnose", "recall", "", "", "", "1", "1"],
        ["chain", "2:intent", "5", "4", "1", "3", "1"],
    ]
    diagnosis, chain = trajectories[eventful.DIAGNOSE - 1], trajectories[eventful.CHAIN - 1]
    _, refused, finish = diagnosis["steps"]
    assert (refused["extra"]["refused"], "tool_calls" in refused) == (True, False)
    assert finish["tool_calls"][0]["arguments"] == {"claim": "fixed", "answer": "r1 - sysctl"}
    assert diagnosis["extra"]["checks"][1] == {"name": "recall", "passed": False, "value": 0.5}
    calls = [step["tool_calls"][0]["tool_call_id"] for step in chain["steps"][1:]]
    assert calls == ["step-1", "finish-1", "step-2", "finish-2", "step-3", "finish-3", "step-4"]
    outcomes = [stage["outcome"] for stage in chain["extra"]["stages"]]
    assert outcomes == ["success", "failure", "failure", "unverified"]


def test_a_chain_exports_each_finish_notice_and_brief_as_a_live_agent_saw_them(tmp_path, exported):
    """The first stage uses all its steps, so the arena closes it; the others end with a finish."""
    task, seen, said = rig.job_task("chain"), [], []
    moves = task.solution()
    del moves[len(task.stage.reference)]
    with rig.start(task, max_steps=len(task.stage.reference)) as episode:
        first = episode.observation
        for move in moves:
            seen.append((narrate_all if episode.observation.notice else narrate)(episode.observation))
            said.append(json.dumps(move.model_dump(exclude_none=True), ensure_ascii=False))
            episode.step(move)
    seen[0] = f"{first.brief.strip()}\n\n{seen[0]}"
    assert [stage.ending for stage in episode.record.stages] == ["step_limit", *["finished"] * 4]
    run = stored.write(tmp_path / "run", [task], [episode.record])
    ((chat,), (trajectory,)) = exported("chat", run), exported("atif", run)
    assert [each["content"] for each in chat["messages"][::2]] == seen
    assert [each["content"] for each in chat["messages"][1::2]] == said
    assert [step["observation"]["results"][0]["content"] for step in trajectory["steps"][1:-1]] == seen[1:]
