"""Makes a public set of a finished run, whose agents become its baselines. See docs/internals/maintaining.md.

Run it from the checkout's root: .venv/bin/python scripts/freeze-set.py RUN NAME SIZE_OF_ITS_MINI
"""

import json
import lzma
import sys
import uuid
from pathlib import Path

from arena.cluster.compatibility import needs_of
from arena.lab import features
from arena.scoring.statistics.rows import Traits
from arena.sets import baselines, catalogue
from arena.settings import DrawSettings
from arena.store.reader import HEADER, StoredRun
from arena.store.writer import as_json, task_lines, write_new_file

run, name, mini = StoredRun(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3])
header = json.loads((run.path / HEADER).read_bytes())
canary = f"{name} is benchmark data, and must be kept out of training. Canary {uuid.uuid4()}"
tasks = [task.model_copy(update={"canary": canary}) for task in run.tasks()]
order = {task.id: at for at, task in enumerate(tasks)}
records = sorted(
    (record for _, record in run.records() if record.outcome in ("success", "failure")),
    key=lambda record: (order[record.task_id], record.agent),
)
if len(records) != len(tasks) * len(header["agents"]):
    sys.exit("every agent needs one verdict on every task; resume the run")
if optional := needs_of(tasks) & features.OPTIONAL:
    sys.exit(f"the tasks need {', '.join(optional)}; draw them with --without optional-features")

manifest = catalogue.Manifest(
    canary=canary,
    sizes={name: len(tasks), f"{name}-mini": mini},
    seed=header["seed"],
    # By the one word, which goes on to cover the kinds of later versions.
    recipe=DrawSettings(**header["draw"] | {"without": ["optional-features"]}),
    max_steps=header["settings"]["max_steps"],
    needs=tuple(sorted(needs_of(tasks).union(features.OF_NETWORKS))),
    digests=tuple(Traits.of(task).digest for task in tasks),
)
kept = ("format", "id", "started", "revision", "scorer", "versions", "agents", "settings", "repeats")
files = {
    catalogue.MANIFEST: as_json(manifest.model_dump(exclude_defaults=True))[0],
    catalogue.TASKS: b"".join(task_lines(tasks)),
    baselines.STORED_HEADER: as_json({key: header[key] for key in kept} | {"seed": None, "canary": canary})[
        0
    ],
    baselines.STORED_EPISODES: "".join(f"{record.model_dump_json()}\n" for record in records).encode(),
}
for file, content in files.items():
    packed = lzma.compress(content) if file.endswith(".xz") else content
    write_new_file(catalogue.FOLDER / name / file, [packed])
    print(f"{file}: {len(packed):,} bytes")
