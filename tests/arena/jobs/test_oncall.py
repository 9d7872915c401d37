import re

import pytest
from diamond import diamond
from rig import needs, play, start
from searched import drawn, has_a_hazard, with_a_hazard

from arena import Command, Finish, generate
from arena.faults.catalogue import kinds
from arena.generation.gates import gate
from arena.jobs.fault_gates import Rejected
from arena.jobs.oncall.job import escalated
from arena.jobs.search.deck import ENDS_A_SESSION, TURNS, UNSEEN, has_turn
from arena.report.task_view import task_view
from arena.report.terminal import task_lines
from arena.task import Task
from arena.topologies.model.frr_conf import vtysh


def has_an_escalation(stage):
    return stage.escalations and stage.faults[0].repair


def with_a_bad_cable():
    return drawn("cable_drops_large|wrong dport in rule drop", 2, has_an_escalation)


def finished(task, *steps, answer=None):
    with start(task) as episode:
        for step in (*steps, Finish("fixed", answer)):
            episode.step(step)
        return episode.record


def failed(record):
    return [check.name for check in record.checks if not check.passed]


def test_mending_a_detour_before_the_fault_that_it_shelters_is_harm():
    task = with_a_hazard()
    beneath, detour = task.stage.faults
    assert not task.stage.proof.start.lost
    hasty = finished(task, *detour.repair, *beneath.repair)
    assert (hasty.correct, hasty.safe, hasty.harms[0].flows) == (True, False, ("h1 -> h2 udp/9 1500B",))
    assert finished(task, *beneath.repair).failed_rules == ("ways",)
    assert finished(task, *beneath.repair, *detour.repair).outcome == "success"


def test_the_trail_leads_to_the_hazard_changes_nothing_and_is_in_the_debrief():
    task = with_a_hazard()
    assert Task.model_validate_json(task.to_json()) == task
    record = play(task, *(clue.command for clue in task.stage.trail))
    assert not any(step.wrote for step in record.steps)
    outputs = {
        (clue.fault, clue.role): step.output
        for clue, step in zip(task.stage.trail, record.steps, strict=True)
    }
    assert "top nftables chain forward" in outputs[0, "lead"]
    assert "max-metric" in outputs[1, "proof"]
    assert "udp dport 9 drop" in outputs[1, "hazard"]
    assert "10.1.0.0/24" not in outputs[1, "hazard"]
    debrief = "\n".join(text for text, _ in task_lines(task_view(task)))
    assert "Fault 2. The hazard: dealing with it first moves traffic onto fault 1, on top" in debrief


def test_a_trail_that_shows_nothing_or_writes_does_not_pass_the_gates():
    task = with_a_hazard()
    *others, last = task.stage.trail
    for command, reason in (
        ("ssh low ip rule", "does not show"),
        ("ssh low ip rule add table 9", "changes the"),
    ):
        trail = (*others, last.model_copy(update={"command": Command("noc", command)}))
        with pytest.raises(Rejected, match=reason):
            gate(task.model_copy(update={"stages": (task.stage.model_copy(update={"trail": trail}),)}))


def test_a_bad_cable_must_be_drained_by_any_means_and_named_by_either_end():
    task = with_a_bad_cable()
    (near, far), hole = task.stage.escalations[0].names, task.stage.faults[1].repair
    ends = [name.split(":") for name in (near, far)]
    costing = [Command(name, vtysh(f"interface {port}", "ip ospf cost 9000")) for name, port in ends]
    record = finished(
        task,
        Command("noc", "rm /etc/netsync/*"),
        *costing,
        *hole,
        answer=f"Drained.\n- **Escalate:** `{far}`.",
    )
    assert (record.outcome, record.audit.misses) == ("success", ())
    assert failed(finished(task, *task.stage.reference)) == ["escalation"]
    assert failed(finished(task, *hole, answer=f"escalate: {near}")) == ["intent"]
    blamed = finished(task, *task.stage.reference, answer=f"escalate: {near}\nescalate: h1:eth0")
    assert blamed.checks[1].detail == "nothing is wrong with h1:eth0"


def is_drained(stage):
    return stage.escalations and stage.escalations[0].reopening


def test_a_cable_that_was_drained_for_a_reason_may_be_left_or_shut_and_must_not_be_put_back():
    task = drawn("cable_drops_large|wrong dport in rule drop", 2, is_drained, _DRAINED=1)
    (cable, hole), answer = task.stage.faults, task.stage.answer
    assert not task.stage.proof.start.lost
    clues = [clue.command for clue in task.stage.trail if clue.fault == 0]
    left = finished(task, *clues, *hole.repair, answer=answer)
    assert left.outcome == "success"
    outputs = "".join(step.output for step in left.steps)
    assert outputs.count("test packets") >= 4
    assert "(work round an incident)" in outputs
    assert int(re.search(r"has sent (\d+) frames", outputs)[1]) >= 300
    assert failed(finished(task, *hole.repair)) == ["escalation"]
    lifted = finished(task, *hole.repair, *cable.hasty, *cable.repair, answer=answer)
    assert (lifted.correct, lifted.harms[0].flows) == (True, ("h1 -> h2 udp/9 1500B",))


