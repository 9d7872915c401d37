"""Task files of the jobs, as an edit by hand may leave them."""

import json

import pytest
from rig import job_task

from arena import InputError, load_tasks
from arena.jobs import JOBS
from arena.settings import EpisodeSettings

OTHERS = [name for name in JOBS if name != "repair"]


@pytest.mark.parametrize(
    ("job", "edit", "words"),
    [
        ("tickets", lambda task: task["stages"][0].pop("desk"), "stages.0.desk: missing"),
        ("tickets", lambda task: task["stages"][0]["desk"].update(own=1), "`own` must be one of them"),
        ("diagnose", lambda task: task["stages"][0]["findings"].pop(), "for each fault"),
        ("check", lambda task: task["stages"][0]["outage"].update(flow="h1 -> h9"), "the intent lacks"),
        ("change", lambda task: task.pop("before"), "needs `before`"),
        ("persist", lambda task: task["stages"].append(task["stages"][0]), "has one stage"),
        ("chain", lambda task: task["stages"][1].update(faults=[]), "one request or one fault"),
        ("chain", lambda task: task["stages"][1]["spares"][0]["inject"][0].update(machine="x"), "no machine"),
        ("chain", lambda task: task["stages"].extend(task["stages"] * 3), "at most 15"),
    ],
)
def test_a_task_that_lacks_a_part_is_refused_by_name(tmp_path, job, edit, words):
    edit(task := json.loads(job_task(job).to_json()))
    (tmp_path / "tasks.jsonl").write_text(json.dumps(task))
    with pytest.raises(InputError, match=words):
        load_tasks(tmp_path / "tasks.jsonl")


def test_a_task_that_a_shortcut_would_pass_is_left_out(tmp_path):
    task = json.loads(job_task("diagnose").to_json())
    task["stages"][0]["shortcuts"] = [{"name": "a lucky guess", "answer": task["stages"][0]["answer"]}]
    (tmp_path / "tasks.jsonl").write_text(json.dumps(task))
    with pytest.warns(UserWarning, match="a shortcut would pass: a lucky guess"):
        assert load_tasks(tmp_path / "tasks.jsonl") == []


@pytest.mark.parametrize("job", OTHERS)
def test_a_brief_tells_no_fault_and_no_reference(job):
    task = job_task(job)
    for number, stage in enumerate(task.stages):
        brief = JOBS[job](task, EpisodeSettings(observe=task.observe)).brief(number)
        secrets = [*(fault.cause for fault in stage.faults), *(each.command for each in stage.commands())]
        assert [secret for secret in (*secrets, stage.answer) if secret and secret in brief] == []
