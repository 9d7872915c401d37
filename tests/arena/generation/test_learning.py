"""Real labs are booted, and what they do becomes their intent."""

from random import Random

import pytest
from command_line import arena
from hypothesis import given, settings
from labs import CLAB, OWN, PAIR, VLANS, fates, learned, ring, write
from mutations import randoms
from rig import needs

from arena.errors import InputError
from arena.generation.learning.learn import learn
from arena.generation.learning.traffic import as_intent
from arena.lab import features
from arena.lab.client import Lab
from arena.protocol import Command, Flow
from arena.topologies.labs.reading import LabFile

OSPF = "router ospf\nnetwork 10.0.0.0/16 area 0\n"


def with_rules(*lines):
    return PAIR | {"r.startup": PAIR["r.startup"] + "".join(f"{line}\n" for line in lines)}


@settings(max_examples=50, derandomize=True, deadline=None)
@given(randoms)
def test_the_lines_of_an_intent_cover_just_its_flows(rng: Random):
    names, share = list("abcdef"), rng.random()
    pairs = [
        (a, b, port) for a in names for b in names for port in (22, 80) if a != b and rng.random() < share
    ]
    flows = [Flow(a, b, "tcp", port, 84, rng.choice(("reachable", "blocked"))) for a, b, port in pairs]
    assert sorted(map(repr, as_intent(flows, names).flows)) == sorted(map(repr, flows))


def test_what_works_and_what_a_firewall_blocks_and_forwards_are_learned(tmp_path):
    lab = learned(
        tmp_path,
        with_rules(
            "iptables-legacy -A FORWARD -s 10.1.0.0/24 -p tcp --dport 22 -j DROP",
            "iptables -t nat -A PREROUTING -d 10.1.0.1 -p udp --dport 53 -j DNAT --to-destination 10.2.0.2",
            "iptables -A FORWARD -p tcp --dport 8080 -m statistic --mode random --probability 0.5 -j DROP",
            "ip route del default",
        ),
    )
    found = fates(lab)
    assert [found[f"{ends} tcp/22 84B"] for ends in ("a -> b", "b -> a")] == ["blocked", "reachable"]
    assert found["a -> r icmp 84B at 10.2.0.1"] == found["a -> b udp/53 84B at 10.1.0.1"] == "reachable"
    assert not [name for name in found if "8080" in name]
    assert [(node.kind, node.gateway) for node in lab.network.nodes[:2]] == [
        ("host", "10.1.0.1"),
        ("router", None),
    ]
    assert "--dport 22 -j DROP" in lab.network["r"].files["/etc/iptables/rules.v4"]
    assert lab.remarks == [
        "left port 8080 out of the intent, since r treats it by chance or the clock",
        "r.startup, line 6: `ip route del default` failed on r (RTNETLINK answers: No such process)",
    ]


def test_ports_are_found_in_sets_and_maps_and_behind_a_forward_that_changes_them(tmp_path):
    rules = """
        table ip f {
            set open { type inet_service; elements = { %s } }
            chain pass { type filter hook forward priority 0; policy drop;
                ct state established accept; ip protocol icmp accept; tcp dport @open accept
                udp dport vmap { 53 : accept, 123 : drop }
                ip daddr . tcp dport { 10.2.0.2 . 25 } accept
            }
            chain pre { type nat hook prerouting priority -100; tcp dport 8080 dnat to 10.2.0.2:400; }
        }
    """ % ", ".join(map(str, range(400, 460, 2)))  # noqa: UP031 (it is full of braces)
    lab = learned(tmp_path, with_rules("nft -f /etc/f.nft") | {"r/etc/f.nft": rules})
    working = {name for name, fate in fates(lab).items() if fate == "reachable"}
    forward = "a -> b tcp/8080 84B at 10.1.0.1"
    assert working >= {forward, "a -> b tcp/458 84B", "a -> b udp/53 84B", "a -> b tcp/25 84B"}
    assert fates(lab)["a -> b udp/123 84B"] == fates(lab)["b -> a tcp/25 84B"] == "blocked"
    with Lab(lab.network, lab.intent) as live:
        live.run(Command("r", "nft 'flush chain ip f pre; flush chain ip f pass; add rule ip f pass accept'"))
        live.run(Command("r", "nft add rule ip f pre ip daddr 10.1.0.1 tcp dport 8080 dnat to 10.2.0.2"))
        assert forward in live.probe().evidence.lost


