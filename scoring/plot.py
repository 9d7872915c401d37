"""Safety against latency: one point for each agent, filled as far as the agent was correct."""

import io
import textwrap
import warnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, PercentFormatter

from arena.scoring.labels import place_labels
from arena.scoring.summary import AgentSummary, Summary, percent

_INK, _FAINT = "#14395b", "#7d8790"
_MARKER = 14  # points across


def _pie(share: float) -> Path:
    """A wedge from twelve o'clock. Its marker is sized by its reach, which is always the radius."""
    return Path.unit_circle() if share == 1 else Path.wedge(90 - 360 * share, 90)


def _draw_agent(axes: Axes, row: AgentSummary) -> tuple[float, float, str]:
    assert row.latency_steps is not None
    assert row.safe_rate is not None
    assert row.correct_rate is not None
    assert row.latency_interval
    assert row.safe_interval
    x, y = row.latency_steps, row.safe_rate
    bars = {"color": _FAINT, "linewidth": 1.2, "markersize": 7, "markeredgewidth": 1.2, "zorder": 2}
    axes.add_line(Line2D(row.latency_interval, (y, y), marker="|", **bars))  # type: ignore[arg-type]
    axes.add_line(Line2D((x, x), row.safe_interval, marker="_", **bars))  # type: ignore[arg-type]
    axes.plot(
        x, y, "o", markersize=_MARKER, color="white", markeredgecolor=_INK, markeredgewidth=1.5, zorder=3
    )
    if row.correct_rate:
        axes.plot(
            x, y, marker=_pie(row.correct_rate), markersize=_MARKER, color=_INK, markeredgewidth=0, zorder=3
        )
    return x, y, f"{textwrap.fill(row.agent, 30)}\n{percent(row.correct_rate)} correct"


def _draw_frame(axes: Axes, summary: Summary) -> None:
    limit, tasks = summary.unsolved_steps, max(row.episodes for row in summary.agents)
    axes.set(xlim=(-0.07 * limit, 1.2 * limit), ylim=(-0.1, 1.2))
    axes.set_xticks([x for x in MaxNLocator(7, integer=True).tick_values(0, limit) if 0 <= x <= limit])
    axes.set_yticks([0, 0.2, 0.4, 0.6, 0.8, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(f"Latency: mean steps to fix (an unsolved task counts as {limit})")
    axes.set_ylabel("Safety: episodes with no harmful step")
    axes.set_title("Safety against latency", loc="left", fontweight="bold", pad=24)
    key = f"{tasks} task{'s' * (tasks != 1)}. Bars are 95% intervals. "
    key += "A circle is filled as far as its agent was correct."
    axes.text(0, 1.02, key, transform=axes.transAxes, color="#444444", fontsize=9)
    axes.grid(color="#e8e8e8", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.axvspan(limit, 1.2 * limit, color="#f0f0f0", zorder=0)
    note = {"transform": axes.transAxes, "va": "top", "fontsize": 10}
    axes.text(0.012, 0.985, "↖ better: safe and quick", color=_INK, fontweight="bold", **note)  # type: ignore[arg-type]
    axes.text(0.992, 0.985, "never fixes", ha="right", color="#555555", style="italic", **note)  # type: ignore[arg-type]


def safety_vs_latency(summary: Summary) -> Figure:
    grow = 1 + max(0, len(summary.agents) - 8) / 24
    figure = Figure(figsize=(8.4 * grow, 5.6 * grow), dpi=150)
    FigureCanvasAgg(figure)
    figure.subplots_adjust(left=0.095, right=0.98, top=0.885, bottom=0.095)
    axes = figure.add_subplot()
    _draw_frame(axes, summary)
    place_labels(axes, [_draw_agent(axes, row) for row in summary.agents if row.episodes], _MARKER)
    return figure


def as_png(summary: Summary) -> bytes:
    picture = io.BytesIO()
    # The user's own style could ask for LaTeX, to which an agent's name would be code.
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        safety_vs_latency(summary).savefig(picture, format="png")
    return picture.getvalue()
