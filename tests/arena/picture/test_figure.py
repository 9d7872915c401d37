from random import Random
from xml.etree import ElementTree

import pytest
import rig
import stored
from command_line import arena
from matplotlib.patches import FancyBboxPatch
from places import FIXTURES

from arena import InputError, generate
from arena.cli.draw import draw
from arena.faults.catalogue import kinds
from arena.generation.task_file import read_entries
from arena.picture.figure import figure_of, render
from arena.settings import DrawSettings
from arena.suites import SUITES


def task_of(topology, size):
    return SUITES["static"].draw(
        0, 1, [kinds()["arp_disabled"]], DrawSettings(topology=topology, size=size), Random(0)
    )


def words(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("topology", "size"), [("ring", "small"), ("star", "medium"), ("leaf-spine", "large")]
)
def test_every_node_is_named_and_no_two_labels_overlap(topology, size):
    task = task_of(topology, size)
    figure = figure_of(task, show_faults=True)
    texts = figure.axes[0].texts
    assert {text.get_text() for text in texts} >= task.network.by_name.keys()
    boxes = [text.get_window_extent().padded(-1) for text in texts]
    assert max(box.count_overlaps(boxes) for box in boxes) == 1  # each only itself
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.get_points())


def test_the_kinds_of_node_differ_in_grey():
    patches = figure_of(task_of("ring", "small"), show_faults=False).axes[0].patches
    fills = {patch.get_facecolor() for patch in patches if isinstance(patch, FancyBboxPatch)}
    dark, middle, light = sorted(0.3 * red + 0.59 * green + 0.11 * blue for red, green, blue, _ in fills)
    assert min(middle - dark, light - middle) > 0.15


def test_faults_show_only_when_asked_and_their_text_stays_text():
    task = task_of("ring", "small")
    fault = task.stage.faults[0].model_copy(update={"cause": "$\\bad{$ <b> 東京\x1b"})
    task = task.model_copy(update={"stages": (task.stage.model_copy(update={"faults": (fault,)}),)})
    healthy = task.model_copy(update={"stages": (task.stage.model_copy(update={"faults": ()}),)})
    assert render(task, False, "png") == render(healthy, False, "png")
    assert "Fault 1, arp_disabled: $\\bad{$ <b> 東京\\x1b" in words(render(task, True, "svg"))


def test_the_command_pictures_the_task_that_a_seed_gives_and_overwrites_nothing(tmp_path):
    arguments = "draw", "--seed", 5, "--task", 2, "--suite", "netarena", "--out", tmp_path / "a.svg"
    assert arena(*arguments).returncode == 0
    picture = (tmp_path / "a.svg").read_bytes()
    assert generate(seed=5, tasks=2, suite="netarena")[1].id in words(picture)[-1]
    again = arena(*arguments)
    assert (again.returncode, (tmp_path / "a.svg").read_bytes()) == (2, picture)
    assert "exists already" in again.stderr


def test_a_stored_task_is_chosen_by_number_or_id(tmp_path):
    second = read_entries(FIXTURES / "run-format-1/tasks.jsonl")[1].task
    draw(tmp_path / "a.svg", FIXTURES / "run-format-1", "2")
    assert second.id in words((tmp_path / "a.svg").read_bytes())[-1]
    draw(tmp_path / "a.PDF", FIXTURES / "run-format-1/tasks.jsonl", second.id)
    assert (tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, "must end in one of .png, .svg, .pdf"),
        ("a.png", {"task": "0"}, "a number from 1"),
        ("a.png", {"source": FIXTURES / "run-format-1", "task": "3"}, "a number from 1 to 2"),
        ("a.png", {"source": FIXTURES / "run-format-1", "seed": "1"}, "--seed is for a new task"),
        ("a.png", {"source": FIXTURES / "topologies/backbone.gml"}, "give --topology"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        draw(tmp_path / name, **options)
    assert not any(tmp_path.iterdir())


def test_a_chain_has_its_requests_and_faults_by_stage_and_a_healthy_network_says_so():
    def texts(task, show_faults):
        return [text.get_text() for text in figure_of(task, show_faults).axes[0].texts]

    chain = rig.job_task("chain")
    hidden = [text.partition(",")[0] for text in texts(chain, True) if text.startswith(("Fault", "Request"))]
    assert hidden == ["Request 1", "Fault 2", "Request 3", "Fault 4", "Fault 5"]
    assert texts(stored.healthy("diagnose"), True)[-1] == "No fault: the network is healthy."
    assert texts(stored.healthy("diagnose"), False)[-1].startswith("Task ")