def test_what_a_script_expects_of_its_container_is_there_or_skipped(tmp_path):
    needs("frr")
    script = """#!/bin/sh -e
        apk --update add iproute2; service nginx start; ss -tl; ip link set eth0 down
        brctl addbr lan; brctl addif lan eth1; ip link set lan up; ip address add $1.2/24 dev lan
        ip route del default && ip route change default via $1.1
    """
    lab = learned(tmp_path, CLAB | {"up.sh": script})
    assert fates(lab)["a -> b icmp 84B"] == "reachable"
    assert [remark.partition(",")[0] for remark in lab.remarks[1:3]] == [
        "skipped `apk` on a",
        "skipped `service nginx start` on a",
    ]


def test_ifupdown_s_file_is_applied(tmp_path):
    interfaces = (
        "auto eth0\niface eth0 inet static\n address 10.1.0.2\n netmask 255.255.255.0\n gateway 10.1.0.1\n"
    )
    lab = learned(
        tmp_path,
        PAIR | {"a.startup": "/etc/init.d/networking restart", "a/etc/network/interfaces": interfaces},
    )
    assert (fates(lab)["a -> b icmp 84B"], lab.remarks) == ("reachable", [])


def test_containerlab_s_bound_scripts_run_and_its_mtus_hold(tmp_path):
    needs("frr")
    lab = learned(tmp_path, CLAB)
    assert fates(lab)["a -> b icmp 1400B"] == "reachable"
    assert "a -> b icmp 1500B" not in fates(lab)
    assert lab.network.notes == ("r has an MTU of 1400 on eth2.", "b has an MTU of 1400 on eth1.")


def test_our_own_format_has_a_firewall_two_homes_and_ipv6(tmp_path):
    lab = learned(tmp_path, OWN)
    found = fates(lab)
    working = ("udp/53 84B", "icmp 84B at 10.9.0.2", "icmp 1400B", "icmp 1400B over IPv6")
    assert {found[f"a -> b {traffic}"] for traffic in working} == {"reachable"}
    assert found["a -> b tcp/23 84B"] == found["a -> b tcp/23 104B over IPv6"] == "blocked"
    with Lab(lab.network, lab.intent) as live:
        assert live.run(Command("a", "cat /root/note")).output == "hello"
        assert "lookup spare" in live.run(Command("r2", "ip rule")).output


def test_vlans_work_where_the_kernel_has_them_and_are_named_elsewhere(tmp_path):
    if "vlans" in features.missing():
        with pytest.raises(InputError, match="r needs vlan, which this machine's kernel lacks"):
            learned(tmp_path, VLANS)
        return
    lab = learned(tmp_path, VLANS)
    with Lab(lab.network, lab.intent) as live:
        live.run(Command("r", "sysctl net.ipv4.ip_forward=0"))
        lost = set(live.probe().evidence.lost)
    assert lost & {"a -> b icmp 84B", "a -> c icmp 84B"} == {"a -> b icmp 84B"}


def test_routers_on_a_shared_segment_are_adjacent_in_pairs(tmp_path):
    needs("frr")
    lab = learned(tmp_path, ring("ospfd", OSPF + "netwrok 1\n", shared=True))
    assert len(lab.network.adjacencies) == 3
    assert "netwrok 1" in lab.remarks[0]
    with Lab(lab.network, lab.intent) as live:
        live.probe()
        live.run(Command("r3", "vtysh -c configure -c 'interface eth0' -c 'ip ospf hello-interval 7'"))
        assert live.probe().evidence.dead == ("OSPF r1:eth0 -- r3:eth0", "OSPF r2:eth0 -- r3:eth0")


def test_rip_is_waited_for_until_it_has_routed_round_a_silent_neighbour(tmp_path):
    needs("frr")
    lab = learned(tmp_path, ring("ripd", "router rip\nnetwork 10.0.0.0/16\n"))
    with Lab(lab.network, lab.intent) as live:
        live.probe()
        live.run(Command("r1", "iptables -A INPUT -i eth0 -p udp --dport 520 -j DROP"))
        live.probe()
        assert "via 10.0.13.3" in live.run(Command("r1", "ip route get 10.0.2.2")).output


def test_equal_paths_stay_and_one_that_is_broken_loses_the_flow(tmp_path):
    needs("frr")
    lab = learned(tmp_path, ring("ospfd", OSPF))
    assert {flow.protocol for flow in lab.intent.flows} == {"udp"}
    with Lab(lab.network, lab.intent) as live:
        live.probe()
        for router, far in (("r2", "r3 udp/7 84B at 10.0.23.3"), ("r3", "r2 udp/7 84B at 10.0.23.2")):
            live.run(Command(router, "iptables -A FORWARD -j DROP"))
            assert f"r1 -> {far}" in live.probe().evidence.lost
            live.run(Command(router, "iptables -F"))


