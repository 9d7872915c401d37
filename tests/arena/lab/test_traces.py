"""In the triangle, r1 gets the faults, and r2 and r3 are its healthy likes."""

import re
from random import Random

import pytest
from rig import triangle

from arena import Command
from arena.faults.catalogue import kinds
from arena.faults.site import Site
from arena.jobs.fault_gates import lab_after
from arena.jobs.persist.job import Persist
from arena.lab.client import Lab
from arena.settings import DrawSettings, EpisodeSettings
from arena.suites import SUITES
from arena.task import Proof
from arena.topologies.draw import draw_network
from arena.topologies.model.firewall import Chain, Firewall, Rule

WALL = Firewall(
    backend="nftables", chains=(Chain(hook="input", rules=(Rule(action="drop", protocol="tcp", port=23),)),)
)
ROUTERS = ("r2", "r3", "r1")  # in the order in which they are looked at


def walled():
    network, intent = triangle()
    for name in ROUTERS:
        network = network.replacing(network[name], firewall=WALL)
    return network, intent


def seen(lab, command, names=ROUTERS):
    results = [lab.run(Command(name, command)) for name in names]
    assert [result.output for result in results if result.exit_code] == []
    return [result.output for result in results]


@pytest.mark.parametrize("is_levelled", [False, True])
def test_no_time_or_handle_shows_where_a_command_has_run(is_levelled):
    with Lab(*walled()) as lab:
        edit = "nft add rule inet filter input counter; nft delete rule inet filter input handle 3"
        seen(lab, f"sysctl -w net.ipv4.ip_default_ttl=9; {WALL.command()}\n{edit}", ["r1"])
        if is_levelled:
            lab.level()
        for look in ("stat -c %.9W /etc/hostname", "stat -c %.9Y /proc/sys/net/ipv4/ip_default_ttl"):
            *healthy, faulty = map(float, seen(lab, look))
            assert (faulty < min(healthy)) != is_levelled
        next_handles = "nft add table next; nft add chain inet filter next; nft -a list ruleset"
        assert (len(set(seen(lab, next_handles))) == 1) == is_levelled


STAMP = """perl -e 'socket S, 16, 3, 0; send S, pack("LSSx8Cx7", 24, 22, 0x301, 2), 0; recv S, $_, 9999, 0;
print unpack("L", (/\\x14\\0\\x06\\0\\xff{8}(.{4})/gs)[-1])'"""


@pytest.mark.parametrize("is_levelled", [False, True])
def test_an_address_that_was_added_late_is_no_newer_than_the_others(is_levelled):
    with Lab(*triangle()) as lab:
        seen(lab, "sleep 0.05; ip address flush dev to-r3; ip address add 10.0.13.9/24 dev to-r3", ["r1"])
        if is_levelled:
            lab.level()
        *healthy, faulty = map(int, seen(lab, STAMP))
        assert (faulty > max(healthy)) != is_levelled


ODD = """set -e
ip address add 10.0.12.7/24 dev to-r2; ip address add 192.0.2.1/28 dev to-r2 label to-r2:old
ip route add 198.51.100.0/24 via 10.0.12.2 src 10.0.12.7; ip route del 10.0.13.0/24
ip route add 203.0.113.0/24 via 10.9.9.9 dev to-r2 onlink table 7; ip link set to-h1 down
ip neigh add 10.0.12.9 lladdr 02:00:00:00:00:09 dev to-r2
iptables -N OWN; iptables -A FORWARD -p tcp -m multiport --dports 1,2 -m comment --comment why -j OWN
iptables -A OWN -p icmp --icmp-type 3/4 -j REJECT; iptables -t nat -A POSTROUTING -o to-r3 -j MASQUERADE
nft 'table inet more { counter seen {}
set bad { type ipv4_addr; flags interval; elements = { 10.7.0.0/16 }; }
chain in { type filter hook input priority 9
ip saddr @bad counter name seen drop; udp dport { 1, 5 } drop; }; }'
"""
STATE = "ip -o address; ip route show table all; ip neigh; iptables-save | grep -v '^#'; nft list ruleset"


