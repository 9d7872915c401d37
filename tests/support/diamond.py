"""Two hosts, and two ways between their routers under OSPF: by `top`, or at a higher cost by `low`."""

from random import Random

from rig import needs, promise

from arena.topologies.model.intent import Intent, Way
from arena.topologies.model.network import Adjacency, End, Wire
from arena.topologies.production.builder import Builder, Machine
from arena.topologies.production.habits import Style

OVER_TOP, OVER_LOW = End(node="west", interface="eth0"), End(node="west", interface="eth1")


def way(rule, *places, **rest):
    return Way(rule=rule, sources=("h1",), destinations=("h2",), port=7, places=places, **rest)


FILTER = """table inet filter
delete table inet filter
table inet filter {
    chain forward {
        type filter hook forward priority 0; policy accept;
        udp dport 23 drop
        ip saddr 10.1.0.0/24 udp dport 9 counter accept
        udp dport 9 drop
    }
}
"""


def diamond(*ways, filtered=False):
    """The cable from west to top passes through a wire. If `filtered`, top and low keep udp/23 out,
    and east announces its LAN through a list.
    """
    needs("frr")
    builder, names = Builder(Random(0)), ("west", "top", "low", "east")
    routers = {n: builder.add(Machine(n, "router", loopback=f"10.9.9.{i}")) for i, n in enumerate(names, 1)}
    for router in routers.values():
        router.frr["router ospf",] = [f"ospf router-id {router.loopback}", "network 10.0.0.0/8 area 0"]
    for n, pair in enumerate(("west top", "west low", "east top", "east low")):
        link = builder.cable(*map(routers.get, pair.split()), f"10.0.{n}.1/30", f"10.0.{n}.2/30")
        builder.adjacencies.append(Adjacency(a=link.a, b=link.b, protocol="OSPF"))
        for end in (link.a, link.b):
            lines = ["ip ospf network point-to-point", f"ip ospf cost {50 if 'low' in pair else 10}"]
            routers[end.node].frr[f"interface {end.interface}",] = lines
    for n, name in enumerate(("west", "east"), 1):
        host = builder.add(Machine(f"h{n}", "host", gateway=f"10.{n}.0.1"))
        builder.cable(host, routers[name], f"10.{n}.0.2/24", f"10.{n}.0.1/24")
    for name in ("top", "low") if filtered else ():
        routers[name].rulesets["nftables"] = FILTER
    if filtered:
        east, style = routers["east"].frr, Style.draw(Random(0))
        match = f"match ip address prefix-list {style.prefix_list(east, 'lans', ['permit 10.2.0.0/24'])}"
        announcing = f"redistribute connected route-map {style.route_map(east, 'lans', [['permit', match]])}"
        east["router ospf",][1:] = ["network 10.0.0.0/16 area 0", announcing]
    wire = Wire(a=builder.links[0].a, b=builder.links[0].b, name="wire")
    promises = (
        promise("h1 h2", "h1 h2", "udp", 7, is_protected=True),
        promise("h1", "h2", "udp", 9, size=1500, is_protected=True),
        *[promise("h1", "h2", "udp", 23, expected="blocked")] * filtered,
    )
    return builder.network("diamond", wires=(wire,), has_real_clients=True), Intent(
        promises=promises, ways=ways
    )
