"""Harmless leftovers of the kinds that faults also leave, so that the odd line is not the answer."""

from ipaddress import IPv4Network
from random import Random

from arena.topologies.model.firewall import BACKENDS, Firewall, Hook, Rule
from arena.topologies.model.network import Neighbour, Node, PolicyRule, Route
from arena.topologies.site.wiring import Wiring

TABLES = range(10, 200)
PREFERENCES = range(100, 30_000, 10)
_UNUSED_PORTS = (21, 23, 69, 111, 135, 139, 1900, 5900)


def _with_unused_rules(node: Node, retired: str, rng: Random) -> Firewall:
    firewall = node.firewall or Firewall(backend=rng.choice(BACKENDS))
    hook: Hook = "forward" if node.kind == "router" else "input"
    candidates = [
        Rule(action="drop", src=retired),
        Rule(action="reject", dst=retired),
        Rule(action="accept", src=retired),
        Rule(action="drop", src=f"{IPv4Network(retired)[rng.randrange(2, 254)]}/32"),
        Rule(action="drop", protocol="tcp", port=rng.choice(_UNUSED_PORTS)),
        Rule(action="drop", protocol="udp", port=rng.choice(_UNUSED_PORTS)),
    ]
    rules = list(firewall.chain(hook).rules)
    for rule in rng.sample(candidates, rng.randint(1, 3)):
        rules.insert(rng.randint(0, len(rules)), rule)
    return firewall.with_rules(hook, rules)


def with_oddities(node: Node, layout: Wiring, retired: list[str], rng: Random) -> Node:
    """`retired` are subnets of the site's block on which nothing lives."""
    chance = 0.4 if node.kind == "router" else 0.12
    changes: dict[str, object] = {}
    if rng.random() < chance:
        odd = rng.choice(node.interfaces)
        queued = odd.model_copy(update={"queue": rng.choice((100, 500, 1000))})
        changes["interfaces"] = tuple(queued if port is odd else port for port in node.interfaces)
    if node.kind == "switch":
        return node.model_copy(update=changes)
    first, second, third = rng.sample(retired, 3)
    routes = list(node.routes)
    if rng.random() < (0.9 if node.firewall else chance):
        changes["firewall"] = _with_unused_rules(node, first, rng)
    if rng.random() < chance:
        routes.append(Route(prefix=second, kind=rng.choice(("blackhole", "unreachable", "prohibit"))))
    if node.routes and rng.random() < chance:
        routes.append(rng.choice(node.routes).model_copy(update={"prefix": third}))
    if rng.random() < chance:
        table = rng.choice(TABLES) if node.routes and rng.random() < 0.6 else None
        changes["rules"] = (PolicyRule(preference=rng.choice(PREFERENCES), dst=first, table=table),)
        if table:
            routes.append(rng.choice(node.routes).model_copy(update={"prefix": "0.0.0.0/0", "table": table}))
    lan = next((lan for lan in layout.lans if node.name == lan.router), None)
    if lan and rng.random() < chance:
        host = layout.ports[rng.choice(lan.hosts)][0]
        port = next(port for port in node.interfaces if port.subnet == lan.subnet)
        changes["neighbours"] = (Neighbour(address=host.ip, mac=host.mac, dev=port.name),)
    if node.kind == "host" and rng.random() < 0.3:  # with one way in, even strict mode drops nothing
        changes["sysctls"] = {"net.ipv4.conf.all.rp_filter": rng.choice((1, 2))}
    return node.model_copy(update=changes | {"routes": tuple(routes)})
