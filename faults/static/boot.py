"""Mistakes in the files from which a node boots. The suite decides whether they are running too."""

import re
from collections.abc import Mapping
from random import Random

from arena.faults.catalogue import Incident, fault, on
from arena.faults.site import NoPlace, Site, choose
from arena.faults.static.firewall_edits import Checkpoint, checkpoints, saved_with, sole_guards, without
from arena.topologies.model.boot_files import INTERFACES, SYSCTLS, bridge_ports, files_of, writing
from arena.topologies.model.firewall import RULESETS, Rule
from arena.topologies.model.network import Interface, Node

saved = fault(layer="boot", suite="persist", saved=True)


def _rewritten(node: Node, port: Interface | None, cause: str, wrong: Mapping[str, str]) -> Incident:
    if not (changed := {path: text for path, text in wrong.items() if text != node.files.get(path, "")}):
        raise NoPlace
    right = {path: node.files.get(path, "") for path in changed}
    return on(node, port, cause=cause, inject=writing(changed), repair=writing(right))._replace(files=changed)


def _edited(node: Node, port: Interface | None, cause: str, old: str, new: str) -> Incident:
    """`old` is a whole line of the interfaces file, less its indent."""
    pattern = rf"^( *){re.escape(old)}\n"
    text = re.sub(
        pattern, rf"\g<1>{new}\n" if new else "", node.files[INTERFACES], count=1, flags=re.MULTILINE
    )
    return _rewritten(node, port, cause, {INTERFACES: text})


@saved
def saved_address_wrong(site: Site, rng: Random) -> Incident:
    """A host's or gateway's stanza has another address of its subnet."""
    hop = choose(rng, site.delivered).hop
    node, port = rng.choice(((hop.node, hop.out), (hop.next_node, hop.next_in)))
    wrong = f"{site.free_address(port, rng)}/{port.subnet.partition('/')[2]}"
    cause = f"{port.name} on {node.name} has {wrong} in place of {port.address}"
    return _edited(node, port, cause, f"address {port.address}", f"address {wrong}")


@saved
def saved_mask_missing(site: Site, rng: Random) -> Incident:
    """An address was written without its mask, so it stands alone and its routes cannot be added."""
    hop = choose(rng, site.hops).hop
    node, port = hop.node, hop.out
    cause = f"the address of {port.name} on {node.name} has no mask"
    return _edited(node, port, cause, f"address {port.address}", f"address {port.ip}")


@saved
def saved_gateway_wrong(site: Site, rng: Random) -> Incident:
    """A host's stanza names a gateway that is gone."""
    hop = choose(rng, site.leaving).hop
    host, port, wrong = hop.node, hop.out, site.free_address(hop.out, rng)
    return _edited(
        host, port, f"{host.name} uses {wrong} as its gateway", f"gateway {host.gateway}", f"gateway {wrong}"
    )


@saved
def saved_route_missing(site: Site, rng: Random) -> Incident:
    """The lines that add a router's routes to a LAN are missing."""
    flow, hop = choose(rng, site.routed)
    router, used = hop.node, hop.route
    assert used
    routes = tuple(route for route in router.routes if route.prefix != used.prefix or route.table)
    cause = f"{router.name} has no route to {site.subnet(flow.dst)}"
    return _rewritten(router, None, cause, files_of(router.model_copy(update={"routes": routes})))


@saved
def saved_null_route(site: Site, rng: Random) -> Incident:
    """A null route for one host was put among a router's boot commands."""
    flow, hop = choose(rng, site.forwarded)
    router, victim, line = hop.node, site.address(flow.dst), "iface lo inet loopback"
    new = f"{line}\n    up ip route add {rng.choice(('blackhole', 'unreachable'))} {victim}/32"
    return _edited(router, None, f"{router.name} has a null route for {flow.dst}", line, new)


@saved
def saved_mtu_small(site: Site, rng: Random) -> Incident:
    """A stanza still has the MTU of a tunnel that is gone."""
    hop = choose(rng, site.crossings(site.full_size)).hop
    node, port, mtu = hop.node, hop.out, rng.choice((1280, 1400, 1450, 1492))
    line = f"address {port.address}"
    return _edited(
        node, port, f"{port.name} on {node.name} has an MTU of {mtu}", line, f"{line}\n    mtu {mtu}"
    )


