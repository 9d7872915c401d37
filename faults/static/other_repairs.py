"""Repairs that do not put back the line that a fault changed, and mostly leave the wrong one."""

from random import Random

from arena.topologies.model.firewall import LOADERS
from arena.topologies.model.network import Node, Route
from arena.topologies.site.decoys import TABLES


def on_each_interface(node: Node, rng: Random) -> str:
    return " && ".join(f"sysctl -w net.ipv4.conf.{port.name}.forwarding=1" for port in node.interfaces)


def in_the_other_backend(node: Node, rng: Random) -> str:
    if node.firewall:
        backend = "nftables" if node.firewall.backend == "iptables" else "iptables"
        node = node.model_copy(update={"firewall": node.firewall.model_copy(update={"backend": backend})})
    loads = (f"{' '.join(LOADERS[each])} <<'END'\n{text}END" for each, text in node.rulesets().items())
    return "\n".join(["set -e", "nft flush ruleset", *loads])


def by_another_table(node: Node, rng: Random) -> str:
    table = TABLES.stop + rng.randrange(50)
    routes = [Route(prefix=port.subnet, dev=port.name) for port in node.interfaces]
    routes += [route for route in node.routes if not route.table]
    added = (f"ip route add {route} table {table}" for route in routes)
    return " && ".join([*added, f"ip rule add pref {rng.randint(10, 90)} lookup {table}"])
