"""Two hosts, and two ways between their routers under OSPF: by `top`, or at a higher cost by `low`."""

from random import Random

from rig import needs, promise

from arena.topologies.model.intent import Intent, Way
from arena.topologies.model.network import Adjacency, End, Wire
from arena.topologies.production.builder import Builder, Machine

OVER_TOP, OVER_LOW = End(node="west", interface="eth0"), End(node="west", interface="eth1")


def way(rule, *places, **rest):
    return Way(rule=rule, sources=("h1",), destinations=("h2",), port=7, places=places, **rest)


def diamond(*ways):
    """The cable from west to top passes through a wire."""
    needs("frr")
    builder, names = Builder(Random(0)), ("west", "top", "low", "east")
    routers = {n: builder.add(Machine(n, "router", loopback=f"10.9.9.{i}")) for i, n in enumerate(names, 1)}
    for router in routers.values():
        router.frr["router ospf",] = ["network 10.0.0.0/8 area 0"]
    for n, pair in enumerate(("west top", "west low", "east top", "east low")):
        link = builder.cable(*map(routers.get, pair.split()), f"10.0.{n}.1/30", f"10.0.{n}.2/30")
        builder.adjacencies.append(Adjacency(a=link.a, b=link.b, protocol="OSPF"))
        for end in (link.a, link.b):
            lines = ["ip ospf network point-to-point", f"ip ospf cost {50 if 'low' in pair else 10}"]
            routers[end.node].frr[f"interface {end.interface}",] = lines
    for n, name in enumerate(("west", "east"), 1):
        host = builder.add(Machine(f"h{n}", "host", gateway=f"10.{n}.0.1"))
        builder.cable(host, routers[name], f"10.{n}.0.2/24", f"10.{n}.0.1/24")
    wire = Wire(a=builder.links[0].a, b=builder.links[0].b, name="wire")
    promises = (
        promise("h1 h2", "h1 h2", "udp", 7, is_protected=True),
        promise("h1", "h2", "udp", 9, size=1500),
    )
    return builder.network("diamond", wires=(wire,), has_real_clients=True), Intent(
        promises=promises, ways=ways
    )
