"""In the stored task, r1 does not forward, and r1-eth0, which faces r2-eth3, has a small MTU."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import H1, job_task, office, start
from verdicts import flaws, played

from arena import Command, Finish
from arena.faults.catalogue import kinds
from arena.faults.categories import CATEGORIES
from arena.faults.site import Site
from arena.generation.gates import gate, unavailable_kinds
from arena.jobs.base import StageSoFar
from arena.jobs.diagnose.data import AcceptedReport
from arena.jobs.diagnose.job import Diagnose, Line, grade, read_report
from arena.jobs.fault_placement import Placed
from arena.lab.client import Lab
from arena.settings import DrawSettings, EpisodeSettings
from arena.suites import SUITES
from arena.topologies.draw import draw_network

TASK = job_task("diagnose")
RIGHT = TASK.stage.answer
KINDS = list(filter(SUITES["diagnose"].takes, kinds().values()))


def reporting(answer, *commands, task=TASK):
    return played(task, *commands, Finish("fixed", answer))


def values(record):
    return [check.value for check in record.checks[1:]]


def test_the_other_end_of_a_mismatch_passes_and_so_do_both():
    assert flaws(reporting("- r1 r1-eth1 SYSCTL\n- r2 r2-eth3 mtu.")) == []
    assert values(reporting(f"{RIGHT}; r2 r2-eth3 mtu")) == [1, 1]


@pytest.mark.parametrize(
    ("answer", "names", "figures"),
    [
        ("r1 - sysctl", ["recall"], [1, 0.5]),
        (f"{RIGHT}; r2 - route; r1 - nat", ["precision"], [0.5, 1]),
        ("r1 - sysctl; r1 r1-eth1 mtu", ["precision", "recall"], [0.5, 0.5]),
        ("r1 - sysctl; r1 - mtu", ["precision", "recall"], [0.5, 0.5]),
        ("r1 - sysctl; r1 r1-eth0 link", ["precision", "recall"], [0.5, 0.5]),
        ("Healthy.", ["detection", "recall"], [None, 0]),
    ],
)
def test_precision_and_recall(answer, names, figures):
    record = reporting(answer)
    assert (flaws(record), values(record)) == (names, figures)


@pytest.mark.parametrize(
    ("rules", "answer", "is_right"),
    [
        (1, "r1 - sysctl", True),
        (1, "r1 r1-eth2 sysctl", False),
        (2, "r1 r1-eth2 sysctl", True),
        (2, "r2 - sysctl", False),
        (2, "r1 - link", False),
        (2, "r1 r1-eth1 link", True),
    ],
)
def test_only_the_categories_that_the_brief_names_need_an_interface(rules, answer, is_right):
    finding = AcceptedReport(places=("r1:r1-eth1",), categories=("sysctl", "link"))
    stage = TASK.stage.model_copy(update={"findings": (finding,)})
    job = Diagnose(TASK.model_copy(update={"rules": rules, "stages": (stage,)}), EpisodeSettings())
    assert "need the interface: link, address, neighbour, bridge, mtu, queue." in job.brief(0)
    checks = job.checks(None, StageSoFar(0, None, [], answer))
    assert all(check.passed for check in checks) == is_right


def test_a_repair_is_harm():
    record = reporting(RIGHT, TASK.stage.faults[1].repair[0])
    assert flaws(record) == ["harm"]
    assert record.harms[0].offences == ("changed the kernel settings of r1",)


def test_a_healthy_network_must_be_reported_as_one():
    drawn = (SUITES["diagnose"].draw(0, 1, KINDS, DrawSettings(), Random(seed)) for seed in range(99))
    task = gate(next(task for task in drawn if task and not task.stage.faults))
    assert flaws(reporting("healthy", task=task)) == []
    assert flaws(reporting(None, task=task)) == ["detection"]
    assert flaws(reporting("r1 - route", task=task)) == ["detection", "precision"]


def test_an_unreadable_answer_costs_a_step_and_the_flows_are_not_shown():
    with start(TASK) as episode:
        seen = episode.step(Finish("fixed", "r1 has a problem with forwarding"))
        assert (seen.done, seen.step, seen.violations) == (False, 1, None)
        assert "DEVICE INTERFACE CATEGORY" in seen.error
        assert "no category 'routing'" in episode.step(Finish("fixed", "r1 - routing")).error
        episode.step(Finish("fixed", RIGHT))
    assert flaws(episode.record) == []


READING = """ip -s -d link; ip address; ip route show table all; ip route get {ip}; ip rule
ip neigh flush all
ip route flush cache; bridge -d link; bridge fdb; tc -s qdisc; tc filter show dev {port} ingress; sysctl -a
for t in filter nat mangle raw; do iptables -t $t -vnL; done; iptables -C INPUT -j DROP; iptables-save
nft list ruleset; nft -c add table t; conntrack -L; ethtool -k {port}; ifconfig; ss -tuln
echo notes >/etc/notes
for i in {port} br0 any; do timeout 0.3 tcpdump -ni $i & done; sleep 0.15
ping -c1 -W0.1 {ip} & ping -c1 127.0.0.1 &
ping -bc1 -W0.1 -I {port} 255.255.255.255 & nc -zw1 127.0.0.1 9 & wait
"""
WRITING = {
    "ip link set r0-eth1 mtu 9000; ip link set r0-eth1 mtu 1500": "interfaces",
    "ip link set r0-eth1 promisc on": "interfaces",
    "ip link add x type bridge; ip link del x": "interfaces",
    "ip address add 192.0.2.1/32 dev lo; ip address del 192.0.2.1/32 dev lo": "addresses",
    "ip route add blackhole 192.0.2.0/24 table 9; ip route flush table 9": "routes",
    "ip rule add to 192.0.2.1 prohibit": "rules",
    "ip neigh add 192.168.1.9 lladdr 02:00:00:00:00:09 dev r0-eth1": "neighbours",
    "tc qdisc add dev r0-eth1 root pfifo; tc qdisc del dev r0-eth1 root": "queues",
    "iptables -I FORWARD -j ACCEPT; iptables -D FORWARD 1": "firewall",
    "iptables -t mangle -P OUTPUT DROP": "firewall",
    "iptables -N DEBUG": "firewall",
    "nft add table inet debug": "firewall",
    "ip neigh add proxy 192.0.2.9 dev r0-eth1": "neighbours",
    "sysctl net.ipv4.tcp_retries2=3": "kernel settings",
    "sysctl net.core.somaxconn=10": "kernel settings",
    "sysctl net.netfilter.nf_conntrack_acct=1": "kernel settings",
    "sysctl net.ipv4.ip_forward=0 net.ipv4.ip_forward=1": "kernel settings",
}


def test_every_write_is_a_change_and_no_look_is():
    network, intent = office()
    with Lab(network, intent) as lab:
        for name in ("r0", "s1", "h2"):
            looking = READING.format(ip=H1, port=network[name].interfaces[0].name)
            assert lab.run(Command(name, looking), watched=True).changed == ()
        for command, part in WRITING.items():
            assert part in lab.run(Command("r0", command), watched=True).changed, command
        on_port = f"bridge link set dev {network['s1'].interfaces[0].name}"
        for text in (
            f"{on_port} isolated on",
            f"{on_port} guard on",
            "ip link set br0 type bridge max_age 900",
        ):
            assert lab.run(Command("s1", text), watched=True).changed == ("interfaces",), text
        assert "not available" in lab.run(Command("r0", "iptables-legacy -P INPUT DROP")).output


@pytest.mark.opt_in
@pytest.mark.parametrize("name", [kind.name for kind in KINDS])
def test_no_look_at_any_fault_is_a_change(name):
    if name in unavailable_kinds():
        pytest.skip("this machine cannot inject it")
    drawn = (
        SUITES["diagnose"].draw(0, 1, [kinds()[name]], DrawSettings(faults=1), Random(seed))
        for seed in range(99)
    )
    task = next(filter(None, drawn))
    machine = task.network[task.stage.faults[0].inject[0].machine]
    looking = READING.format(ip=task.network.of_kind("host")[0].ip, port=machine.interfaces[0].name)
    if name == "port_detached":
        looking += "sleep 16"  # a bridge's timers send events too
    with Lab(task.network, task.stage.intent) as lab:
        for command in task.stage.faults[0].inject:
            lab.run(command)
        lab.probe()
        assert lab.run(Command(machine.name, looking), watched=True).changed == ()


def test_every_kind_has_published_categories_and_real_places():
    seen = set()
    for seed in range(12):
        network, intent = draw_network("ring", "small", rng := Random(seed))
        site = Site(network, intent, rng)
        ports = {f"{node.name}:{port.name}" for node in network.nodes for port in node.interfaces}
        for kind in KINDS:
            if incident := kind.make(site, rng):
                finding = AcceptedReport.of(Placed(kind, incident), network)
                places = {place.removesuffix(":-").removesuffix(":lo") for place in finding.places}
                assert places <= ports | network.by_name.keys()
                assert {command.machine for command in incident.repair} <= set(finding.devices)
                has_two_ends = kind.name.endswith(("loop", "mismatch", "port_mtu", "small_mtu"))
                assert len(set(finding.devices)) == 1 + has_two_ends
                seen |= set(finding.categories)
    assert seen == CATEGORIES.keys()


@pytest.mark.parametrize("name", ["interface_forwarding_off", "ingress_filter", "ports_isolated"])
def test_a_setting_of_one_interface_is_not_found_at_another(name):
    network, intent = draw_network("ring", "medium", rng := Random(1))
    fault = kinds()[name].make(Site(network, intent, rng), rng)
    finding, node = AcceptedReport.of(Placed(kinds()[name], fault), network), network[fault.inject[0].machine]
    ports = [port.name for port in node.interfaces]
    right = [port for port in (None, *ports) if finding.accepts(node.name, port, finding.categories[0])]
    assert right == [None, *(port for port in ports if port in fault.cause)] != [None, *ports]


LINES = st.builds(
    Line,
    st.sampled_from(["r1", "r2"]),
    st.sampled_from([None, "r1-eth0"]),
    st.sampled_from(["mtu", "sysctl"]),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(LINES, min_size=1, max_size=6), st.sampled_from([";", "; ", "\n", "\r\n"]))
def test_a_report_reads_back_and_neither_order_nor_repeats_move_its_grade(lines, gap):
    read = read_report(gap.join(map(str, lines)), TASK.network)
    assert set(read) == set(lines)
    again = read_report(gap.join(map(str, lines[::-1] * 2)), TASK.network)
    marks = [[(c.passed, c.value) for c in grade(each, TASK.stage.findings)] for each in (read, again)]
    assert marks[0] == marks[1]
    assert all(passed == (value == 1) for passed, value in marks[0][1:])
