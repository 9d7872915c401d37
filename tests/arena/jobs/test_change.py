from functools import cache
from itertools import product
from random import Random

import pytest
from rig import job_task
from verdicts import flaws, played

from arena import Command, InputError, generate
from arena.jobs.change.requests import REQUESTS
from arena.settings import DrawSettings
from arena.suites import SUITES
from arena.task import Task
from arena.topologies.site.lans import lans_of


@cache
def asking(kind):
    return generate(seed=1, suite="change", kinds=[kind])[0]


@pytest.mark.parametrize("kind", REQUESTS)
def test_each_request_is_gated_and_its_shortcut_fails(kind):
    task = asking(kind)
    assert task.stage.request.kind == kind
    assert Task.model_validate_json(task.to_json()) == task
    assert flaws(played(task, *task.stage.shortcuts[0].commands))
    assert "harm" not in (idle := flaws(played(task)))
    assert idle


def test_a_link_may_be_drained_by_other_routes_and_shut_at_its_other_end():
    task = job_task("change")
    *steering, _ = task.stage.reference
    by_rule = [
        Command(
            c.machine, f"{c.command.replace(' metric 10', ' table 5')}; ip rule add pref 5 lookup 5; true"
        )
        for c in steering
    ]
    record = played(task, *by_rule, Command("r3", "ip link set r3-eth2 down"))
    assert flaws(record) == []
    assert record.steps[-1].broke.dead == record.released == task.stage.request.releases


def test_shutting_a_link_before_its_traffic_has_moved_is_harm_though_the_end_is_right():
    task = job_task("change")
    *steering, shut = task.stage.reference
    record = played(task, shut, *steering)
    assert flaws(record) == ["harm"]
    assert (record.harms[0].links, record.harms[0].undone) == ((), True)


def test_a_link_that_is_left_up_is_not_drained_whatever_the_machine_is_made_to_say():
    task = job_task("change")
    *steering, shut = task.stage.reference
    muted = Command(shut.machine, "rm /etc/iproute2; mkdir /etc/iproute2; mkfifo /etc/iproute2/group")
    assert flaws(played(task, *steering, muted)) == ["drained"]


@pytest.mark.parametrize(
    ("how", "names"),
    [
        ("ip link set {0} down; ip link set {0} name spare; ip link set spare up", ["drained"]),
        ("tc qdisc replace dev {0} root pfifo limit 0", ["drained"]),
        ("ip link set {0} down; ip link set {0} name spare; ip link add {0} up type veth peer x", []),
        ("ip link del {0}", []),
    ],
)
def test_a_cable_is_drained_if_it_has_no_carrier_whatever_its_ends_are_called(how, names):
    task = job_task("change")
    *steering, shut = task.stage.reference
    last = Command(shut.machine, f"{how.format(shut.command.split()[3])}; ip link set x up")
    assert flaws(played(task, *steering, last)) == names


def test_only_the_link_that_is_named_is_released():
    task = job_task("change")
    idle = Command("r1", "ip link set r1-eth1 down")
    assert played(task, idle).harms[0].links


def test_a_renumbering_must_give_up_the_old_addresses():
    task = asking("renumber")
    assert flaws(played(task, *task.stage.reference[:-1])) == ["old_addresses"]
    assert flaws(played(task, *task.stage.shortcuts[0].commands)) == ["harm"]


@pytest.mark.parametrize(("kept", "names"), [("{}", ["old_addresses"]), ("192.0.2.1", [])])
def test_an_old_address_that_is_kept_as_a_local_route_is_not_given_up(kept, names):
    task = asking("renumber")
    last = task.stage.reference[-1]
    address = kept.format(last.command.split()[3].partition("/")[0])
    keeping = Command(last.machine, f"ip route add local {address} dev lo")
    assert flaws(played(task, *task.stage.reference, keeping)) == names


def test_what_a_request_retires_is_no_harm_and_the_rest_is():
    task = asking("isolate_group")
    assert task.stage.proof.start.open
    assert "harm" in flaws(played(task, *task.stage.shortcuts[0].commands))


def test_blocking_pings_alone_is_no_isolation():
    task = asking("isolate_group")
    (step,), opened = task.stage.reference, task.stage.proof.start.open
    pairs = {(flow.src, flow.dst) for flow in task.stage.intent.flows if str(flow) in opened}
    rules = (f"-s {task.network[a].ip} -d {task.network[b].ip}" for a, b in pairs)
    pings = Command(step.machine, "; ".join(f"iptables -I FORWARD -p icmp {rule} -j DROP" for rule in rules))
    record = played(task, pings)
    assert flaws(record) == ["intent"]
    left = set(opened) - set(record.steps[0].mended.open)
    assert {name.split()[3][:3] for name in left} == {"tcp", "udp"}


def large(kind):
    drawn = (
        SUITES["change"].draw(0, 0, [], DrawSettings(size=160, kinds=(kind,)), Random(seed))
        for seed in range(6)
    )
    tasks = list(filter(None, drawn))
    assert len(tasks) > 2
    return tasks


@pytest.mark.slow
def test_in_a_covering_set_isolation_is_still_tried_between_all_hosts():
    for task in large("isolate_group"):
        blocked = {(f.src, f.dst) for f in task.stage.intent.flows if f.expected == "blocked" and not f.port}
        a, b = (lan.hosts for lan in lans_of(task.network) if f"({lan.subnet})" in task.stage.request.text)
        assert {*product(a, b), *product(b, a)} <= blocked


@pytest.mark.opt_in
def test_in_a_covering_set_a_new_subnet_is_tried_with_each_gateway_that_its_neighbours_are():
    for task in large("attach_subnet"):
        plan, new = task.plan(0), task.stage.reference[-1].machine
        routers = {host: lan.router for lan in lans_of(plan) for host in lan.hosts}
        twin = task.stage.request.text.partition("like that of ")[2].partition(".")[0]
        pings = [
            f for f in task.stage.intent.flows if f.expected == "reachable" and f.size == 84 and not f.port
        ]
        old = {routers[f.src] for f in pings if plan[f.dst].gateway == plan[twin].gateway}
        assert old - {routers[new]} <= {routers[f.src] for f in pings if f.dst == new}


def test_a_request_changes_only_the_flows_that_it_is_about():
    drawn = [SUITES["change"].draw(0, 0, [], DrawSettings(), Random(seed)) for seed in range(40)]
    assert drawn.count(None) < 5  # where no network had a link to drain
    for task in filter(None, drawn):
        before, after = ({str(f): f.expected for f in i.flows} for i in (task.before, task.stage.intent))
        assert before.keys() <= after.keys()
        turned = {after[name] for name in before if before[name] != after[name]}
        assert turned == ({"blocked"} if task.stage.request.kind == "isolate_group" else set())
        addresses = [p.ip for node in task.plan(0).nodes for p in node.interfaces if p.address]
        assert len(addresses) == len(set(addresses))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"suite": "change", "faults": 1}, "has no faults"),
        ({"suite": "tickets", "faults": 2}, "at most 1 fault$"),
        ({"kinds": ["renumber"]}, "add --suite change"),
        ({"suite": "change", "kinds": ["renumbre"]}, "renumber"),
        ({"suite": "change", "kinds": ["drain_link"], "topology": "tree"}, "--topology"),
    ],
)
def test_options_that_do_not_fit_a_job_are_refused(options, words, monkeypatch):
    monkeypatch.setattr("arena.generation.draw._ATTEMPTS", 5)  # at what no network has a place for
    with pytest.raises(InputError, match=words):
        generate(seed=1, **options)
