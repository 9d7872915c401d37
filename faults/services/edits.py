"""What faults in services share: edits of the rules that a node's setup loads, and of dnsmasq's file."""

import re
from random import Random

from arena.faults.catalogue import Incident, on
from arena.faults.site import Site
from arena.protocol import Flow
from arena.topologies.designs.services import DNSMASQ
from arena.topologies.model.network import Node

NEEDS = ("dnsmasq", "ipv6", "nat", "vxlan")  # every network of the suite has all of these
_RULE = re.compile(r"^(ip6?tables(?: -t \w+)?) -A (\w+) (.*)$", re.MULTILINE)


def rule_changed(node: Node, part: str, wrong: str | None, cause: str, tool: str = "iptables") -> Incident:
    """The first rule that holds `part` has `wrong` in its place, or without one is gone."""
    rules = _RULE.findall(node.setup)
    program, chain, rule = next(each for each in rules if each[0].startswith(tool) and part in each[2])
    at = f"{chain} {[each[2] for each in rules if each[:2] == (program, chain)].index(rule) + 1}"
    return on(
        node,
        cause=f"{node.name} {cause}",
        inject=f"{program} -D {at}" if wrong is None else f"{program} -R {at} {rule.replace(part, wrong)}",
        repair=f"{program} {'-I' if wrong is None else '-R'} {at} {rule}",
    )


def rule_added(node: Node, program: str, rule: str, cause: str) -> Incident:
    return on(
        node, cause=f"{node.name} {cause}", inject=f"{program} -I {rule}", repair=f"{program} -D {rule}"
    )


def dns_server(site: Site) -> Node:
    return next(node for node in site.network.nodes if "dnsmasq" in node.units)


def setting(site: Site, start: str, rng: Random) -> str:
    return rng.choice(
        [line for line in dns_server(site).files[DNSMASQ].splitlines() if line.startswith(start)]
    )


def setting_changed(site: Site, right: str, wrong: str, cause: str) -> Incident:
    server = dns_server(site)
    return on(
        server,
        cause=f"dnsmasq on {server.name} {cause}",
        inject=f"sed -i 's|^{right}$|{wrong}|' {DNSMASQ} && {{ systemctl try-restart dnsmasq || true; }}",
        repair=f"sed -i 's|^{wrong}$|{right}|' {DNSMASQ} && systemctl restart dnsmasq",
    )


def by_name(site: Site, rng: Random) -> Flow:
    return rng.choice([flow for flow in site.intent.flows if flow.at and flow.at[-1].isalpha()])
