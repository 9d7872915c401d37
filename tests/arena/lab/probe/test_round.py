"""What the probe finds, and what it leaves behind."""

from random import Random

import pytest
from rig import H1, H2, H3, office, promise

from arena.evidence import Evidence
from arena.lab import features
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.draw import draw_network
from arena.topologies.model.intent import Intent

BLOCKED = {"h2 -> h3 tcp/22 84B", "h2 -> h3 udp/161 84B", "h2 -> h3 icmp 1000B"}


@pytest.fixture
def lab():
    with Lab(*office()) as lab:
        assert lab.probe().evidence == Evidence()
        yield lab


def run(lab, machine, command):
    result = lab.run(Command(machine, command))
    assert result.exit_code == 0, result.output
    return result.output


def after(lab, machine, command):
    run(lab, machine, command)
    return lab.probe().evidence


def test_a_drawn_network_meets_its_intent_round_after_round():
    with Lab(*draw_network("ring", "small", Random(1))) as lab:
        assert [lab.probe().evidence for _ in range(3)] == [Evidence()] * 3


def test_a_blocked_flow_that_arrives_is_open_even_without_a_reply(lab):
    run(lab, "h3", f"iptables -A OUTPUT -d {H2} -j DROP")
    assert set(after(lab, "r0", "iptables -F").open) == BLOCKED


@pytest.mark.parametrize("target", ["DROP", "REJECT"])
def test_the_destinations_own_firewall_blocks_a_flow(lab, target):
    run(lab, "r0", "iptables -F")
    matches = "'tcp --dport 22' 'udp --dport 161' 'icmp -m length --length 1000'"
    assert after(lab, "h3", f"for m in {matches}; do iptables -A INPUT -p $m -j {target}; done") == Evidence()


@pytest.mark.parametrize(
    ("machine", "command", "lost"),
    [
        ("r0", "ip link set r0-eth2 mtu 1499", "icmp 1500B"),
        ("h3", f"iptables -A OUTPUT -d {H1} -p udp -j DROP", "udp/53 84B"),
        ("h3", f"iptables -A OUTPUT -d {H1} -p tcp -j DROP", "tcp/80 84B"),
        ("r0", f"iptables -A FORWARD -s {H1} -d {H3} -p tcp --tcp-flags PSH PSH -j DROP", "tcp/80 84B"),
    ],
)
def test_a_flow_needs_its_whole_packet_and_the_answer(lab, machine, command, lost):
    assert after(lab, machine, command) == Evidence(lost=(f"h1 -> h3 {lost}",))


def test_closing_every_socket_does_not_disturb_the_probe(lab):
    for machine in ("h1", "h3", "r0"):
        lab.run(Command(machine, "ss -K -a; ss -K -a -tuw0; sleep 0.05"))
    assert lab.probe().evidence == Evidence()
    assert run(lab, "h1", "curl -sS h3") == "ok\n"


def test_an_agents_own_tools_reach_the_services(lab):
    assert run(lab, "h1", f"curl -sS http://{H3}/") == "ok\n"
    assert "200 OK" in run(lab, "h1", "nc h4 80 </dev/null")
    assert run(lab, "h1", "echo hello | nc -u -w1 h3 53") == "hello\n"
    assert lab.run(Command("h1", "nc -z h3 81")).exit_code == 1
    assert lab.probe().evidence == Evidence()


def test_a_crowd_of_callers_does_not_disturb_the_probe(lab):
    calls = f"for n in $(seq 200); do exec {{f}}<>/dev/tcp/{H3}/80; echo >/dev/udp/{H3}/53; done"
    assert after(lab, "h1", calls) == Evidence()


def test_caches_are_empty_after_a_round_and_permanent_entries_stay(lab):
    pinned = "192.168.1.9 dev r0-eth1 lladdr 02:00:00:00:09:09"
    run(lab, "r0", f"ip neigh add {pinned}; iptables -A FORWARD -m conntrack --ctstate INVALID -j DROP")
    run(lab, "r0", "ip link set r0-eth2 mtu 1400")
    run(lab, "s1", "bridge fdb add 02:00:00:00:09:09 dev s1-eth1 master static")
    assert "mtu 1400" in run(lab, "h1", f"curl -s h3; ping -c1 -Mdo -s1450 h3; ip route get {H3}")
    lab.probe()
    assert run(lab, "r0", "ip neigh").strip() == f"{pinned} PERMANENT"
    assert run(lab, "r0", "cat /proc/sys/net/netfilter/nf_conntrack_count") == "0\n"
    assert run(lab, "s1", "bridge fdb | grep -v permanent").split()[::5] == ["02:00:00:00:09:09", "static"]
    assert "mtu" not in run(lab, "h1", f"ip route get {H3}")


def test_nothing_of_a_round_is_sent_again_later(lab):
    assert after(lab, "h1", "iptables -A INPUT -p tcp -j DROP").lost  # the servers are left half open
    assert run(lab, "h3", "sleep 1.3; ip neigh") == ""


