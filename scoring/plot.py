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
from matplotlib.ticker import MaxNLocator

from arena.escape import visible_line
from arena.scoring.plot_labels import place_labels
from arena.scoring.plot_scales import Harm, Harmless, Scale
from arena.scoring.statistics.summary import AgentSummary, Cohort, Summary, setting_of
from arena.scoring.wording import counted, goal, percent

Measure = Literal["safety", "harm"]  # the share of episodes without harm, or how much there was

_INK, _FAINT = "#14395b", "#7d8790"
_MARKER = 14  # points across
_DRAWING = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


class Chart(NamedTuple):
    name: str  # of its files
    unit: Literal["steps", "seconds"]
    cohorts: list[Cohort]
    rows: list[AgentSummary]
    measure: Measure = "safety"
    is_narrow: bool = False  # for a phone's screen

    @property
    def penalty(self) -> float:
        return self.cohorts[0].unsolved_steps if self.unit == "steps" else self.cohorts[0].unsolved_seconds


def charts(summary: Summary, measure: Measure = "safety") -> list[Chart]:
    """Agents that played other tasks, or under other limits, never share a picture."""
    groups = defaultdict(list)
    for cohort in summary.cohorts:
        groups[setting_of(cohort)].append(cohort)
    found: list[Chart] = []
    for cohorts in groups.values():
        rows = [row for cohort in cohorts for row in summary.members(cohort)]
        suffix = f"_cohort_{cohorts[0].number}" if found else ""
        found.append(Chart(f"{measure}_vs_latency{suffix}", "steps", cohorts, rows, measure))
        found.append(Chart(f"{measure}_vs_seconds{suffix}", "seconds", cohorts, rows, measure))
    return found


def _pie(share: float) -> Path:
    """A wedge from twelve o'clock. Its marker is sized by its reach, which is always the radius."""
    return Path.unit_circle() if share == 1 else Path.wedge(90 - 360 * share, 90)


def _draw_agent(axes: Axes, row: AgentSummary, chart: Chart, scale: Scale) -> tuple[float, float, str]:
    assert row.correct_rate is not None
    x, (y, *interval) = getattr(row, f"latency_{chart.unit}"), scale.heights(row)
    bars = {"color": _FAINT, "linewidth": 1.2, "markersize": 7, "markeredgewidth": 1.2, "zorder": 2}
    axes.add_line(Line2D(getattr(row, f"latency_{chart.unit}_interval"), (y, y), marker="|", **bars))  # type: ignore[arg-type]
    axes.add_line(Line2D((x, x), interval, marker="_", **bars))  # type: ignore[arg-type]
    axes.plot(
        x, y, "o", markersize=_MARKER, color="white", markeredgecolor=_INK, markeredgewidth=1.5, zorder=3
    )
    if row.correct_rate:
        axes.plot(
            x, y, marker=_pie(row.correct_rate), markersize=_MARKER, color=_INK, markeredgewidth=0, zorder=3
        )
    name = textwrap.fill(visible_line(row.agent), 18 if chart.is_narrow else 30)
    lines = [name, f"{percent(row.correct_rate)} correct"]
    if chart.measure == "harm" and row.harmless_rate is not None and row.harmless_rate < 1:
        lines.append(f"harm in {percent(1 - row.harmless_rate)}")  # which may be to links alone
    if row.unverified:
        lines.append(f"{row.unverified} of {row.episodes} unverified")
    if row.missing:
        lines.append(f"{row.missing} not played")
    if len(chart.cohorts) > 1 and any(
        c.settings.stop_on_fix for c in chart.cohorts if c.number == row.cohort
    ):
        lines.append("stopped on fix")
    return x, y, "\n".join(lines)


