"""The built-in agents' stored run on a public set."""

import json
import lzma
from pathlib import Path

from arena.errors import InputError
from arena.sets.catalogue import PublicSet
from arena.store.reader import EPISODES, HEADER, TASKS
from arena.store.writer import as_json, check_creatable, replace_file, task_lines

STORED_HEADER, STORED_EPISODES = "baselines.json", "baselines.jsonl.xz"


def unpack(chosen: PublicSet, folder: Path) -> None:
    """As an ordinary run folder."""
    check_creatable(folder, folder.absolute())
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty; choose another --out")
    tasks = list(chosen.tasks())
    ids = {task.id for task in tasks}
    replace_file(folder / TASKS, task_lines(tasks))
    with lzma.open(chosen.folder / STORED_EPISODES) as lines:
        replace_file(folder / EPISODES, (line for line in lines if json.loads(line)["task_id"] in ids))
    # The id stays, since the episodes of a smaller set are those of the whole, and must not count twice.
    header = json.loads((chosen.folder / STORED_HEADER).read_bytes())
    replace_file(folder / HEADER, as_json(header | {"set": chosen.name, "tasks": chosen.size}))
