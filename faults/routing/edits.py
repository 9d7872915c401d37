"""What routing faults share: a mistake is an edit of frr.conf, and its repair the opposite edit in vtysh."""

import shlex
from collections.abc import Iterable
from functools import partial
from random import Random
from typing import NamedTuple

from arena.faults.catalogue import Incident, fault, on
from arena.faults.mutation.frr import Frr
from arena.faults.mutation.lines import Edit as FileEdit
from arena.faults.mutation.lines import Line
from arena.faults.site import Site, first
from arena.faults.static.firewall_edits import lacks_table
from arena.faults.units import rebuilt
from arena.protocol import Command
from arena.topologies.model.frr_conf import PATH, Section, conf_files, config_of, sections, vtysh
from arena.topologies.model.network import Interface, Node

frr_fault = partial(fault, layer="frr", suite="routing", needs=("frr",), saved=True, other_repair=rebuilt)


class Edit(NamedTuple):
    section: Section
    was: str | None = None
    now: str | None = None
    overwritten: bool = False  # by giving `was` again, where taking `now` back would remove more


def _undoing(edits: Iterable[Edit]) -> str:
    lines: list[str] = []
    for section, was, now, overwritten in edits:
        lines += section
        if now and not overwritten:
            lines.append(now.removeprefix("no ") if now.startswith("no ") else f"no {now}")
        lines += [*filter(None, [was]), *["exit"] * len(section)]
    return vtysh(*lines)


def _while_running(edits: list[Edit]) -> str:
    """Only if the lines are as planned, and with no restart, which would lose what an agent has not saved."""
    guards = ["config=$(vtysh -c 'show running-config')"]
    for section, was, now, _ in edits:
        within = f"/^{section[0]}$/,/^exit$/" if section else ""
        has = f"sed -n '{within}s/^ *//p' <<<\"$config\" | grep -qxF "
        guards += [f"{has}{shlex.quote(was)}" if was else f"! {has}{shlex.quote(str(now))}"]
    doing = _undoing(edit._replace(was=edit.now, now=edit.was) for edit in edits)
    return " && ".join([*guards, f"{{ {doing} || {{ {_undoing(edits)}; false; }}; }}"])


def _in_own_files(router: Node, edits: list[Edit]) -> str:
    """A user's file keeps its order and its comments, or it would stand out."""
    frr, files, commands = Frr(), conf_files(router.files), []
    for section, was, now, _ in edits:
        known = [
            (path, line) for path, text in files.items() for own, line in sections(text) if own == section
        ]
        if known and (section or was):
            path, last = next(each for each in known[::-1] if was in (None, each[1]))
            lines = (
                text and Line(router.name, frr, path, section, text, None if section else last)
                for text in (was, now)
            )
            commands.append(frr.saving([FileEdit(*(line or None for line in lines))]))
        else:
            path = PATH if PATH in files else first(each for each in files if "zebra" not in each)
            added = "".join(f"{' ' * depth}{line}\n" for depth, line in enumerate((*section, now)))
            commands.append(f"printf '\\n%s' {shlex.quote(added)} >>{path}")
    return " && ".join(commands)


def misconfigured(
    router: Node, edits: list[Edit], cause: str, port: Interface | None = None, repair: str | None = None
) -> Incident:
    """The file has the mistake too, so a restart does not cure it, and no other copy has the right line."""
    config = config_of(router)
    for section, was, now, _ in edits:
        lines = config[section]
        at = lines.index(was) if was else len(lines)
        lines[at : at + bool(was)] = [now] if now else []
    saving = (
        _in_own_files(router, edits)
        if router.is_scripted
        else f"printf %s {shlex.quote(config.render())} >{PATH}"
    )
    inject = f"{saving} && systemctl try-restart frr"
    incident = on(router, port, cause=cause, inject=inject, repair=repair or _undoing(edits))
    guarded = (Command(router.name, _while_running(edits)),)
    return incident._replace(places=(router.name,), guarded=guarded, files={PATH: config.render()})


def or_at_neighbour(site: Site, incident: Incident) -> Incident:
    """Where a router disagrees with its only neighbour, either can be said to be wrong."""
    router = site.network[incident.repair[0].machine]
    others = [site.paths.across(router, port)[0].name for port in uplinks_of(site, router)]
    return incident._replace(places=(router.name, *others * (len(others) == 1)))


def lan_ports(site: Site, router: Node) -> list[Interface]:
    return [port for port in router.ports if port.address and port not in uplinks_of(site, router)]


def uplinks_of(site: Site, router: Node) -> list[Interface]:
    joined = {
        e.interface for each in site.network.adjacencies for e in (each.a, each.b) if e.node == router.name
    }
    if router.is_scripted:  # it may share a segment with them
        return [port for port in router.ports if port.name in joined]
    return [port for port in router.ports if site.paths.across(router, port)[0].kind == "router"]


def edge_routers(site: Site, rng: Random, *, bgp: bool) -> list[Node]:
    """Those with a LAN in a network of that protocol, the least connected first.

    A protocol routes around a single mistake, so most faults are on all of a router's uplinks.
    """
    routers = [
        r
        for r in site.network.of_kind("router")
        if r.units and bool(r.asn) == bgp and (uplinks_of if r.is_scripted else lan_ports)(site, r)
    ]
    return sorted(routers, key=lambda router: len(uplinks_of(site, router)) + 2 * rng.random())


def host_behind(site: Site, router: Node, rng: Random) -> Node:
    gateways = {port.ip for port in lan_ports(site, router)}
    return rng.choice([host for host in site.network.of_kind("host") if host.gateway in gateways])


def filtering(router: Node, match: str, cause: str) -> Incident:
    """In a table of its own, whichever firewall the router has."""
    rules = (
        f"table inet copp {{ chain input {{ type filter hook input priority -5; {match} counter drop; }}; }}"
    )
    inject, repair = f"nft {shlex.quote(rules)}", "nft delete table inet copp"
    return on(router, cause=cause, inject=inject, repair=repair, guard=lacks_table("inet copp"))


def excepted(router: Node, rng: Random) -> str:
    """Another repair of `filtering`, which leaves its rule."""
    return "nft insert rule inet copp input accept"