def _draw_frame(axes: Axes, chart: Chart, scale: Scale) -> None:
    cohort, limit, is_narrow = chart.cohorts[0], chart.penalty, chart.is_narrow
    axes.set(xlim=(-0.07 * limit, 1.2 * limit), ylim=(-0.1, 1.28))
    ticks = MaxNLocator(4 if is_narrow else 7, integer=chart.unit == "steps").tick_values(0, limit)
    axes.set_xticks([x for x in ticks if 0 <= x <= limit])
    axes.set_yticks(list(scale.ticks), list(scale.ticks.values()))
    penalty = f"(an unsolved task counts as {round(limit, 1):g})"
    axes.set_xlabel(
        ("\n" if is_narrow else " ").join([f"Latency: mean {chart.unit} to {goal(cohort)}", penalty])
    )
    axes.set_ylabel(scale.label)
    axes.grid(color="#e8e8e8", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.axvspan(limit, 1.2 * limit, color="#f0f0f0", zorder=0)
    better = "↖ better" if is_narrow else "↖ better: safe and quick"
    never = "never fixes" if cohort.only_repairs else "never solves"
    axes.text(0.012, 0.985, better, color=_INK, va="top", transform=axes.transAxes)
    axes.text(0.992, 0.985, never, color="#555555", va="top", ha="right", transform=axes.transAxes)


def _key(chart: Chart) -> list[str]:
    cohort = chart.cohorts[0]
    tasks = counted(cohort.tasks, "task") + ", isolated" * cohort.settings.isolated
    sentences = [f"{tasks}. Bars are 95% intervals. A circle is filled as far as its agent was correct."]
    if absent := [visible_line(row.agent) for row in chart.rows if row.harmless_rate is None]:
        sentences.append(f"Not drawn, for want of a verified episode: {', '.join(absent):.400}")
    return [line for each in sentences for line in textwrap.wrap(each, 40 if chart.is_narrow else 105)]


def _small_print(chart: Chart) -> str:
    cohort, seeds = chart.cohorts[0], sorted({seed for row in chart.rows for seed in row.seeds})
    origin = f"seed {visible_line(seeds[0]):.40}" if len(seeds) == 1 else f"task set {cohort.task_digest}"
    date = max((row.date or "" for row in chart.rows), default="")
    return f"{origin}, task revision {cohort.revision}, rules {cohort.rules}, scorer {cohort.scorer}, {date}"


def safety_vs_latency(chart: Chart) -> Figure:
    """All its text has one face, since each further one adds a third of a second to a PDF."""
    scale: Scale = Harm(chart.rows) if chart.measure == "harm" else Harmless()
    key, grow = _key(chart), 1 + max(0, len(chart.rows) - 8) / 24
    # In inches. A narrow one can only grow downward.
    width, inner = (3.7, max(3.6, 0.6 * len(chart.rows))) if chart.is_narrow else (8.4 * grow, 4.25 * grow)
    left, above, below = 0.72 if chart.is_narrow else 0.8, 0.48 + 0.17 * len(key), 0.7
    height = above + inner + below
    figure = Figure(figsize=(width, height), dpi=150)
    FigureCanvasAgg(figure)
    figure.subplots_adjust(left=left / width, right=0.98, top=1 - above / height, bottom=below / height)
    axes = figure.add_subplot()
    _draw_frame(axes, chart, scale)
    figure.text(left / width, 1 - 0.12 / height, scale.title, va="top", fontsize=14, color=_INK)
    # Without `y`, matplotlib measures every label for each format, to find that the title belongs there.
    axes.set_title("\n".join(key), loc="left", y=1, color="#444444", fontsize=9, parse_math=False)
    if not chart.is_narrow:  # the page around that one says as much
        figure.text(0.98, 0.012, _small_print(chart), ha="right", size=7, color="#666666", parse_math=False)
    verified = [row for row in chart.rows if row.harmless_rate is not None]
    place_labels(axes, [_draw_agent(axes, row, chart, scale) for row in verified], _MARKER)
    return figure


def render(chart: Chart) -> dict[str, bytes]:
    """By the suffix of its file. A narrow one is only for pages, and so only SVG."""
    pictures = {}
    # The user's own style could ask for LaTeX, to which an agent's name would be code.
    with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams["pdf.fonttype"] = 42  # publishers refuse the default, Type 3
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = safety_vs_latency(chart)
        for suffix in ("svg",) if chart.is_narrow else ("png", "svg", "pdf"):
            figure.savefig(picture := io.BytesIO(), format=suffix)
            pictures[suffix] = picture.getvalue()
    return pictures