@saved
def interface_not_auto(site: Site, rng: Random) -> Incident:
    """An interface's stanza is right, but no `auto` line brings it up."""
    hop = choose(rng, site.leaving + site.delivered).hop
    node, port = hop.node, hop.out
    return _edited(node, port, f"{port.name} on {node.name} is not brought up", f"auto {port.name}", "")


@saved
def boot_command_fails(site: Site, rng: Random) -> Incident:
    """A stale command fails, and the routes below it are never added."""
    hop = choose(rng, site.routed).hop
    router, port, line = hop.node, hop.out, f"up ip route add {hop.route}"
    stale = f"up ip route add 198.18.{rng.randrange(256)}.0/24 via 198.51.100.{rng.randint(1, 250)}"
    cause = f"a command of {port.name} on {router.name} fails before its routes are added"
    return _edited(router, port, cause, line, f"{stale}\n    {line}")


@saved
def saved_bridge_lacks_port(site: Site, rng: Random) -> Incident:
    """A port is missing from a switch's `bridge_ports`."""
    found = choose(rng, site.switch_ports(site.pings))
    ports = bridge_ports(found.switch)
    kept = [name for name in ports if name != found.port.name]
    cause = f"{found.port.name} on {found.switch.name} is in no bridge"
    return _edited(
        found.switch, found.port, cause, " ".join(["bridge_ports", *ports]), " ".join(["bridge_ports", *kept])
    )


@saved
def forwarding_commented_out(site: Site, rng: Random) -> Incident:
    """The line that turns forwarding on is a comment."""
    router = choose(rng, site.forwarded).hop.node
    text = router.files[SYSCTLS].replace("net.ipv4.ip_forward", "#net.ipv4.ip_forward")
    return _rewritten(router, None, f"{router.name} does not forward", {SYSCTLS: text})


@saved
def sysctl_overridden(site: Site, rng: Random) -> Incident:
    """A hardening file, which is read last, turns off forwarding or the answers to pings."""
    flow, hop = choose(rng, site.forwarded)
    choices = (hop.node, "ip_forward = 0"), (site.network[flow.dst], "icmp_echo_ignore_all = 1")
    node, setting = rng.choice(choices)
    path = f"/etc/sysctl.d/{rng.randint(60, 99)}-{rng.choice(('hardening', 'baseline', 'audit'))}.conf"
    text = f"net.ipv4.conf.all.accept_source_route = 0\nnet.ipv4.{setting}\nnet.ipv4.tcp_syncookies = 1\n"
    return _rewritten(node, None, f"{path} on {node.name} sets {setting}", {path: text})


def _refiltered(at: Checkpoint, cause: str, rules: tuple[Rule, ...]) -> Incident:
    assert at.node.firewall
    firewall = at.node.firewall.with_rules(at.chain.hook, rules)
    return _rewritten(at.node, None, f"{at.node.name} {cause}", saved_with(at.node, firewall))


@saved
def saved_port_block(site: Site, rng: Random) -> Incident:
    """A rule that drops one service was saved with the firewall."""
    at = choose(rng, (point for point in checkpoints(site, site.services) if point.node.firewall))
    block = Rule(action="drop", protocol=at.flow.protocol, port=at.flow.port)
    return _refiltered(at, f"drops {at.flow.protocol}/{at.flow.port}", at.overruled_by(block, rng))


@saved
def saved_deny_rule_missing(site: Site, rng: Random) -> Incident:
    """The saved firewall lacks the rule that keeps the guests from the servers."""
    at = choose(rng, (point for point in sole_guards(site) if point.rule))
    return _refiltered(at, f"no longer stops {at.flow.src}", without(at.chain, at.rule))


@fault(layer="boot", suite="persist", saved=True, must_be_found=True)
def firewall_file_unloadable(site: Site, rng: Random) -> Incident:
    """One mistyped word keeps a whole firewall from loading, and leaves the machine open."""
    at = choose(rng, sole_guards(site))
    assert at.node.firewall
    path = RULESETS[at.node.firewall.backend]
    text = at.node.files[path].replace("ESTABLISHED", "ESTABLISED").replace("established", "establised")
    return _rewritten(at.node, None, f"{path} on {at.node.name} has a typing error", {path: text})
