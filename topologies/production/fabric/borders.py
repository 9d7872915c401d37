"""Routing between the fabric and the world. Borders keep state, so both directions must take the same."""

from dataclasses import replace

from arena.topologies.production.fabric.plan import PARTNER, PUBLIC, Plan, Port, Router, Tag
from arena.topologies.production.fabric.speaker import Speaker


def _towards_wan(speaker: Speaker, border: Router, port: Port) -> None:
    plan, asn = speaker.plan, border.machine.asn
    is_backup = border is not plan.borders[0]
    tags: tuple[Tag, ...] = ("external", "backup") if is_backup else ("external",)
    theirs = ["0.0.0.0/0", f"{plan.offices} le 24", *[PARTNER] * (len(plan.outside) == 1)]
    direct = f"match as-path {speaker.path_list('wan', f'^{port.peer.asn}$')}"
    wanted = ["permit", direct, speaker.within("from-wan", theirs, history=40), speaker.tagging(*tags)]
    ours = speaker.within("announced", [plan.site, PUBLIC, *plan.leaked], history=20)
    longer = [f"set as-path prepend {asn} {asn} {asn}"] * is_backup
    lines = [
        speaker.policy("wan", "in", speaker.unwanted(40), wanted),
        speaker.policy("wan", "out", ["permit", ours, *longer, "set community none"]),
        speaker.limit(len(theirs)),
    ]
    speaker.peers("wan", [port], lines, general=["ttl-security hops 1"])


def _towards_partner(speaker: Speaker, border: Router, port: Port) -> None:
    """Its traffic takes the other border than the WAN's."""
    plan = speaker.plan
    is_backup = border is plan.borders[0]
    tags: tuple[Tag, ...] = ("external", "backup") if is_backup else ("external",)
    metric = f"set metric {speaker.rng.choice((200, 300, 500) if is_backup else (10, 50, 100))}"
    lines = [
        f"prefix-list {speaker.prefix_list('from-partner', [PARTNER], history=10)} in",
        speaker.policy("b2b", "in", ["permit", speaker.tagging(*tags)]),
        speaker.policy("b2b", "out", ["permit", speaker.within("site", [plan.site]), metric]),
        speaker.limit(1),
    ]
    speaker.peers("partner", [port], lines, general=[f"local-as {plan.known_as} no-prepend replace-as"])


def configure_border(plan: Plan, border: Router) -> None:
    speaker = Speaker(plan, border)
    for block in (plan.site, PUBLIC):
        speaker.unicast.append(f"aggregate-address {block}{' summary-only' * (plan.rng.random() < 0.5)}")
    speaker.announce_loopback()
    inside = [f"{plan.site} ge 22", f"{PUBLIC} ge 28", f"{plan.loopbacks} ge 32", f"{plan.services} ge 32"]
    taking = speaker.policy("fabric", "in", ["permit", speaker.within("inside", [*inside, *plan.leaked], 30)])
    own = ["permit", f"match as-path {speaker.path_list('local', '^$')}", speaker.tagged("loopback")]
    sending = speaker.policy("fabric", "out", ["permit", speaker.tagged("external")], own)
    speaker.peers("supers", border.up, [taking, sending])
    for port in border.down:
        is_wan = port.peer is plan.outside[0].machine
        (_towards_wan if is_wan else _towards_partner)(speaker, border, port)
    speaker.finish()


def configure_outside(plan: Plan, outer: Router) -> None:
    speaker, is_wan = Speaker(plan, outer), outer is plan.outside[0]
    own = [host.subnet for role in ("office", "partner") for host in plan.hosts[role] if host.router is outer]
    speaker.unicast += [f"network {subnet}" for subnet in own]
    lines = [
        f"prefix-list {speaker.prefix_list('customer', [plan.site, PUBLIC, f'{plan.former} le 32'])} in",
        f"prefix-list {speaker.prefix_list('own', own)} out",
        *["default-originate"] * is_wan,
    ]
    ports = [
        port if is_wan else port._replace(peer=replace(port.peer, asn=plan.known_as)) for port in outer.up
    ]
    speaker.peers("customer", ports, lines, general=["ttl-security hops 1"] * is_wan)
    speaker.finish()