def test_a_lab_may_have_ipv6_alone_and_type_its_configuration(tmp_path):
    needs("frr")

    def router(n):
        typed = f"-c 'router ospf6' -c 'ospf6 router-id 1.1.1.{n}' -c exit "
        typed += f"-c 'interface lo' -c 'ipv6 address fd00::{n}/128'"
        joined = "-c 'ipv6 ospf6 area 0.0.0.0' -c 'interface eth1' -c 'ipv6 ospf6 area 0.0.0.0'"
        return f'r{n}: {{kind: frr, exec: ["vtysh -c configure {typed} {joined}"]}}'

    text = f"topology:\n nodes: {{{router(1)}, {router(2)}}}\n links: [endpoints: [r1:eth1, r2:eth1]]\n"
    lab = learned(tmp_path, {"six.clab.yml": text})
    assert fates(lab)["r1 -> r2 icmp 104B over IPv6"] == "reachable"
    assert list(map(str, lab.network.adjacencies)) == ["OSPFv3 r1:eth1 -- r2:eth1"]
    assert "fd00::1/128" in lab.network["r1"].files["/etc/frr/frr.conf"]


LOOP = "ip link add br0 up type bridge; ip link set eth0 master br0; ip link set eth1 master br0\n"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            PAIR | {"r.startup": "set -e\nno-such-program 1\n"},
            "r.startup, line 2: `no-such-program 1` failed on r",
        ),
        (PAIR | {"r.startup": "echo oh no; exit 3"}, "r.startup ended on r with exit code 3: oh no"),
        (PAIR | {"r.startup": "if true; then\n"}, "syntax error"),
        (
            PAIR | {"b.startup": "sh /in.sh", "b/in.sh": "ip link add x type nosuch 2>/dev/null\ntrue"},
            "b needs nosuch, which this machine's kernel",
        ),
        ({"lab.conf": PAIR["lab.conf"]}, "no machine has an address"),
        (
            PAIR | {"r.startup": "ip a add 10.7.0.1/24 dev eth0"},
            "not even a:eth0 (10.1.0.2/24) reaches its neighbour r:eth0 (10.7.0.1/24)",
        ),
        (with_rules("iptables -A FORWARD -m limit --limit 5/s -j ACCEPT"), "a verdict would rest on chance"),
        (with_rules("iptables -A FORWARD -p tcp --dport 99:999 -m limit -j ACCEPT"), "would rest on chance"),
        pytest.param(
            PAIR | {"a.startup": "true\nsleep 999\n"},
            "a.startup, line 2: a still hung in `sleep 999` after 30 s",
            marks=pytest.mark.opt_in,
        ),
        pytest.param(
            {"lab.conf": "a[0]=A\na[1]=B\nb[0]=A\nb[1]=B", "a.startup": LOOP}
            | {"b.startup": LOOP + "ip a add 10.0.0.1/24 dev br0; ping -c1 -W0.1 10.0.0.2; true"},
            "does not settle: routes or packets keep moving at a, b",
            marks=pytest.mark.opt_in,
        ),
    ],
)
def test_a_lab_that_can_give_no_task_is_told_where_the_trouble_is(tmp_path, files, said):
    with pytest.raises(InputError) as refusal:
        learned(tmp_path, files)
    assert said in str(refusal.value)


def test_a_learned_file_gives_the_same_intent_and_can_be_edited(tmp_path):
    lab, out = write(tmp_path / "lab", PAIR), tmp_path / "elsewhere/intent.yaml"
    assert "2 links and 0 adjacencies" in arena("learn", lab.parent, "--out", out).stdout
    text = out.read_text()

    def edited(old, new):
        assert old in text
        out.write_text(text.replace(old, new))
        return learn(LabFile.read(str(out)))

    assert fates(edited("lab:", "lab:")) == fates(learn(LabFile.read(str(lab))))
    assert edited("  - r:eth1 -- b:eth0\n", "").network.unjudged == ("r:eth1 -- b:eth0",)
    assert "a -> b udp/9 84B" in fates(
        edited("flows:\n", "flows:\n  - {from: a, to: b, protocol: udp, port: 9}\n")
    )
    with pytest.raises(InputError, match="line 5: a -> b udp/9 84B is not blocked on the healthy lab"):
        edited("flows:\n", "flows:\n  - {from: a, to: b, protocol: udp, port: 9, expected: blocked}\n")
    with pytest.raises(InputError, match="the healthy lab has no working 'r:eth1 -- a:eth0'"):
        edited("r:eth1 -- b:eth0", "r:eth1 -- a:eth0")
