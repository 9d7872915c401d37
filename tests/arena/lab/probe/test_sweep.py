from random import Random

import pytest
from rig import promise

from arena.evidence import Evidence
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.intent import Intent, Way
from arena.topologies.model.network import Anycast
from arena.topologies.model.trials import Reach, Trial
from arena.topologies.production.builder import Builder, Machine

MIDDLE, SERVICE = ("m1", "m2", "m3", "m4"), "10.9.9.9"
HASHING = {"net.ipv4.fib_multipath_hash_policy": 3, "net.ipv4.fib_multipath_hash_fields": 0x37}
WORKING = {"h1 -> h2 udp/7 1500B", "h1 -> h2 tcp/80 84B", "h1 -> h2 udp/9 84B x3"}
SHARED = {f"h1 -> h2 {protocol}/53 84B at {SERVICE}" for protocol in ("udp", "tcp")}
CLOSED = "tcp dport 22 drop; udp dport 161 drop;"


def filtering(rules):
    chain = f"chain f {{ type filter hook forward priority 0; {rules} }}"
    return f"nft 'add table ip t; delete table ip t; table ip t {{ {chain}; }}'"


def four_paths(*ways):
    """h1 - west - any of MIDDLE, which each filter - east - h2 and h3, which both have SERVICE."""
    builder = Builder(Random(0))
    west, east = (builder.add(Machine(name, "router", sysctls=HASHING)) for name in ("west", "east"))
    for n, name in enumerate(MIDDLE):
        middle = builder.add(Machine(name, "router", setup=[filtering(CLOSED)]))
        builder.cable(west, middle, f"10.0.{n}.1/30", f"10.0.{n}.2/30")
        builder.cable(east, middle, f"10.0.{n}.5/30", f"10.0.{n}.6/30")
        middle.setup += [f"ip route add 10.1.0.0/24 via 10.0.{n}.1", f"ip route add default via 10.0.{n}.5"]
    for router, last in ((west, 2), (east, 6)):
        router.setup.append(
            "ip route add default" + "".join(f" nexthop via 10.0.{n}.{last}" for n in range(4))
        )
    for n, router in enumerate((west, east, east), 1):
        host = builder.add(Machine(f"h{n}", "host", gateway=f"10.{n}.0.1"))
        builder.cable(host, router, f"10.{n}.0.2/24", f"10.{n}.0.1/24")
        host.setup += [f"ip address add {SERVICE}/32 dev lo"] * (n > 1)
    east.sysctls = HASHING | {"net.ipv4.fib_multipath_hash_fields": 0x33}
    east.setup.append(f"ip route add {SERVICE} nexthop via 10.2.0.2 nexthop via 10.3.0.2")
    promises = (
        promise("h1", "h2", "udp", 7, size=1500),
        promise("h1", "h2", "udp", 9, count=3),
        promise("h1", "h2", "tcp", 80),
        *(promise("h1", "h2", protocol, 53, at=SERVICE) for protocol in ("udp", "tcp")),
        promise("h1", "h2", "tcp", 22, expected="blocked"),
        promise("h1", "h2", "udp", 161, expected="blocked"),
        promise("h1", "h2", "udp", 161, expected="blocked", at=SERVICE),
    )
    anycasts = (Anycast(address=SERVICE, servers=("h2", "h3")),)
    network = builder.network("paths", ports_tried=65, anycasts=anycasts, has_real_clients=True)
    return network, Intent(promises=promises, ways=ways)


@pytest.mark.parametrize("direction", ["saddr", "daddr"])
def test_a_flow_is_lost_if_any_one_path_loses_it_or_its_answers(direction):
    with Lab(*four_paths()) as lab:
        assert lab.probe().evidence == Evidence()
        for name in MIDDLE:
            lab.run(Command(name, filtering(f"{CLOSED} ip {direction} 10.1.0.2 drop;")))
            assert set(lab.probe().evidence.lost) == WORKING | SHARED
            lab.run(Command(name, filtering(CLOSED)))
        assert lab.probe().evidence == Evidence()


def test_a_hole_in_any_one_path_is_found_by_the_probe_and_by_the_audit():
    trials = [Trial("h1", "h2", *each, 84, "blocked", 1000) for each in (("tcp", 22), ("udp", 161))]
    with Lab(*four_paths()) as lab:
        assert [found.reach for found in lab.audit(trials)] == [Reach.NOWHERE] * 2
        for name in MIDDLE:
            lab.run(Command(name, filtering("")))
            assert len(lab.probe().evidence.open) == 3
            assert [found.reach for found in lab.audit(trials)] == [Reach.ARRIVED] * 2
            lab.run(Command(name, filtering(CLOSED)))


def test_a_trial_tells_the_same_whichever_path_is_at_fault():
    trials = [Trial("h1", "h2", protocol, 4000, 200, "reachable", 65_530) for protocol in ("udp", "tcp")]
    chain = "chain p { type nat hook postrouting priority 100; ip saddr 10.1.0.2 masquerade; }"
    hiding = f"nft 'table ip n {{ {chain}; }}'"
    with Lab(*four_paths()) as lab:
        assert {found[:2] for found in lab.audit(trials)} == {(Reach.ANSWERED, "10.1.0.2")}
        for n, name in enumerate(MIDDLE):
            lab.run(Command(name, filtering("drop;")))
            assert {found.reach for found in lab.audit(trials)} == {Reach.ARRIVED}
            lab.run(Command(name, f"{filtering('')}; {hiding}"))
            assert {found[:2] for found in lab.audit(trials)} == {(Reach.ANSWERED, f"10.0.{n}.6")}
            lab.run(Command(name, "nft delete table ip n"))


def test_an_anycast_flow_may_arrive_at_any_server_but_must_not_be_lost_at_one():
    ends = {"sources": ("h1",), "destinations": ("h2",)}
    way = Way(rule="spreads", **ends, port=53, places=("h2", "h3"), at=SERVICE)
    with Lab(*four_paths(way)) as lab:
        assert lab.probe().evidence == Evidence()
        lab.run(Command("h3", f"ip address del {SERVICE}/32 dev lo"))
        assert set(lab.probe().evidence.lost) == SHARED
        lab.run(Command("east", f"ip route replace {SERVICE} via 10.2.0.2"))
        assert lab.probe().evidence == Evidence(astray=(str(way.flows[0]),))
        lab.run(Command("east", f"ip route replace {SERVICE} via 10.3.0.2"))
        lab.run(Command("h3", f"ip address add {SERVICE}/32 dev lo"))
        lab.run(Command("m1", filtering("")))
        found = lab.probe().evidence
        assert not found.lost
        assert f"h1 -> h2 udp/161 84B at {SERVICE}" in found.open