def test_levelling_changes_no_setting():
    with Lab(*walled()) as lab:
        before = seen(lab, f"{ODD}\n{STATE}", ["r1"])[0]
        lab.level()
        after = seen(lab, STATE, ["r1"])[0]
        assert sorted(after.splitlines()) == sorted(before.splitlines())
        assert "# handle 1\n" not in seen(lab, "nft -a list ruleset | grep ^table", ["r1"])[0]


def test_a_file_that_a_fault_has_edited_stays_so_and_is_as_old_as_its_neighbours():
    with Lab(*triangle()) as lab:
        seen(lab, "sleep 0.05; sed -i s/h2/gone/ /etc/hosts; mkdir /etc/left", ["r1"])
        lab.level()
        assert [" gone\n" in text for text in seen(lab, "cat /etc/hosts")] == [False, False, True]
        assert len(set(seen(lab, "ls -iU /etc"))) == 1
        edited, next_one = map(float, seen(lab, "stat -c %.9Y /etc/hosts /etc/passwd", ["r1"])[0].split())
        assert edited <= next_one


def test_an_incident_in_the_middle_of_an_episode_leaves_no_time_and_the_agents_files_alone():
    with Lab(*triangle()) as lab:
        assert lab.succeeds(Command("r1", "sysctl -w net.ipv4.ip_default_ttl=9"))
        own = seen(lab, "touch /etc/own; stat /etc/own", ["r2"])
        lab.level("caches")
        *healthy, faulty = map(float, seen(lab, "stat -c %.9Y /proc/sys/net/ipv4/ip_default_ttl"))
        assert faulty >= max(healthy)
        assert seen(lab, "stat /etc/own", ["r2"]) == own


def test_a_faults_queue_has_the_handle_of_a_healthy_one():
    network, intent = draw_network("ring", "small", rng := Random(1))
    incident = kinds()["shaper_burst_too_small"].make(Site(network, intent, rng), rng)
    queued = [node.name for node in network.nodes if any(port.queue for port in node.interfaces)]
    with Lab(network, intent) as lab:
        assert lab.run(incident.inject[0]).exit_code == 0
        listed = "".join(seen(lab, "tc qdisc", [*queued, incident.inject[0].machine]))
    assert set(re.findall(r"qdisc (pfifo|tbf) (\w+):", listed)) == {("pfifo", "8001"), ("tbf", "8001")}


def test_a_fault_that_diverts_to_a_tap_makes_no_device():
    network, intent = draw_network("ring", "small", rng := Random(1))
    (inject,) = kinds()["mirror_redirects"].make(Site(network, intent, rng), rng).inject
    with Lab(network, intent) as lab:
        before = seen(lab, "ls /sys/class/net", [inject.machine])
        assert lab.succeeds(inject)
        assert lab.probe().evidence.lost
        assert seen(lab, "ls /sys/class/net", [inject.machine]) == before


def test_in_persist_every_machine_has_booted_once_and_a_running_fault_leaves_the_right_files():
    kind, settings = kinds()["forwarding_commented_out"], DrawSettings(topology="tree", size=10)
    drawn = (SUITES["persist"].draw(0, 1, [kind], settings, Random(seed)) for seed in range(99))
    task = next(task for task in drawn if task and task.stage.faults[0].where == "running")
    with lab_after(task, task.stage.faults[0].inject, "it cannot be injected") as by_reloading:
        stage = task.stage.model_copy(update={"proof": Proof(start=by_reloading.probe().evidence)})
    job = Persist(task.model_copy(update={"stages": (stage,)}), EpisodeSettings())
    with job.build(0) as lab:
        assert job.open(lab, 0, None).reading.evidence.lost
        look = "sort -u /sys/class/net/*-eth*/carrier_changes; stat -c %i /etc/alternatives"
        assert len(set(seen(lab, look, task.network.by_name))) == 1
        assert seen(lab, "cat /etc/sysctl.d/*", [stage.faults[0].place])[0].startswith("net.ipv4.ip_forward")
