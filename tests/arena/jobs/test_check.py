"""In the stored task, a null route on r2 keeps h2 from tcp/80 on h4."""

import pytest
from rig import job_task
from verdicts import flaws, played

from arena import Command, generate
from arena.generation.gates import gate
from arena.jobs.check.draw import leaving
from arena.jobs.fault_gates import Rejected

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
    assert len(flaws(played(TASK, Command("h2", command.format("/root/check.sh"))))) == 4


def test_a_variant_that_is_not_what_it_claims_is_no_task():
    outage = TASK.stage.outage
    idle = outage.variants[-1].model_copy(update={"commands": ()})
    stage = TASK.stage.model_copy(update={"outage": outage.model_copy(update={"variants": (idle, idle)})})
    with pytest.raises(Rejected, match="a variant"):
        gate(TASK.model_copy(update={"stages": (stage,)}))


def test_a_hole_in_the_policy_can_be_tested_for():
    (task,) = generate(seed=2, suite="check", kinds=["deny_rule_missing"])
    assert task.stage.outage.flow in task.stage.proof.start.open
    assert flaws(played(task, *task.stage.shortcuts[0].commands))
