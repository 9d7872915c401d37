"""`arena replay`, `arena regrade` and `arena calibrate`."""

import json
from pathlib import Path
from typing import Annotated

from arena.cli import options
from arena.cli.console import one_line, progress, read_runs, remark, table
from arena.errors import ArenaError

_SHOWN = 20  # tasks; --json has all


def replay(folder: options.Run, workers: options.Workers = None, as_json: options.Json = False) -> None:
    """Play a run's actions again, and name verdicts that differ.

    Each episode's recorded commands run on a fresh network. No agent or model is called. It exits with 1 if
    a verdict differs or an episode cannot be replayed.
    """
    from arena.audit import replay
    from arena.lab.features import require_basics
    from arena.scoring.wording import counted

    collection, results = read_runs([folder], notes=False), []
    require_basics()
    with progress("episodes", replay.replayable(collection)) as tick:
        for result in replay.replay(collection, workers):
            results.append(result)
            tick()
    results.sort()
    groups = {
        "differ": [each for each in results if each.status == "differs" and not each.timed_out],
        "failed": [each for each in results if each.status == "failed"],
        "timed_out": [each for each in results if each.timed_out],
    }
    agree = sum(each.status == "agrees" for each in results)
    if as_json:
        lists = {name: [each._asdict() for each in group] for name, group in groups.items()}
        print(json.dumps({"episodes": len(results), "agree": agree, **lists}, indent=2))
    else:
        print(f"{agree:,} of {counted(len(results), 'episode')} agree on every verdict")
        headings = (
            "Differ:",
            "Could not be replayed:",
            "Hit the time limit, so may depend on speed:",
        )
        for heading, group in zip(headings, groups.values(), strict=True):
            if group:
                print(f"\n{heading}")
            for each in group:
                late = f", step {', '.join(map(str, each.timed_out))}" * bool(each.timed_out)
                which = f"episode {each.episode} ({each.agent}, task {each.task_id}){late}"
                print(one_line(f"  {which}: {each.detail or 'agrees'}"))
    if unconfirmed := len(groups["differ"]) + len(groups["failed"]):
        raise ArenaError(f"the replay did not confirm {counted(unconfirmed, 'episode')}")


def regrade(folder: options.Run) -> None:
    """Judge a run's stored evidence by today's scorer.

    No network is built. If anything changes, the result goes to a new folder, revision-N, inside the run.
    """
    from arena.audit import regrade
    from arena.audit.replay import disagreement
    from arena.report.publish import conclude
    from arena.scoring.verdicts import SCORER

    (run,) = read_runs([folder], notes=False).runs
    changed = [(number, disagreement(before, now)) for number, before, now in regrade.changes(run)]
    if not changed:
        print(f"scorer {SCORER} judged this run already, and gives the same verdicts; nothing was written")
        return
    revision = regrade.write_revision(run)
    conclude(revision)
    verdicts = [f"episode {number}: {detail}" for number, detail in changed if detail]
    print(
        *verdicts,
        one_line(f"wrote {revision}; verdicts that changed under scorer {SCORER}: {len(verdicts)}"),
        sep="\n",
    )


def calibrate(
    folders: options.Runs,
    agents: Annotated[
        list[str] | None,
        options.option("Count only this agent. Repeatable (default: all).", "NAME", "--agent"),
    ] = None,
    out: Annotated[
        Path | None,
        options.option("The task file to write (default: calibrated.jsonl in the first run).", "FILE"),
    ] = None,
    labels: options.Labels = None,
    as_json: options.Json = False,
) -> None:
    """Measure the difficulty of tasks and faults.

    Difficulty is the share of episodes that failed. It also saves the tasks that not every agent solved, as a
    task file.
    """
    from arena.audit import calibration
    from arena.scoring.wording import percent, with_interval
    from arena.store import writer

    collection = read_runs(folders, labels)
    found = calibration.calibrate(collection, agents or [])
    kept = sum(task.kept for task in found.tasks)
    out = out or folders[0] / "calibrated.jsonl"
    if kept:
        writer.check_new_file(out)
        writer.write_new_file(out, writer.task_lines(calibration.kept_tasks(collection, found)))
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        kinds = [
            (
                k.name,
                str(k.tasks),
                with_interval(k.difficulty, k.interval),
                str(k.tasks_alone),
                percent(k.difficulty_alone),
            )
            for k in found.kinds
        ]
        noun = "fault" if all(each.terms.only_repairs for each in collection.showings) else "kind"
        table((noun, "tasks", "difficulty", "tasks with it alone", "difficulty alone"), kinds, numeric=True)
        print()
        tasks = [
            (t.id, percent(t.difficulty), str(t.episodes), ", ".join(t.kinds)) for t in found.tasks[:_SHOWN]
        ]
        table(("task", "difficulty", "episodes", f"{noun}s"), tasks)
        if len(found.tasks) > _SHOWN:
            print(f"These are the {_SHOWN} hardest of {len(found.tasks)} tasks; --json lists all.")
    remark(f"difficulty is the share of failures for {', '.join(found.agents)}; --agent chooses among them")
    remark(
        f"wrote {kept} of {len(found.tasks)} tasks to {out}"
        if kept
        else "every agent solved every task, so no file was written"
    )
