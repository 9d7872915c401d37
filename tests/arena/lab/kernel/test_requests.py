"""The lab's own netlink requests give what `ip` and `tc` make of the same plan."""

from random import Random

import pytest

from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.draw import draw_network
from arena.topologies.model.network import PolicyRule, Route

STATE = """ip -d -o link | cut -d' ' -f2- |
sed -E 's/_timer +[0-9.]+//g; s/NO-CARRIER,|,LOWER_UP|state \\w+//g'
ip -o address | cut -d' ' -f2-; ip -d route show table all; ip -d rule; ip neigh
tc qdisc | cut -d' ' -f2,4-"""


def by_hand(node):
    lines = [f"ip address add {port.address} dev {port.name}" for port in node.interfaces if port.address]
    lines += [f"tc qdisc add dev {p.name} root pfifo limit {p.queue}" for p in node.interfaces if p.queue]
    if node.kind == "switch":
        lines += ["ip link del br0", "ip link add name br0 index 19 up type bridge mcast_snooping 0"]
        lines += [f"ip link set {port.name} master br0" for port in node.interfaces]
    for what, entries in (("route", node.routes), ("rule", node.rules), ("neigh", node.neighbours)):
        lines += [f"ip {what} add {entry}" for entry in entries]
    ports = tuple(port.model_copy(update={"address": None, "queue": None}) for port in node.interfaces)
    bare = {"interfaces": ports, "routes": (), "rules": (), "neighbours": (), "setup": "\n".join(lines)}
    return node.model_copy(update=bare)


@pytest.mark.parametrize("seed", range(2))
def test_a_network_is_as_ip_would_have_made_it(seed):
    network, intent = draw_network("ring", "small", Random(seed))
    router = network.of_kind("router")[0]
    routes = (
        Route(prefix="192.0.2.0/25", dev=router.interfaces[0].name, table=70_000, metric=2**31),
        *(
            Route(prefix=f"192.0.2.{n}/32", kind=k)
            for n, k in enumerate(("blackhole", "unreachable", "prohibit"))
        ),
    )
    rules = (
        PolicyRule(preference=7, src="192.0.2.0/24", dst="198.51.100.1/32", mark=5, table=70_000),
        PolicyRule(preference=0, src="0.0.0.0/0", mark=9),
    )
    network = network.replacing(router, routes=router.routes + routes, rules=router.rules + rules)
    other = network.model_construct(**dict(network) | {"nodes": tuple(map(by_hand, network.nodes))})
    with Lab(network, intent) as ours, Lab(other, intent.model_copy(update={"promises": ()})) as theirs:
        for node in network.nodes:
            seen = [lab.run(Command(node.name, STATE)).output for lab in (ours, theirs)]
            assert node.interfaces[0].mac in seen[0]
            assert seen[0] == seen[1]
