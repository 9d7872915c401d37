"""Traffic that works, and that only the machines' configuration tells of."""

from arena.topologies.model.diversions import Treatment
from arena.topologies.model.firewall import Rule
from arena.topologies.model.network import End, Neighbour, PolicyRule, Route
from arena.topologies.site.decoys import PREFERENCES, free_table
from arena.topologies.site.lans import Move, fresh_subnet
from arena.topologies.unlisted.fitting import Fitting, Pair

_MOST_CALLERS = 4


def _routed(site: Fitting, pair: Pair) -> Move:
    """A new prefix, which every router sends toward the called host's LAN."""
    lan = pair.far
    move = Move(lan.subnet, fresh_subnet(site.network, lan.subnet, site.rng))
    site.network = site.design.prepared(site.network, move, End(node=lan.router, interface=lan.interface))
    return move


def _called_from_each_lan(site: Fitting, story: str, pair: Pair, move: Move) -> None:
    at, called = move.of(pair.called.ip).partition("/")[0], pair.called.name
    one_on_each = {site.homes[name]: name for name in site.callers(called)}
    for caller in list(one_on_each.values())[:_MOST_CALLERS]:
        site.carry(story, site.pair(caller, called), at=at, own=move.new)


def second_subnet(site: Fitting, pair: Pair) -> None:
    """One host of a LAN was never moved off its former subnet."""
    move, port = _routed(site, pair), pair.called.interfaces[0]
    site.address(pair.far.router, move.of(pair.far.gateway), pair.far.interface)
    site.address(pair.called.name, move.of(str(port.address)), port.name)
    _called_from_each_lan(site, "a second subnet", pair, move)


def partner_route(site: Fitting, pair: Pair) -> None:
    """A partner's prefix lies behind a host."""
    if site.network[pair.far.router].loopback:  # its protocols announce only what is connected
        return
    move = _routed(site, pair)
    site.extend(pair.far.router, routes=Route(prefix=move.new, via=pair.called.ip, dev=pair.far.interface))
    site.address(pair.called.name, move.of(pair.called.ip), "lo")
    _called_from_each_lan(site, "a partner's route", pair, move)


def second_address(site: Fitting, pair: Pair) -> None:
    at = site.free_address(pair.called)
    site.address(pair.called.name, f"{at}/32", pair.called.interfaces[0].name)
    site.carry("a second address", pair, at=at, own=f"{at}/32")


def _service_address(site: Fitting, pair: Pair) -> str:
    """On the host's loopback, for which it answers no ARP request, so that its gateway must be told."""
    at, host = site.free_address(pair.called), site.network[pair.called.name]
    site.network = site.network.replacing(host, sysctls=host.sysctls | {"net.ipv4.conf.all.arp_ignore": 1})
    site.address(host.name, f"{at}/32", "lo")
    return at


def pinned_address(site: Fitting, pair: Pair) -> None:
    at = _service_address(site, pair)
    pin = Neighbour(address=at, mac=pair.called.interfaces[0].mac, dev=pair.far.interface)
    site.extend(pair.far.router, neighbours=pin)
    site.carry("a pinned neighbour", pair, at=at, own=f"{at}/32")


def host_route(site: Fitting, pair: Pair) -> None:
    at = _service_address(site, pair)
    site.extend(pair.far.router, routes=Route(prefix=f"{at}/32", via=pair.called.ip, dev=pair.far.interface))
    site.carry("a host route", pair, at=at, own=f"{at}/32")


def policy_route(site: Fitting, pair: Pair) -> None:
    """A table of its own, which one caller's packets reach by their source, or one service's by a mark."""
    rng, router, service = site.rng, site.network[pair.far.router], site.service()
    at = _service_address(site, pair)
    table = free_table(router, rng)
    rule = PolicyRule(preference=rng.choice(PREFERENCES), src=f"{pair.caller.ip}/32", table=table)
    if "packet-marks" not in site.lacking and rng.random() < 0.5:
        rule = PolicyRule(preference=rule.preference, mark=rng.randint(1, 255), table=table)
        site.extend(router.name, treatments=Treatment(action="mark", to=rule.mark, **service._asdict()))
    route = Route(prefix=f"{at}/32", via=pair.called.ip, dev=pair.far.interface, table=table)
    site.extend(router.name, routes=route, rules=rule)
    site.admit(pair.called.name, service)
    site.carry("a policy route", pair, service, at=at, own=route.prefix)


def port_forward(site: Fitting, pair: Pair) -> None:
    if "nat" in site.lacking:
        return
    service, at = site.service(), pair.far.gateway.partition("/")[0]
    forward = Treatment(action="dnat", dst=f"{at}/32", to=pair.called.ip, **service._asdict())
    site.extend(pair.far.router, treatments=forward)
    site.admit(pair.called.name, service)
    site.carry("a port forward", pair, service, at=at, is_forwarded=True)


def allow_list(site: Fitting, pair: Pair) -> None:
    """A service admits one address, which source NAT gives to the caller."""
    if "nat" in site.lacking:
        return
    service, known = site.service(), pair.near.gateway.partition("/")[0]
    traffic = service._asdict()
    disguise = Treatment(action="snat", src=f"{pair.caller.ip}/32", to=known, **traffic)
    site.extend(pair.near.router, treatments=disguise)
    site.filter(
        pair.called.name, Rule(action="accept", src=f"{known}/32", **traffic), Rule(action="drop", **traffic)
    )
    site.carry("source NAT for an allow list", pair, service)


def private_service(site: Fitting, pair: Pair) -> None:
    """It is open to one caller alone."""
    service = site.service()
    refusal = Rule(action="drop", **service._asdict())
    site.filter(
        pair.called.name,
        refusal.model_copy(update={"action": "accept", "src": f"{pair.caller.ip}/32"}),
        refusal,
    )
    site.carry("a service for one caller", pair, service, by_filter=True)


def old_exception(site: Fitting, pair: Pair) -> None:
    """For two hosts that policy keeps apart."""
    service = site.service()
    ends = {"src": f"{pair.caller.ip}/32", "dst": f"{pair.called.ip}/32"}
    for router in site.network.of_kind("router"):
        if router.firewall and any(rule.established for rule in router.firewall.chain("forward").rules):
            site.filter(router.name, Rule(action="accept", **ends, **service._asdict()))
    site.admit(pair.called.name, service)
    site.carry("an old exception", pair, service, by_filter=True)
