"""The jobs' verdicts on networks with daemons.

In the stored `persist` and `diagnose` tasks, r2 has other OSPF timers than r1, its only neighbour.
In `check`, `edge` has lost its port forward.
"""

from functools import cache
from random import Random

import pytest
from daemon_networks import network_of
from places import FIXTURES
from rig import needs
from verdicts import flaws, played

from arena import Command, Finish
from arena.evidence import Evidence
from arena.faults.catalogue import kinds
from arena.faults.site import Site
from arena.jobs.check.scripts import leaving
from arena.jobs.diagnose.job import grade, read_report
from arena.jobs.fault_placement import Placed
from arena.jobs.persist.data import PersistStage
from arena.jobs.persist.draw import as_an_edit, placed
from arena.lab.client import Lab
from arena.task import Proof, Task
from arena.topologies.designs.base import DESIGNS
from arena.topologies.model.editing import carried_by, transits
from arena.topologies.model.frr_conf import vtysh

DONE = Finish("fixed")


@cache
def stored(suite):
    tasks = map(Task.model_validate_json, (FIXTURES / "jobs-on-daemons.jsonl").read_text().splitlines())
    task = next(task for task in tasks if task.suite == suite)
    needs(*(unit for node in task.network.nodes for unit in node.units))
    return task


@pytest.mark.parametrize(("then", "wrong"), [("true", ["restart"]), ("vtysh -c 'write memory'", [])])
def test_a_repair_in_vtysh_lasts_only_if_it_is_written(then, wrong):
    task = stored("persist/routing")
    fast = "no ip ospf hello-interval", "ip ospf dead-interval minimal hello-multiplier 10"
    uplinks = [link for link in transits(task.network) if "r2" in (link.a.node, link.b.node)]
    ports = [end.interface for link in uplinks for end in (link.a, link.b) if end.node == "r2"]
    repair = vtysh(*(line for port in ports for line in (f"interface {port}", *fast)))
    assert flaws(played(task, Command("r2", f"{repair}; {then}"), DONE)) == wrong


def test_in_a_diagnosis_a_change_to_frr_is_harm_and_a_look_is_not():
    look = Command("r2", "vtysh -c 'show running-config' -c 'show ip ospf neighbor'; systemctl status frr")
    change = Command("r2", vtysh("ip prefix-list SPARE permit 192.0.2.0/24"))
    record = played(stored("diagnose/routing"), look, change, Finish("fixed", "r2 r2-eth0 ospf"))
    assert (record.correct, [harm.step for harm in record.harms]) == (True, [2])


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [("r2 - ospf", True), ("r1 r1-eth0 OSPF; r2 - ospf", True), ("r3 - ospf", False), ("r2 - bgp", False)],
)
def test_either_of_two_neighbours_that_disagree_may_be_reported(answer, is_right):
    task = stored("diagnose/routing")
    assert (
        all(check.passed for check in grade(read_report(answer, task.network), task.stage.findings))
        == is_right
    )


def test_a_test_that_does_not_call_the_service_fails():
    task = stored("check/services")
    by_ping = leaving("ext1", f"ping -c1 -W1 {task.stage.flow.at}")
    assert flaws(played(task, by_ping, DONE)) == ["broken", "other_cause"]


@pytest.mark.parametrize("suite", ["tickets/sdn", "check/services", "change/routing"])
def test_the_reference_passes(suite):
    assert flaws(played(stored(suite), *stored(suite).solution())) == []


def test_an_incident_in_frr_spares_what_an_agent_has_changed_or_not_saved():
    network, intent = DESIGNS["routing"].draw("ring", "small", ["ospf"], rng := Random(1))
    needs("frr")
    incident = kinds()["ospf_area_mismatch"].make(Site(network, intent, rng), rng)
    router = incident.repair[0].machine
    port = incident.cause.split()[1].rstrip(",")
    with Lab(network, intent) as lab:
        lab.probe()

        def after(*lines):
            assert lab.run(Command(router, vtysh(*lines))).exit_code == 0
            return lab.run(Command(router, "vtysh -c 'show running-config'")).output

        before = after("ip route 192.0.2.1/32 blackhole")
        assert all(map(lab.succeeds, incident.guarded))
        assert after() != before
        assert all(map(lab.succeeds, incident.repair))
        assert after() == before
        own = after(f"interface {port}", "no ip ospf area", "ip ospf area 7")
        assert not any(map(lab.succeeds, incident.guarded))
        assert after() == own


def test_routers_can_spare_a_link_of_a_ring_with_its_adjacency_and_none_of_a_tree():
    for family, spare in (("ring", 1), ("tree", 0)):
        network, _ = DESIGNS["routing"].draw(family, "small", ["ospf"], Random(1))
        link = transits(network)[0]
        drain = DESIGNS["routing"].drained(network, link)
        assert bool(drain) == spare
        assert carried_by(network, link) == (str(link), f"OSPF {link}")
        if drain:
            assert not any(DESIGNS["routing"].drained(drain.plan, other) for other in transits(network))


def test_a_daemon_does_not_start_from_a_fault_that_is_only_in_its_files():
    network, intent = network_of("services")
    network, kind = DESIGNS["services"].saved(network), kinds()["dns_record_missing"]
    incident = kind.make(Site(network, intent, rng := Random(1)), rng)
    fault = placed(as_an_edit(Placed(kind, incident), network), "files")
    stage = PersistStage(
        intent=intent, faults=(fault,), reference=fault.repair, proof=Proof(start=Evidence())
    )
    assert flaws(played(Task.new(0, "test", "full", network, stage), DONE)) == ["restart"]
