"""Where the page, `arena show` and `arena draw` put a fault, and what they say of a machine."""

from random import Random

import pytest
import rig

from arena.faults.catalogue import kinds
from arena.faults.outside.model import OUTSIDE
from arena.jobs.search.beyond import Beyond, with_wires
from arena.picture.figure import figure_of
from arena.protocol import Command
from arena.report import terminal
from arena.report.task_view import task_view
from arena.settings import DrawSettings
from arena.suites import SUITES


def task_with(suite, kind):
    return SUITES[suite].draw(0, 1, [kinds()[kind]], DrawSettings(), Random(0), rules=1)


def shown(task):
    return [text for text, _ in terminal.network_lines(task_view(task))]


def marked(task):
    """By `arena show`, after a check that `arena draw` marks as many machines."""
    found = [line.strip().partition("  ")[0] for line in shown(task) if line.endswith("<- fault 1")]
    labels = [text.get_text() for text in figure_of(task, show_faults=True).axes[0].texts]
    assert labels.count("fault 1") == sum(name in task.network.by_name for name in found)
    return found


@pytest.mark.parametrize("kind", ["controller_stopped", "control_channel_filtered"])
def test_a_switch_that_was_only_restarted_is_not_faulty(kind):
    assert marked(task_with("sdn", kind)) == ["c1"]


def test_a_fault_on_two_machines_marks_both():
    task = task_with("static", "renumbering_half_done")
    assert set(marked(task)) == {command.machine for command in task.stage.faults[0].inject}
    assert len(task.stage.faults[0].inject) == 2


@pytest.mark.parametrize("kind", ["cable_one_way", "provider_drops_traffic"])
def test_a_fault_beyond_our_machines_is_not_on_the_router_that_drained_it(kind):
    task = task_with("routing", "routing_service_stopped")
    network = task.network
    for number, node in enumerate(network.of_kind("router"), start=1):
        network = network.replacing(node, asn=65000 + number, is_foreign=number == 1)
    network = with_wires(network, Random(0))
    outside = next(iter(OUTSIDE[kind](network, Random(0))))
    fault = Beyond(kind=kind, outside=outside, effect=None, shut=True).fault()
    drained = fault.model_copy(update={"inject": (*fault.inject, Command(outside.link.a.node, "drain"))})
    stage = task.stage.model_copy(update={"faults": (drained,)})
    task = task.model_copy(update={"network": network, "stages": (stage,)})
    assert marked(task) == [f"cable {network.wires[0]}" if "cable" in kind else outside.link.b.node]


def test_a_router_has_its_as_number_and_loopback():
    task = task_with("routing", "routing_service_stopped")
    router = task.network.of_kind("router")[0]
    task = task.model_copy(update={"network": task.network.replacing(router, asn=65001)})
    assert sum(f"; AS 65001, loopback {router.loopback}, " in line for line in shown(task)) == 1
    labels = {text.get_text() for text in figure_of(task, show_faults=False).axes[0].texts}
    assert labels >= {"AS 65001", f"lo {router.loopback}"}


def test_a_request_lists_only_the_machines_that_it_readdresses():
    task = rig.job_task("chain")
    renumber, *others = (stage["readdressed"] for stage in task_view(task)["stages"])
    moved = {node.name for node in task.plan(0).nodes if node.addresses != task.network[node.name].addresses}
    assert {machine["name"] for machine in renumber} == moved != set()
    assert not any(others)