def test_a_half_open_connection_does_not_cost_another_flow_that_seems_to_come_from_the_same_address():
    """As behind a pair of firewalls that share a public address."""
    with Lab(office()[0], Intent(promises=(promise("h1 h2", "h3", "tcp", 80),))) as lab:
        run(lab, "h2", "iptables -A INPUT -m conntrack --ctstate INVALID -j DROP")
        found = after(lab, "h1", f"iptables -t nat -A POSTROUTING -j SNAT --to-source {H2}")
        assert found == Evidence(lost=("h1 -> h3 tcp/80 84B",))


def test_a_repair_shows_at_once_though_an_arp_request_is_pending(lab):
    assert after(lab, "r0", "ip address flush dev r0-eth1").lost
    run(lab, "h1", f"echo >/dev/udp/{H3}/53")
    assert after(lab, "r0", "ip address add 192.168.1.1/24 dev r0-eth1") == Evidence()


def test_a_connection_that_the_agent_left_does_not_open_a_stateful_firewall(lab):
    run(lab, "r0", "iptables -I FORWARD -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT")
    assert after(lab, "h3", f"ping -c1 -s972 {H2} && echo >/dev/udp/{H2}/161") == Evidence()


@pytest.mark.parametrize(("rate", "slow"), [("1mbit", False), ("8bit", True)])
def test_a_slow_shaper_loses_flows_and_a_fast_one_does_not(lab, rate, slow):
    if "tbf" in features.missing():
        pytest.skip("this kernel has no tbf")
    found = after(lab, "r0", f"tc qdisc add dev r0-eth2 root tbf rate {rate} burst 1600 limit 9000")
    assert bool(found.failing) == slow
    assert ("h2 -> h4 udp/53 84B" in found.lost) == slow
    assert "h1 -> h2 icmp 84B" not in found.lost


ODDITIES = {
    "no address on lo": ("h3", "ip address flush dev lo", False),
    "lo renamed": ("h3", "ip link set lo down && ip link set lo name $'\\xff'", False),
    "moved": ("h1", "ip link set h1-eth0 netns 1", False),
    "many devices": (
        "r0",
        "for n in $(seq 40); do echo link add v$n up type veth; done | ip -batch -",
        False,
    ),
    "many names": (
        "r0",
        "printf 'link property add dev r0-eth1 altname %0120d\\n' {1..400} | ip -batch -",
        False,
    ),
    "dormant": ("r0", "ip link add v mode dormant up type veth peer w && ip link set w up", False),
    "no ports": ("h1", "sysctl net.ipv4.ip_local_port_range='1024 1024'", False),
    "deleted": ("r0", "ip link del r0-eth1", True),
    "no bridge": ("s2", "ip link del br0", True),
    "no lookups": ("h3", "ip rule del pref 0; ip rule add pref 0 prohibit", True),
    "no local routes": ("h3", "ip route flush table local", True),
    "drop all": ("h3", "iptables -P OUTPUT DROP; iptables -P INPUT DROP", True),
    "no arp": ("r0", "ip link set r0-eth1 arp off", True),
    "tiny mtu": ("h3", "ip link set h3-eth0 mtu 68", True),
    "routing loop": ("r0", f"ip route add {H3} via {H1}", True),
}


@pytest.mark.parametrize("case", ODDITIES)
def test_an_odd_state_is_measured_and_never_fails_the_lab(lab, case):
    machine, command, breaks = ODDITIES[case]
    found = after(lab, machine, command)
    assert bool(found.failing) == breaks
    assert after(lab, machine, "true") == found


def test_a_filter_on_ports_that_also_meets_the_checksums_of_pings_loses_the_same_flows_in_every_round(lab):
    starve = (
        "tc qdisc add dev h3-eth0 root handle 1: htb",
        "tc class add dev h3-eth0 parent 1: classid 1:10 htb rate 1mbit",
        "tc qdisc add dev h3-eth0 parent 1:10 pfifo limit 0",
        "tc filter add dev h3-eth0 parent 1: protocol ip u32 match ip dport 1 1 flowid 1:10",  # every odd one
    )
    first = after(lab, "h3", " && ".join(starve))
    assert any("icmp" in flow for flow in first.lost)
    assert [lab.probe(fully=True).evidence for _ in range(5)] == [first] * 5


def test_a_new_cable_is_waited_for_while_the_kernel_is_behind_with_carriers(lab):
    """Its worker takes at most 200 devices, and then rests for a second. Until its turn, a veth is mute."""
    detour = """{
        seq -f 'link add idle%g type veth' 150
        echo link add br1 up type bridge
        echo link set s1-eth1 master br1
        echo link add near index 900 master br0 type veth peer far index 901
        echo link set if901 master br1 # by index, since a look-up by name would bring it up to date
        echo link set group default up
    } | ip -batch -"""
    assert after(lab, "s1", detour) == Evidence()
