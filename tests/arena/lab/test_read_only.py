"""The probe's two shortcuts: no round follows a look, and kernels send no reply that would be thrown away.

A second lab, which is always probed in full, shows that nothing is missed.
"""

import time
from collections import Counter
from contextlib import suppress
from functools import partial
from random import Random

import pytest
from rig import DEAF, DEAF_FLOWS, H1, H2, H3, H4, office, promise

from arena.faults.catalogue import kinds
from arena.faults.site import Site
from arena.lab.client import Lab
from arena.lab.read_only import Effect, effect, may_make_a_twin
from arena.protocol import Command
from arena.topologies.draw import draw_network
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import End, Interface, Link, Network, Node
from arena.topologies.model.paths import SubnetFull
from arena.topologies.site.families import FAMILIES

LOOKS = [
    "ip route",
    "ip -br -4 a show dev {port}; ip -d link list",
    "ip route get {far} && ip rule || true",
    "ip neigh show 2>&1 | grep -v 'a b' | head -3",
    "iptables -t nat -nvL --line-numbers\niptables -S FORWARD",
    "iptables-save",
    "nft -a list ruleset",
    "sysctl -a 2>/dev/null | wc -l",
    "sysctl net.ipv4.ip_forward",
    "bridge fdb; tc -s qdisc show",
    'echo "ip link set {port} down" | cat /proc/net/arp -',
]
WRITES = [
    "ip link set {port} down",
    "ip link set {port} up",
    "ip route show; ip route add blackhole {far}",
    "ip route flush {far}",
    "iptables -L -F",
    "iptables -S && iptables -I FORWARD -d {far} -j DROP",
    "nft 'flush ruleset'",
    "sysctl -w net.ipv4.ip_forward=0",
    "sysctl net.ipv4.ip_forward=1",
    "ping -c1 -W0.02 {far}",
    "sysctl net.ipv4.icmp_echo_ignore_all=1",
    "ip address add {far}/32 dev {port}",
    "ip route add local {far} dev lo",
    "ip link set {port} address {mac}",
    "ip neigh replace {far} lladdr {mac} dev {port} nud permanent",
    "iptables -t nat -I PREROUTING -p icmp -j DNAT --to {far}",
    "iptables -t nat -I POSTROUTING -j SNAT --to {far}",
    "iptables -I FORWARD -m conntrack --ctstate RELATED,ESTABLISHED -j DROP",
]
UNKNOWN = [
    "ip link s {port} down",  # set, not show
    "ip l 'set' {port} mtu 1400",
    "echo link set {port} down | ip -b -",
    "echo 0 >/proc/sys/net/ipv4/ip_forward",
    'echo "$(ip link set {port} down)"',
    "echo `ip link set {port} down`",
    "cat <(ip link set {port} down)",
    "nft list ruleset ';' flush ruleset",
    "nft list 'ruleset\nflush ruleset'",
    "echo net.ipv4.ip_forward=0 | sysctl -p -",
    "ip address add {far}/32 dev lo valid_lft 1 preferred_lft 1",
    "ip address add {far}/32 dev lo 'valid'\"_lft\" 1",
    "iptables -I FORWARD -m quota --quota 3000 -j DROP",
    "nft -f - <<'END'\nflush ruleset\nEND\nsysctl -p\nEND",
    "LD_PRELOAD=/tmp/x ip route",
    "iptables-save -f /etc/ld.so.preload",
    "ip route &\nip link set {port} down",
]


@pytest.mark.parametrize(
    ("commands", "expected"), [(LOOKS, Effect.NONE), (WRITES, Effect.AT_ONCE), (UNKNOWN, Effect.UNKNOWN)]
)
def test_what_is_proved_of_a_command(commands, expected):
    found = {
        text: effect(text.format(port="eth0", far="10.0.0.1", mac="02:00:00:00:00:01"), {"eth0"})
        for text in commands
    }
    assert found == dict.fromkeys(commands, expected)


def some_steps(network, intent, rng):
    """Faults and their repairs, looks, writes, and commands spliced from the words of all these."""
    static = [kind for kind in kinds().values() if kind.suite == "static" and "netem" not in kind.needs]
    site, repairs = Site(network, intent, rng), []
    while True:
        node, dice = rng.choice(network.nodes), rng.random()
        far = rng.choice(network.of_kind("host"))
        names = {"port": rng.choice(node.interfaces).name, "far": far.ip, "mac": far.interfaces[0].mac}
        if dice < 0.08:
            with suppress(SubnetFull):
                if incident := rng.choice(static).make(site, rng):
                    repairs.append(incident.repair)
                    yield from incident.inject
        elif dice < 0.16 and repairs:
            yield from repairs.pop()
        elif dice < 0.18:
            head, tail = (rng.choice(LOOKS + WRITES).split(" ") for _ in range(2))
            words = head[: rng.randint(1, len(head))] + tail[rng.randrange(len(tail)) :]
            yield Command(node.name, " ".join(words).format(**names))
        else:
            pool = UNKNOWN if dice < 0.19 else WRITES if dice < 0.4 else LOOKS
            yield Command(node.name, rng.choice(pool).format(**names))


def keeps_both_shortcuts(network, command):
    proved = effect(command.command, {port.name for port in network[command.machine].interfaces})
    return proved is Effect.NONE or (proved is Effect.AT_ONCE and not may_make_a_twin(command.command))


