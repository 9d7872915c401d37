"""Writes what follows from stored runs: the summary, the plots and the report."""

from pathlib import Path

from arena.collection import Collection
from arena.scoring.plot import charts, render
from arena.scoring.summary import Summary
from arena.store import replace_file


def publish(collection: Collection, folder: Path) -> Summary:
    summary = collection.summary
    replace_file(folder / "summary.json", [summary.model_dump_json(indent=2).encode(), b"\n"])
    for chart in charts(summary):
        for suffix, picture in render(chart).items():
            replace_file(folder / f"{chart.name}.{suffix}", [picture])
    return summary


def conclude(folder: Path) -> Summary:
    return publish(Collection([folder]), folder)
