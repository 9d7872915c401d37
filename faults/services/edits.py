"""What faults in services share: edits of the rules that a node's setup loads, and of dnsmasq's file."""

import re
from functools import partial
from random import Random

from arena.faults.catalogue import Incident, fault, on, switched
from arena.faults.site import Site
from arena.protocol import Flow
from arena.topologies.designs.services import DNSMASQ
from arena.topologies.model.boot_files import SCRIPT
from arena.topologies.model.network import Node

NEEDS = ("dnsmasq", "ipv6", "nat", "vxlan")  # every network of the suite has all of these
services_fault = partial(fault, suite="services", needs=NEEDS)
dnsmasq_fault = partial(services_fault, layer="dnsmasq", saved=True)
_RULE = re.compile(r"^(ip6?tables(?: -t \w+)?) -A (\w+) (.*)$", re.MULTILINE)


def in_script(incident: Incident, node: Node, right: str, wrong: str) -> Incident:
    """When it is saved, the node's setup has `wrong` in the place of `right`."""
    return incident._replace(files={SCRIPT: f"{node.setup}\n".replace(right, wrong, 1)})


def reloaded(node: Node, rng: Random) -> str:
    """Another repair: the rules that the node's setup loads, in place of all that those chains have."""
    rules = _RULE.findall(node.setup)
    flushes = dict.fromkeys(f"{program} -F {chain}" for program, chain, _ in rules)
    return " && ".join([*flushes, *(f"{program} -A {chain} {rule}" for program, chain, rule in rules)])


def rule_changed(node: Node, part: str, wrong: str | None, cause: str) -> Incident:
    """The first rule that holds `part` has `wrong` in its place, or without one is gone."""
    rules = _RULE.findall(node.setup)
    program, chain, rule = next(each for each in rules if each[0].startswith("iptables") and part in each[2])
    at = f"{chain} {[each[2] for each in rules if each[:2] == (program, chain)].index(rule) + 1}"
    incident = on(
        node,
        cause=f"{node.name} {cause}",
        inject=f"{program} -D {at}" if wrong is None else f"{program} -R {at} {rule.replace(part, wrong)}",
        repair=f"{program} {'-I' if wrong is None else '-R'} {at} {rule}",
    )
    line = f"{program} -A {chain} {rule}\n"
    return in_script(incident, node, line, "" if wrong is None else line.replace(part, wrong))


def rule_added(node: Node, program: str, rule: str, cause: str) -> Incident:
    return switched(node, f"{node.name} {cause}", f"{program} %s {rule}", "-I", "-D")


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
    )._replace(files={DNSMASQ: server.files[DNSMASQ].replace(f"{right}\n", f"{wrong}\n")})


def by_name(site: Site, rng: Random) -> Flow:
    return rng.choice([flow for flow in site.intent.flows if flow.at and flow.at[-1].isalpha()])
