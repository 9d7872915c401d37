"""Traffic that is kept out on purpose. Each block is where no other route could lead round it."""

from typing import Literal

from arena.topologies.model.diversions import SideTable, Tap, Treatment
from arena.topologies.model.firewall import Rule
from arena.topologies.model.network import PolicyRule, Route
from arena.topologies.model.paths import Paths
from arena.topologies.site.decoys import PREFERENCES, free_table_name
from arena.topologies.unlisted.fitting import Fitting, Pair


def _denial(site: Fitting, pair: Pair, story: str, **rest: object) -> Rule:
    """The caller is kept from a service that would answer it."""
    service = site.service()
    site.admit(pair.called.name, service)
    site.carry(story, pair, service, expected="blocked", **rest)
    return Rule(action="drop", src=f"{pair.caller.ip}/32", **service._asdict())


def _side_table(
    site: Fitting,
    pair: Pair,
    name: str,
    family: Literal["inet", "netdev", "bridge"],
    device: str | None = None,
) -> None:
    if table := free_table_name(site.network[name], family, site.rng):
        rule = _denial(site, pair, f"a block in a table of the family {family}")
        site.extend(name, tables=SideTable(family=family, name=table, device=device, rule=rule))


def by_filter(site: Fitting, pair: Pair) -> None:
    site.filter(
        site.rng.choice((pair.near, pair.far)).router,
        _denial(site, pair, "a block in a firewall", by_filter=True),
    )


def by_second_table(site: Fitting, pair: Pair) -> None:
    _side_table(site, pair, site.rng.choice((pair.near, pair.far)).router, "inet")


def by_ingress_filter(site: Fitting, pair: Pair) -> None:
    if "ingress-filter" not in site.lacking:
        _side_table(site, pair, pair.near.router, "netdev", pair.near.interface)


def by_switch(site: Fitting, pair: Pair) -> None:
    paths = Paths(site.network)
    ends = (paths.across(host, host.ports[0])[0] for host in (pair.called, pair.caller))
    switch = next((node for node in ends if node.kind == "switch" and not node.units), None)
    if switch and "bridge-filter" not in site.lacking:
        _side_table(site, pair, switch.name, "bridge")


def by_tap(site: Fitting, pair: Pair) -> None:
    """A service's packets are taken away for inspection."""
    if "mirred" in site.lacking or site.network[pair.near.router].taps:
        return
    service, name = site.service(["tcp"]), site.rng.choice(("lo", f"tap{site.rng.randint(0, 9)}"))
    tap = Tap(name=name, dev=pair.near.interface, src=pair.caller.ip, port=service.port)
    site.extend(pair.near.router, taps=tap)
    site.admit(pair.called.name, service)
    site.carry("a block by a tap", pair, service, expected="blocked")


def _withheld_address(site: Fitting, pair: Pair, story: str) -> str:
    at = site.free_address(pair.called)
    site.address(pair.called.name, f"{at}/32", pair.called.interfaces[0].name)
    site.carry(story, pair, at=at, own=f"{at}/32", expected="blocked")
    return f"{at}/32"


def by_null_route(site: Fitting, pair: Pair) -> None:
    prefix = _withheld_address(site, pair, "a block by a null route")
    route = Route(prefix=prefix, kind=site.rng.choice(("blackhole", "unreachable", "prohibit")))
    site.extend(site.rng.choice((pair.near, pair.far)).router, routes=route)


def by_routing_rule(site: Fitting, pair: Pair) -> None:
    prefix = _withheld_address(site, pair, "a block by a routing rule")
    rule = PolicyRule(preference=site.rng.choice(PREFERENCES), src=pair.near.subnet, dst=prefix)
    site.extend(site.rng.choice((pair.near, pair.far)).router, rules=rule)


def from_a_router(site: Fitting, pair: Pair) -> None:
    """The called machine is a router, which keeps the caller from one of its own ports."""
    rule, name = (
        _denial(site, pair, "a block on a router's own port"),
        free_table_name(pair.called, "inet", site.rng),
    )
    site.extend(pair.called.name, tables=SideTable(family="inet", name=name, is_for_input=True, rule=rule))


def untracked(site: Fitting, pair: Pair) -> None:
    """Nothing depends on it, but a raw table is then not always a fault."""
    if "notrack" not in site.lacking:
        exemption = Treatment(action="notrack", src=pair.near.subnet, **site.service(["udp"])._asdict())
        site.extend(pair.near.router, treatments=exemption)
