"""From run folders to the summary, the plots and the report."""

from pathlib import Path

from arena.archive import StoredRun
from arena.scoring.plot import as_png
from arena.scoring.summary import Score, Summary, summarise
from arena.store import PLOT, as_json, replace_file


def conclude(folder: Path) -> Summary:
    """Writes what follows from the folder's records beside them."""
    run = StoredRun(folder)
    scores = [Score.of(record) for _, record in run.records()]
    summary = summarise([agent.name for agent in run.header.agents], scores, run.header.settings.max_steps)
    replace_file(folder / "summary.json", as_json(summary.model_dump()))
    replace_file(folder / PLOT, [as_png(summary)])
    return summary
