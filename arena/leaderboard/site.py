"""The leaderboard's folder: a page that asks nothing of any network, and the same figures as JSON."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from arena.errors import InputError
from arena.leaderboard import columns
from arena.leaderboard.boards import Board, Row
from arena.leaderboard.submissions import LeftOut
from arena.report.page import templates
from arena.scoring import wording
from arena.scoring.plot import Chart, render
from arena.store import writer
from arena.store.reader import HEADER

PAGE, DATA = "index.html", "leaderboard.json"
# Named one by one: a summary also has seeds, specs and kinds of fault, and figures that no replay confirms.
_RATES = {"episodes", "successes", "success_rate", "success_interval"}
_FIGURES = _RATES | {
    *("tasks", "failures", "unverified", "correct_rate", "correct_interval", "safe_rate", "safe_interval"),
    *("steps_to_fix", "steps_to_fix_interval", "latency_steps", "latency_steps_interval"),
    *("harm_per_episode", "harm_interval"),
}
_SPENDING = {"input_tokens", "output_tokens", "cost", "cost_per_success"}


def check_folder(out: Path) -> None:
    """Before any replay is spent on it."""
    if (out / HEADER).exists():
        raise InputError(f"{out} holds a run, whose answers would be published; choose another --out")
    if (out / PAGE).exists() and not (out / DATA).exists():
        raise InputError(f"{out / PAGE} is no leaderboard, and would be lost; choose another --out")
    writer.check_creatable(out, out.absolute())


def _row(board: Board, row: Row) -> dict[str, object]:
    about = {name: value for name, value in row._asdict().items() if name != "figures"}
    suites = {suite: row.figures.by["suite"][suite].model_dump(include=_RATES) for suite in board.suites}
    spending = row.figures.model_dump(include=_SPENDING)
    return about | row.figures.model_dump(include=_FIGURES) | {"by_suite": suites, "as_submitted": spending}


def _board(board: Board) -> dict[str, object]:
    return {
        "title": board.title,
        "set": board.tasks.name,
        "origin": board.tasks.origin,
        **board.cohort.model_dump(include={"tasks", "task_digest", "revision", "scorer", "settings"}),
        "rules": board.rules,
        "has_usual_limits": board.has_usual_limits,
        "rows": [_row(board, row) for row in board.rows],
    }


def _plots(chart: Chart | None) -> list[str]:
    """As SVG in base 64: for a wide screen, and for a phone's."""
    shapes = [chart, chart._replace(is_narrow=True)] if chart else []
    return [base64.b64encode(render(shape)["svg"]).decode() for shape in shapes]


def _page(boards: Sequence[Board], about: dict[str, object]) -> str:
    style = files("arena.leaderboard").joinpath("page.css").read_text("utf-8")
    template = templates("arena.leaderboard").get_template("page.jinja")
    return template.render(
        about,
        style=Markup(style),
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        boards=[(board, _plots(board.chart)) for board in boards],
        columns=columns,
        wording=wording,
        data=DATA,
    )


def write(out: Path, title: str, boards: Sequence[Board], left_out: Sequence[LeftOut], today: str) -> None:
    about: dict[str, object] = {
        "title": title,
        "version": version("netfault-arena"),
        "built": today,
        "left_out": [{"submission": each.name, "reason": each.reason} for each in left_out],
    }
    page = _page(boards, about)
    writer.replace_file(
        out / DATA, writer.as_json({"format": 1, **about, "boards": list(map(_board, boards))})
    )
    writer.replace_file(out / PAGE, [page.encode()])
