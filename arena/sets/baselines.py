"""The built-in agents' stored run on a public set."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from arena.errors import InputError
from arena.sets import stored
from arena.sets.catalogue import PublicSet
from arena.store.reader import EPISODES, HEADER, TASKS
from arena.store.writer import as_json, check_creatable, replace_file, task_lines

STORED_HEADER, STORED_EPISODES = "baselines.json", "baselines.jsonl.xz"


class _Header(BaseModel):
    """What says how many episodes there are. Whoever opens the run folder checks the rest."""

    agents: list[Any]
    repeats: int


class _Episode(BaseModel):
    task_id: str


def unpack(chosen: PublicSet, folder: Path) -> None:
    """As an ordinary run folder."""
    check_creatable(folder, folder.absolute())
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; choose another --out")
    path = chosen.folder / STORED_HEADER
    plan = stored.value(path, _Header.model_validate_json)
    header = stored.value(path, TypeAdapter(dict[str, Any]).validate_json)
    tasks = list(chosen.tasks())
    ids, count = {task.id for task in tasks}, len(chosen.manifest.digests) * len(plan.agents) * plan.repeats
    lines = stored.lines(chosen.folder / STORED_EPISODES, _Episode.model_validate_json, count)
    episodes = [line for episode, line in lines if episode.task_id in ids]  # before anything is written
    replace_file(folder / TASKS, task_lines(tasks))
    replace_file(folder / EPISODES, episodes)
    # The id stays, since the episodes of a smaller set are those of the whole, and must not count twice.
    replace_file(folder / HEADER, as_json(header | {"set": chosen.name, "tasks": chosen.size}))
