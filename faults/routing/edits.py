"""What routing faults share: a mistake is an edit of frr.conf, and its repair the opposite edit in vtysh."""

import shlex
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, on
from arena.faults.site import Site
from arena.topologies.model.frr_conf import PATH, Config, Section
from arena.topologies.model.network import Interface, Node


class Edit(NamedTuple):
    section: Section
    was: str | None = None
    now: str | None = None
    overwritten: bool = False  # by giving `was` again, where taking `now` back would remove more


def config_of(router: Node) -> Config:
    return Config.parse(router.files.get(PATH, ""))


def vtysh(*lines: str) -> str:
    return "vtysh " + " ".join(f"-c {shlex.quote(line)}" for line in ("configure terminal", *lines))


def _undoing(edits: Iterable[Edit]) -> str:
    lines: list[str] = []
    for section, was, now, overwritten in edits:
        lines += section
        if now and not overwritten:
            lines.append(now.removeprefix("no ") if now.startswith("no ") else f"no {now}")
        lines += [*filter(None, [was]), *["exit"] * len(section)]
    return vtysh(*lines)


def misconfigured(
    router: Node, edits: list[Edit], cause: str, port: Interface | None = None, repair: str | None = None
) -> Incident:
    """The file has the mistake too, so a restart does not cure it, and no other copy has the right line."""
    config = config_of(router)
    for section, was, now, _ in edits:
        lines = config[section]
        at = lines.index(was) if was else len(lines)
        lines[at : at + bool(was)] = [now] if now else []
    inject = f"printf %s {shlex.quote(config.render())} >{PATH} && systemctl try-restart frr"
    return on(router, port, cause=cause, inject=inject, repair=repair or _undoing(edits))


def lans_of(site: Site, router: Node) -> list[Interface]:
    return [port for port in router.interfaces if site.paths.across(router, port)[0].kind != "router"]


def uplinks_of(site: Site, router: Node) -> list[Interface]:
    return [port for port in router.interfaces if port not in lans_of(site, router)]


def edge_routers(site: Site, rng: Random, *, bgp: bool) -> list[Node]:
    """Those with a LAN in a network of that protocol, the least connected first.

    A protocol routes around a single mistake, so most faults are on all of a router's uplinks.
    """
    routers = [
        r for r in site.network.of_kind("router") if r.units and bool(r.asn) == bgp and lans_of(site, r)
    ]
    return sorted(routers, key=lambda router: len(uplinks_of(site, router)) + 2 * rng.random())


def host_behind(site: Site, router: Node, rng: Random) -> Node:
    gateways = {port.ip for port in lans_of(site, router)}
    return rng.choice([host for host in site.network.of_kind("host") if host.gateway in gateways])


def filtering(router: Node, match: str, cause: str) -> Incident:
    """In a table of its own, whichever firewall the router has."""
    rules = (
        f"table inet copp {{ chain input {{ type filter hook input priority -5; {match} counter drop; }}; }}"
    )
    return on(router, cause=cause, inject=f"nft {shlex.quote(rules)}", repair="nft delete table inet copp")
