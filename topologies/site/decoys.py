"""Harmless settings of the kinds that faults also leave. Most of what looks odd is unlisted traffic's."""

from random import Random

from arena.topologies.model.firewall import BACKENDS, Firewall, Hook, Rule
from arena.topologies.model.network import Node

TABLES = range(10, 200)
PREFERENCES = range(100, 30_000, 10)
_UNUSED_PORTS = (21, 23, 69, 111, 135, 139, 1900, 5900)
_TABLE_NAMES = {
    "inet": ("containers", "vpn", "metrics", "guard"),
    "netdev": ("edge", "uplink", "screen"),
    "bridge": ("filter", "access", "ports"),
}


def free_table(node: Node, rng: Random) -> int:
    """The number of a routing table."""
    return rng.choice([table for table in TABLES if all(route.table != table for route in node.routes)])


def free_table_name(node: Node, family: str, rng: Random) -> str | None:
    """For nftables. Faults and healthy networks take theirs from the same few."""
    taken = {table.name for table in node.tables if table.family == family}
    free = [name for name in _TABLE_NAMES[family] if name not in taken]
    return rng.choice(free) if free else None


def _with_unused_rule(node: Node, rng: Random) -> Firewall:
    firewall = node.firewall or Firewall(backend=rng.choice(BACKENDS))
    hook: Hook = "forward" if node.kind == "router" else "input"
    rules = list(firewall.chain(hook).rules)
    unused = Rule(action="drop", protocol=rng.choice(("tcp", "udp")), port=rng.choice(_UNUSED_PORTS))
    rules.insert(rng.randint(0, len(rules)), unused)
    return firewall.with_rules(hook, rules)


def with_oddities(node: Node, rng: Random) -> Node:
    chance = 0.4 if node.kind == "router" else 0.12
    changes: dict[str, object] = {}
    if rng.random() < chance:
        odd = rng.choice(node.interfaces)
        queued = odd.model_copy(update={"queue": rng.choice((100, 500, 1000))})
        changes["interfaces"] = tuple(queued if port is odd else port for port in node.interfaces)
    if node.kind != "switch" and rng.random() < (0.5 if node.firewall else chance / 2):
        changes["firewall"] = _with_unused_rule(node, rng)
    if node.kind == "host" and rng.random() < 0.3:  # with one way in, even strict mode drops nothing
        changes["sysctls"] = {"net.ipv4.conf.all.rp_filter": rng.choice((1, 2))}
    return node.model_copy(update=changes)
