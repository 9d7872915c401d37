import math
from itertools import combinations
from random import Random

import pytest
import stored
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from arena.scoring.plot import charts, render, safety_vs_latency
from arena.scoring.plot_labels import place_labels
from arena.store.collection import Collection


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agents", "alike", "is_narrow"),
    [
        *((agents, False, False) for agents in (1, 5, 12, 24)),
        (6, True, False),
        (24, True, False),
        (12, False, True),
        (24, True, True),
    ],
)
def test_no_two_labels_overlap_even_on_one_point(agents, alike, is_narrow, tmp_path):
    rng, played = Random(agents), {}
    for number in range(agents):
        played[f"agent number {number}"] = "".join(
            rng.choices("sfh", (0, 1, 0) if alike else [rng.random() for _ in "sfh"], k=20)
        )
    chart = charts(Collection([stored.run(tmp_path, played)]).summary)[0]
    (axes,) = safety_vs_latency(chart._replace(is_narrow=is_narrow)).axes
    assert {text.get_text().split("\n")[0] for text in axes.texts} >= set(played)
    assert any("better" in text.get_text() for text in axes.texts)
    assert not any(
        a.overlaps(b) for a, b in combinations((text.get_window_extent() for text in axes.texts), 2)
    )


def test_any_name_is_drawn_as_text_and_an_agent_with_no_valid_episode_is_no_error(tmp_path):
    summary = Collection(
        [stored.run(tmp_path, {r"$\frac{$": "s", "模型": "f", "nothing valid": "i"})]
    ).summary
    assert {row.agent: row.success_rate for row in summary.agents}["nothing valid"] is None
    pictures = render(charts(summary)[1])
    assert {kind: data[:4] for kind, data in pictures.items()} == {
        "png": b"\x89PNG",
        "svg": b"<?xm",
        "pdf": b"%PDF",
    }


def test_agents_on_other_tasks_get_a_picture_of_their_own(tmp_path):
    folders = stored.run(tmp_path / "a", {"a": "s"}), stored.run(tmp_path / "b", {"b": "s"}, first=1)
    found = {chart.name: [row.agent for row in chart.rows] for chart in charts(Collection(folders).summary)}
    assert (found["safety_vs_latency"], found["safety_vs_latency_cohort_2"]) == (["a"], ["b"])


@pytest.mark.parametrize("apart", [0.1, 0.13, 0.16])
def test_a_label_is_nearest_to_its_own_point(apart):
    figure = Figure()
    FigureCanvasAgg(figure)
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1))
    points = [(0.1, 0.8, "first\n100% correct"), (0.1 + apart, 0.8, "second\n99% correct")]
    place_labels(axes, points, 14)
    centres = [axes.transData.transform(point[:2]) for point in points]
    for own, label in zip(centres, axes.texts, strict=True):
        middle = axes.transData.transform(label.get_position())
        assert math.dist(middle, own) <= min(math.dist(middle, centre) for centre in centres) + 2


def drawn(tmp_path, played, measure):
    """The axes, and the height of each agent's circle in the order of the ranks."""
    chart = charts(Collection([stored.run(tmp_path, played)]).summary, measure)[0]
    (axes,) = safety_vs_latency(chart).axes
    return axes, [line.get_ydata()[0] for line in axes.lines if line.get_marker() == "o"]


def test_an_unverified_episode_is_not_drawn_as_harm(tmp_path):
    axes, heights = drawn(tmp_path, {"cut off": "ssuu", "rough": "shuu", "unreachable": "uuuu"}, "safety")
    assert heights == [1, 0.5]
    assert "verified episodes" in axes.get_ylabel()
    assert axes.get_title("left").endswith("for want of a verified episode: unreachable")


@pytest.mark.parametrize(("means", "ticks"), [((0, 2), ("0", "2")), ((1, 100), ("1", "100"))])
def test_an_agent_stands_at_the_tick_of_the_flows_that_it_harmed(means, ticks, tmp_path):
    chart = charts(Collection([stored.run(tmp_path, {"a": "s", "b": "h"})]).summary, "harm")[0]
    rows = [
        row.model_copy(update={"harm_per_episode": mean, "harm_interval": (mean / 2, 2 * mean)})
        for row, mean in zip(chart.rows, means, strict=True)
    ]
    (axes,) = safety_vs_latency(chart._replace(rows=rows)).axes
    heights = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    little, much = (line.get_ydata()[0] for line in axes.lines if line.get_marker() == "o")
    assert (little, much) == pytest.approx([heights[tick] for tick in ticks])
    assert little > much
    assert ("log scale" in axes.get_ylabel()) == (means[1] > 10)
    assert "b\n100% correct\nharm in 100%" in [text.get_text() for text in axes.texts]