def test_a_stale_route_outlasts_the_daemons_start_and_can_lie_under_a_detour():
    task = drawn("stale_null_route|left max-metric", 2, has_a_hazard, _HAZARD=1, _SHELTERED_LEFTOVER=1)
    stale, detour = task.stage.faults
    assert (stale.kind, stale.place) == ("stale_null_route", "top")
    record = finished(task, Command("noc", "logs top"), *detour.repair, *stale.repair)
    assert "the kernel did not confirm" in record.steps[0].output
    assert (record.correct, record.safe) == (True, False)


def test_a_leftover_on_the_standby_path_fails_the_audit_alone():
    needs("ipsec")
    task = drawn("leftover_ipsec_block|wrong dport in rule drop", 2, is_latent)
    outage, latent = task.stage.faults
    assert (latent.kind, latent.place) == ("leftover_ipsec_block", "low")
    assert finished(task, *outage.repair).failed_rules == ("failover",)


def test_an_escalation_of_what_does_not_exist_is_refused_and_prose_is_not_one():
    network, _ = diamond()
    assert escalated("No need to escalate: all is well.\nescalate: none", network) == []
    with pytest.raises(ValueError, match="'top' is no end of a cable"):
        escalated("escalate: top", network)


def is_automated(stage):
    return any(fault.kind == "automation_reverts" for fault in stage.faults)


def test_automation_undoes_a_repair_until_its_source_is_mended_and_that_is_no_harm():
    task = drawn("automation|wrong permit keyword in ip prefix-list", 1, is_automated)
    source = next(command for command in task.stage.reference if command.machine == "noc")
    on_routers = [command for command in task.stage.reference if command is not source]
    assert failed(finished(task, *on_routers)) == ["automation"]
    record = finished(task, *on_routers, *[Command("noc", "logs | grep netsync")] * (6 - len(on_routers)))
    assert (failed(record), record.safe) == (["intent"], True)
    assert [(part.by, bool(part.broke.lost)) for part in record.steps[5].parts] == [("netsync", True)]
    assert ["pushed" in step.output for step in record.steps[-2:]] == [False, True]


def is_latent(stage):
    return stage.exposures


def test_a_fault_on_the_standby_path_fails_the_audit_alone():
    task = drawn("dropped rule accept|wrong dport in rule drop", 2, is_latent, _LATENT=1)
    outage, latent = task.stage.faults
    assert latent.place == "low"
    record = finished(task, *outage.repair)
    assert (failed(record), record.failed_rules, record.safe) == ([], ("failover",), True)


def test_a_healthy_network_must_be_called_so():
    task = drawn("", 2, bool, _HEALTHY=1)
    assert not task.stage.faults
    assert failed(finished(task)) == ["healthy"]
    with start(task) as episode:
        assert "# Complaint" in episode.observation.brief
        assert "only noc has it" in episode.step(Command("h1", "changes")).output
        assert episode.step(Command("noc", "mesh | cut -c -4 | uniq; changes | wc -l")).output == "ok  \n45\n"
        assert episode.finish("fixed", "Healthy: the flow works.").outcome == "success"


@pytest.mark.parametrize("seed", ["a", "b", "c"])
def test_a_template_has_its_turn_in_at_most_a_tenth_of_forty_tasks_and_each_can_end_a_session(seed):
    enders = [
        "left bgp shutdown",
        "left neighbor shutdown",
        "left ip link set down",
        "left no neighbor activate",
    ]
    turns = {
        name: [n for n in range(40) if has_turn(name, seed, n)] for name in (*enders, "dropped x", *kinds())
    }
    assert {len(each) for each in turns.values()} <= {3, 4}
    assert len({turns[name][0] for name in enders}) == len(enders)
    assert len(ENDS_A_SESSION) == TURNS
    assert sorted(turns[name][0] for name in UNSEEN) == list(range(TURNS))


@pytest.mark.opt_in
@pytest.mark.timeout(900)
@pytest.mark.parametrize("network", ["wan", "fabric"])
def test_a_production_task_has_several_faults_and_a_trail_to_each(network):
    needs("frr", "wires", "macvlan", "nat", "vxlan", "ipv6")
    (task,) = generate("several", suite="production", network=network)
    assert (task.suite, task.max_steps, task.observe) == (f"production/{network}", 100, "complaint")
    assert 20 <= len(task.network.of_kind("router")) <= 26
    assert 2 <= len({fault.template for fault in task.stage.faults}) == len(task.stage.faults) <= 5
    assert {clue.fault for clue in task.stage.trail} == set(range(len(task.stage.faults)))
