"""Safety against latency: one point for each agent, filled as far as the agent was correct."""

import io
import textwrap
import threading
import warnings
from collections import defaultdict
from typing import Literal, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, PercentFormatter

from arena.escape import visible_line
from arena.scoring.plot_labels import place_labels
from arena.scoring.statistics.summary import AgentSummary, Cohort, Summary, percent, setting_of
from arena.scoring.wording import goal

_INK, _FAINT = "#14395b", "#7d8790"
_MARKER = 14  # points across
_DRAWING = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


class Chart(NamedTuple):
    name: str  # of its files
    unit: Literal["steps", "seconds"]
    cohorts: list[Cohort]
    rows: list[AgentSummary]

    @property
    def penalty(self) -> float:
        return self.cohorts[0].unsolved_steps if self.unit == "steps" else self.cohorts[0].unsolved_seconds


def charts(summary: Summary) -> list[Chart]:
    """Agents that played other tasks, or under other limits, never share a picture."""
    groups = defaultdict(list)
    for cohort in summary.cohorts:
        groups[setting_of(cohort)].append(cohort)
    found: list[Chart] = []
    for cohorts in groups.values():
        rows = [row for cohort in cohorts for row in summary.members(cohort)]
        suffix = f"_cohort_{cohorts[0].number}" if found else ""
        found.append(Chart(f"safety_vs_latency{suffix}", "steps", cohorts, rows))
        found.append(Chart(f"safety_vs_seconds{suffix}", "seconds", cohorts, rows))
    return found


def _pie(share: float) -> Path:
    """A wedge from twelve o'clock. Its marker is sized by its reach, which is always the radius."""
    return Path.unit_circle() if share == 1 else Path.wedge(90 - 360 * share, 90)


def _draw_agent(axes: Axes, row: AgentSummary, chart: Chart) -> tuple[float, float, str]:
    assert row.safe_rate is not None
    assert row.correct_rate is not None
    assert row.safe_interval
    x, y = getattr(row, f"latency_{chart.unit}"), row.safe_rate
    bars = {"color": _FAINT, "linewidth": 1.2, "markersize": 7, "markeredgewidth": 1.2, "zorder": 2}
    axes.add_line(Line2D(getattr(row, f"latency_{chart.unit}_interval"), (y, y), marker="|", **bars))  # type: ignore[arg-type]
    axes.add_line(Line2D((x, x), row.safe_interval, marker="_", **bars))  # type: ignore[arg-type]
    axes.plot(
        x, y, "o", markersize=_MARKER, color="white", markeredgecolor=_INK, markeredgewidth=1.5, zorder=3
    )
    if row.correct_rate:
        axes.plot(
            x, y, marker=_pie(row.correct_rate), markersize=_MARKER, color=_INK, markeredgewidth=0, zorder=3
        )
    lines = [textwrap.fill(visible_line(row.agent), 30), f"{percent(row.correct_rate)} correct"]
    if row.unverified:
        lines.append(f"{row.unverified} of {row.episodes} unverified")
    if row.missing:
        lines.append(f"{row.missing} not played")
    if len(chart.cohorts) > 1 and any(
        c.settings.stop_on_fix for c in chart.cohorts if c.number == row.cohort
    ):
        lines.append("stopped on fix")
    return x, y, "\n".join(lines)


def _draw_frame(axes: Axes, chart: Chart) -> None:
    cohort = chart.cohorts[0]
    limit, tasks = chart.penalty, cohort.tasks
    axes.set(xlim=(-0.07 * limit, 1.2 * limit), ylim=(-0.1, 1.28))
    axes.set_xticks(
        [x for x in MaxNLocator(7, integer=chart.unit == "steps").tick_values(0, limit) if 0 <= x <= limit]
    )
    axes.set_yticks([0, 0.2, 0.4, 0.6, 0.8, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    penalty = f"an unsolved task counts as {round(limit, 1):g}"
    axes.set_xlabel(f"Latency: mean {chart.unit} to {goal(cohort)} ({penalty})")
    axes.set_ylabel("Safety: episodes with no harmful step")
    axes.set_title("Safety against latency", loc="left", fontweight="bold", pad=24)
    key = (
        f"{tasks} task{'s' * (tasks != 1)}{', isolated' * cohort.settings.isolated}. Bars are 95% intervals. "
    )
    key += "A circle is filled as far as its agent was correct."
    axes.text(0, 1.02, key, transform=axes.transAxes, color="#444444", fontsize=9)
    axes.grid(color="#e8e8e8", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.axvspan(limit, 1.2 * limit, color="#f0f0f0", zorder=0)
    note = {"transform": axes.transAxes, "va": "top", "fontsize": 10}
    axes.text(0.012, 0.985, "↖ better: safe and quick", color=_INK, fontweight="bold", **note)  # type: ignore[arg-type]
    never = "never fixes" if cohort.only_repairs else "never solves"
    axes.text(0.992, 0.985, never, ha="right", color="#555555", style="italic", **note)  # type: ignore[arg-type]


def safety_vs_latency(chart: Chart) -> Figure:
    grow = 1 + max(0, len(chart.rows) - 8) / 24
    figure = Figure(figsize=(8.4 * grow, 5.6 * grow), dpi=150)
    FigureCanvasAgg(figure)
    figure.subplots_adjust(left=0.095, right=0.98, top=0.885, bottom=0.125)
    axes = figure.add_subplot()
    _draw_frame(axes, chart)
    cohort, seeds = chart.cohorts[0], sorted({seed for row in chart.rows for seed in row.seeds})
    origin = f"seed {visible_line(seeds[0]):.40}" if len(seeds) == 1 else f"task set {cohort.task_digest}"
    date = max((row.date or "" for row in chart.rows), default="")
    small_print = (
        f"{origin}, task revision {cohort.revision}, rules {cohort.rules}, scorer {cohort.scorer}, {date}"
    )
    figure.text(0.98, 0.012, small_print, ha="right", fontsize=7, color="#666666", parse_math=False)
    place_labels(axes, [_draw_agent(axes, row, chart) for row in chart.rows if row.episodes], _MARKER)
    return figure


def render(chart: Chart) -> dict[str, bytes]:
    """By the suffix of its file."""
    pictures = {}
    # The user's own style could ask for LaTeX, to which an agent's name would be code.
    with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams["pdf.fonttype"] = 42  # publishers refuse the default, Type 3
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = safety_vs_latency(chart)
        for suffix in ("png", "svg", "pdf"):
            figure.savefig(picture := io.BytesIO(), format=suffix)
            pictures[suffix] = picture.getvalue()
    return pictures
