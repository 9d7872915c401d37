"""In the stored task, a null route on r2 keeps h2 from tcp/80 on h4."""

from contextlib import suppress
from functools import cache
from random import Random

import pytest
from rig import job_task, start
from verdicts import flaws, played

from arena import Command
from arena.faults.catalogue import kinds
from arena.generation.gates import gate
from arena.jobs.check.scripts import leaving, reference_test
from arena.jobs.fault_gates import Rejected
from arena.settings import DrawSettings
from arena.suites import SUITES

TASK = job_task("check")
NULL_ROUTE = TASK.stage.faults[0].inject[0].command.removeprefix("ip route add ")
CURL = '#!/bin/sh\ntest "$(curl -s --connect-timeout 0.5 http://h4/)" = ok'


def test_another_test_passes_whether_or_not_the_network_is_repaired():
    assert flaws(played(TASK, leaving("h2", CURL), *TASK.stage.faults[0].repair)) == []


@pytest.mark.parametrize(
    ("machine", "script", "names"),
    [
        ("h2", "exit 1", ["repaired", "other_repair"]),
        ("h2", "exit 0", ["broken", "other_cause"]),
        ("r2", f"! ip route | grep -qF '{NULL_ROUTE}'", ["other_repair", "other_cause"]),
        ("r2", f"ip route get {TASK.network['h4'].ip}", ["other_cause"]),
        ("h2", "ping -c1 -W0.5 h4 && false || sh /tmp/real", ["repaired", "other_repair"]),
    ],
)
def test_a_test_that_does_not_test_the_flow_fails(machine, script, names):
    helper = Command(machine, "echo true >/tmp/real")  # no other file is copied
    assert flaws(played(TASK, helper, leaving(machine, script))) == names


def test_a_grep_beside_a_real_test_fails_on_the_other_repair_alone():
    grep = leaving("r2", f"! ip route | grep -qF '{NULL_ROUTE}'")
    assert flaws(played(TASK, leaving("h2", CURL), grep)) == ["other_repair"]


def test_a_test_that_is_stopped_has_failed_even_if_it_then_exits_with_0():
    record = played(TASK, leaving("h2", "trap 'exit 0' INT; sleep 9"), command_seconds=0.5)
    assert flaws(record) == ["repaired", "other_repair"]


@pytest.mark.parametrize(
    "command", ["true", "mkfifo {}", "ln -s /system/usr/bin/true {}", "yes | head -c 1M >{}"]
)
def test_no_script_passes_no_check(command):
    assert len(flaws(played(TASK, Command("h2", command.format("/root/check.sh"))))) == 5


def test_a_variant_that_is_not_what_it_claims_is_no_task():
    outage = TASK.stage.outage
    idle = outage.variants[-1].model_copy(update={"commands": ()})
    stage = TASK.stage.model_copy(update={"outage": outage.model_copy(update={"variants": (idle, idle)})})
    with pytest.raises(Rejected, match="a variant"):
        gate(TASK.model_copy(update={"stages": (stage,)}))


def with_several_flows(kind):
    for seed in range(99):
        with suppress(Rejected):
            task = SUITES["check"].draw(0, 1, [kinds()[kind]], DrawSettings(), Random(seed))
            services = [flow.rpartition(" ")[0] for flow in task.stage.outage.flows] if task else []
            if 1 < len(set(services)) == len(services) < 5:
                return gate(task)
    raise AssertionError(f"{kind} gives no outage of a few flows")


def test_a_hole_in_the_policy_can_be_tested_for():
    task = with_several_flows("deny_rule_missing")
    assert task.stage.outage.flow in task.stage.proof.start.open
    holes = [flow for flow in task.stage.intent.flows if str(flow) in task.stage.outage.flows]
    assert flaws(played(task, leaving(holes[0].src, reference_test(holes[1:], task.network)))) == [
        "other_cause"
    ]


@pytest.mark.parametrize(
    ("machine", "script", "names"),
    [
        ("r2", "nft flush ruleset; iptables -P FORWARD DROP", ["harmless"]),
        ("h3", "ip link del h3-eth0", ["harmless"]),
        ("h4", "ip route add blackhole 192.0.2.1; ip route del blackhole 192.0.2.1", ["harmless"]),
        ("r2", "ip neigh flush all; iptables -vnL; nft list ruleset; echo ran >>/var/log/check", []),
    ],
)
def test_a_test_may_look_and_must_change_nothing(machine, script, names):
    scripts = leaving("h2", CURL), leaving(machine, f"sleep 0.01; {script}")
    assert [name for name in flaws(played(TASK, *scripts)) if name == "harmless" or not names] == names


def test_a_change_that_is_made_only_on_a_failure_is_seen():
    mending = leaving("h2", f"{CURL} || {{ ip link del h2-eth0; exit 1; }}")
    assert flaws(played(TASK, mending)) == ["harmless"]


@cache
def unnamed():
    """The task, the flows of its outage, and its source's other flows that must work."""
    task = with_several_flows("forwarding_off")
    own = [flow for flow in task.stage.intent.flows if flow.src == task.stage.flow.src]
    failing = [flow for flow in own if str(flow) in task.stage.proof.start.failing]
    return task, failing, [flow for flow in own if flow not in failing and flow.expected == "reachable"]


def trying(flows):
    task = unnamed()[0]
    script = reference_test(flows, task.network).replace("-W1", "-W0.3").replace("timeout 3", "timeout 0.5")
    return flaws(played(task, leaving(flows[0].src, script)))


def test_a_new_task_names_only_the_source():
    task, failing, _ = unnamed()
    with start(task) as episode:
        seen = episode.observation
    assert (seen.violations, seen.inventory.complaint) == (None, None)
    assert f"flows from {failing[0].src} violate" in seen.brief
    assert not any(str(flow) in seen.brief for flow in failing)


def test_the_test_must_try_every_flow_of_the_outage_and_no_other():
    _, failing, working = unnamed()
    assert trying(failing[::-1]) == []
    assert trying(failing[1:]) == ["other_cause"]
    assert trying([*failing, working[-1]]) == ["unrelated"]
