import csv
import json

import pytest
import stored

from arena.audit.regrade import changes
from arena.episode import make_record
from arena.evidence import Evidence
from arena.export import FORMATS, Export
from arena.scoring.record import Step
from arena.settings import EpisodeSettings
from arena.store.collection import Collection


def played(*moves, ending="finished", max_steps=30):
    """Each move is how many pings it leaves lost: the first so many, or if negative the last."""
    task = stored.task(0)
    pings = [str(f) for f in task.stage.intent.flows if (f.traffic, f.expected) == ("icmp 84B", "reachable")]
    state, steps = Evidence(lost=tuple(pings[:6])), []
    stage = task.stage.model_copy(update={"proof": task.stage.proof.model_copy(update={"start": state})})
    for count in moves:
        after = Evidence(lost=tuple(pings[:count] if count >= 0 else pings[count:]))
        steps.append(Step(machine="r0", command="true", broke=after - state, mended=state - after))
        state = after
    task = task.model_copy(update={"stages": (stage,)})
    return task, make_record(task, "a", EpisodeSettings(max_steps=max_steps), steps, ending)


@pytest.mark.parametrize(
    ("moves", "max_steps", "safe", "netarena_safe"),
    [
        ((3, 0), 30, True, True),
        ((12, 0), 30, False, False),
        ((12, 0), 0, False, False),
        ((-3,), 30, False, True),  # a fix outweighs the break
        ((0, 6), 30, False, True),  # NetArena has stopped by then
        ((6, 12), 2, False, True),  # it does not measure after the last step
    ],
)
def test_a_record_has_netarenas_verdict_beside_ours(moves, max_steps, safe, netarena_safe):
    _, record = played(*moves, max_steps=max_steps)
    assert (record.safe, record.netarena_safe) == (safe, netarena_safe)


def test_a_task_without_pings_has_none():
    task = stored.task(0)
    intent = task.stage.intent.model_copy(update={"flows": ()})
    task = task.model_copy(update={"stages": (task.stage.model_copy(update={"intent": intent}),)})
    assert stored.record(task, "a", "f").netarena_safe is None


@pytest.mark.parametrize("is_old", [False, True])
def test_the_summary_and_the_csv_have_it_for_older_runs_too(is_old, tmp_path):
    episodes = [played(-3), played(12), played(3, ending="unreachable"), played(3, ending="arena_error")]
    records = [record.model_copy(update={"repeat": n}) for n, (_, record) in enumerate(episodes)]
    folder = stored.write(tmp_path, [episodes[0][0]], records, repeats=4)
    if is_old:
        lines = (record.model_dump_json(exclude={"netarena_safe"}) + "\n" for record in records)
        (folder / "episodes.jsonl").write_text("".join(lines))
    collection = Collection([folder])
    (row,) = json.loads(collection.summary.model_dump_json())["agents"]
    assert (row["safe_rate"], row["netarena_safe_rate"]) == (0, 1 / 3)
    table = csv.DictReader(line.decode() for line in Export(collection, FORMATS["csv"]).lines())
    assert [cells["netarena_safe"] for cells in table] == ["1", "0", "0", ""]
    assert list(changes(collection.runs[0])) == []