@pytest.mark.parametrize(
    "networks", [2, pytest.param(210, marks=[pytest.mark.opt_in, pytest.mark.timeout(3000)])]
)
def test_random_steps_read_the_same_as_under_the_full_probe(networks):
    counts = Counter()
    for seed in range(networks):
        rng = Random(seed)
        network, intent = draw_network(rng.choice(list(FAMILIES)), "small", rng)
        with Lab(network, intent) as quick, Lab(network, intent) as full:
            last, steps = quick.probe(), some_steps(network, intent, rng)
            if seed % 2:  # on the others, some step soon ends them
                steps = filter(partial(keeps_both_shortcuts, network), steps)
            for _ in range(25):
                command = next(steps)
                if "_lft" in command.command:  # two labs cannot agree on when it ends
                    continue
                if any(lab.run(command, 5).timed_out for lab in (quick, full)):
                    counts.update(late=1)  # the two may have got different parts of it
                    break
                now = quick.probe()
                assert now == full.probe(fully=True), (seed, command)
                counts.update(steps=1, spared=now is last, moved=now != last)
                last = now
    print(dict(counts))
    assert counts["steps"] > 20 * networks
    assert counts["spared"] > counts["steps"] / 10
    assert counts["moved"] > counts["steps"] / 25


def test_after_a_timer_has_been_set_even_a_look_is_probed():
    look = Command("r0", "ip route")
    with Lab(*office()) as lab:
        healthy = lab.probe()
        lab.run(look)
        assert lab.probe() is healthy
        lab.run(Command("h3", f"ip address change {H3}/24 dev h3-eth0 valid_lft 1 preferred_lft 1"))
        deadline = time.monotonic() + 30
        while lab.probe().evidence.meets_intent and time.monotonic() < deadline:
            lab.run(look)
        assert "h1 -> h3 icmp 84B" in lab.probe().evidence.lost
        assert time.monotonic() < deadline


def test_caches_are_emptied_after_a_ping_though_it_changes_nothing():
    with Lab(*office()) as lab:
        lab.probe()
        assert lab.run(Command("h3", f"ping -c1 {H1}")).exit_code == 0
        lab.probe()
        assert lab.run(Command("h3", "ip neigh")).output == ""


def replies_sent(lab, machine):
    """By its kernel, and by the probe in its name."""
    names, values = lab.run(Command(machine, "grep Icmp: /proc/net/snmp")).output.splitlines()
    return int(dict(zip(names.split(), values.split(), strict=True))["OutEchoReps"])


def replies_in_a_round(lab, machine, **how):
    before = replies_sent(lab, machine)
    lab.run(Command(machine, "sysctl net.ipv4.ip_default_ttl=64"))
    lab.probe(**how)
    return replies_sent(lab, machine) - before


def test_a_ping_is_answered_once_until_a_rule_might_count_the_replies():
    with Lab(*office()) as lab:
        assert replies_in_a_round(lab, "h4") == 4
        assert replies_in_a_round(lab, "h4", fully=True) == 8
        lab.run(Command("r0", "iptables -A FORWARD -m quota --quota 9999999 -j ACCEPT"))
        assert replies_in_a_round(lab, "h4") == 8


def test_a_round_leaves_each_machine_answering_pings_as_it_did():
    with Lab(*office()) as lab:
        lab.run(DEAF.inject[0])
        assert set(lab.probe().evidence.lost) == DEAF_FLOWS
        setting = "sysctl -n net.ipv4.icmp_echo_ignore_all"
        assert [lab.run(Command(name, setting)).output for name in ("h3", "h4")] == ["0\n", "1\n"]


@pytest.mark.parametrize(
    "astray",
    [
        Command("r0", f"iptables -t nat -I PREROUTING -s {H2} -d {H3} -p icmp -j DNAT --to {H4}"),
        Command("r0", f"iptables -t nat -I PREROUTING -s {H2} -d 192.168.1.1 -j DNAT --to 192.168.2.1"),
    ],
)
def test_a_ping_that_goes_astray_brings_the_kernels_replies_back(astray):
    with Lab(*office()) as lab:
        lab.run(astray)
        assert lab.probe() == lab.probe(fully=True)
        assert replies_in_a_round(lab, "h1") == replies_in_a_round(lab, "h1", fully=True)


def chain_of_switches():
    """h1 and h2 are on s1, and h3 is two switches further on. Host N has 10.0.0.N, and a MAC to match."""
    ports, links = {}, []
    for pair in (("h1", "s1"), ("h2", "s1"), ("s1", "s2"), ("s2", "s3"), ("h3", "s3")):
        a, b = (End(node=near, interface=f"to-{far}") for near, far in (pair, pair[::-1]))
        links.append(Link(a=a, b=b))
        for near, far in (pair, pair[::-1]):
            is_host = near[0] == "h"
            mac = f"02:00:00:00:00:0{near[1]}" if is_host else f"02:00:00:00:0{near[1]}:0{len(links)}"
            port = Interface(name=f"to-{far}", mac=mac, address=f"10.0.0.{near[1]}/24" if is_host else None)
            ports.setdefault(near, []).append(port)
    nodes = (Node(name=n, kind="host" if n[0] == "h" else "switch", interfaces=p) for n, p in ports.items())
    return Network(family="chain", nodes=tuple(nodes), links=tuple(links))


def test_a_distant_twin_whose_late_answer_misleads_a_switch_is_seen():
    with Lab(chain_of_switches(), Intent(promises=(promise("h1", "h2"),))) as lab:
        lab.run(Command("h1", "ip neigh replace 10.0.0.2 lladdr 02:00:00:00:00:02 dev to-s1 nud permanent"))
        assert lab.probe().evidence.meets_intent
        lab.run(Command("h3", "ip link set to-s3 address 02:00:00:00:00:01"))
        lab.run(Command("h3", "ip address add 10.0.0.1/24 dev to-s3"))
        assert lab.probe().evidence.lost == lab.probe(fully=True).evidence.lost == ("h1 -> h2 icmp 84B",)
