"""Writes what follows from stored runs: the summary, the plots and the report."""

from pathlib import Path

from arena.report.page import Plot, page
from arena.scoring.plot import charts, render
from arena.scoring.statistics.summary import Summary
from arena.store.collection import Collection
from arena.store.writer import replace_file


def publish(collection: Collection, folder: Path) -> Summary:
    summary = collection.summary
    replace_file(folder / "summary.json", [summary.model_dump_json(indent=2).encode(), b"\n"])
    plots = []
    for chart in (*charts(summary), *charts(summary, "harm")):
        pictures = render(chart)
        plots.append(Plot(chart, pictures["svg"], render(chart._replace(is_narrow=True))["svg"]))
        for suffix, picture in pictures.items():
            replace_file(folder / f"{chart.name}.{suffix}", [picture])
    replace_file(folder / "report.html", page(collection, plots))
    return summary


def conclude(folder: Path) -> Summary:
    return publish(Collection([folder]), folder)
