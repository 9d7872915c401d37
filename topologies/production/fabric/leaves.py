"""A leaf's routing: it announces its rack, and passes nothing on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from arena.topologies.production.fabric.plan import Leaf, Origin, Plan, Tag
from arena.topologies.production.fabric.speaker import Speaker


def _clauses(speaker: Speaker, origins: Iterable[Origin], *also: str) -> Iterator[list[str]]:
    """One for each set of tags, which it gives to the prefixes that should have them."""
    prefixes: dict[tuple[Tag, ...], list[str]] = defaultdict(list)
    for origin in origins:
        prefixes[origin.tags].append(origin.prefix)
    for tags, own in prefixes.items():
        if tags == ("loopback",) and not also:
            match = "match interface lo"
        else:
            match = speaker.within(f"own-{tags[-1]}", own, history=12 * (tags == ("rack",)))
        yield ["permit", *also, match, speaker.tagging(*tags)]


def _originate(speaker: Speaker, leaf: Leaf) -> list[str]:
    """Returns the policy for what it sends."""
    local, sources = speaker.path_list("local", "^$"), sorted({origin.source for origin in leaf.origins})
    if leaf.habit.origin == "aggregate":
        speaker.unicast += [f"aggregate-address {leaf.block} summary-only"] * leaf.aggregates
        speaker.unicast += [f"redistribute {source}" for source in sources]
        return [speaker.policy("fabric", "out", *_clauses(speaker, leaf.exported, f"match as-path {local}"))]
    rest = leaf.origins
    if leaf.habit.origin == "network":
        # Only for its own subnets, since `network` could take a route from BGP as proof of any other.
        for each in (origin for origin in rest if origin.source == "connected"):
            tag = speaker.route_map(f"tag-{each.tags[-1]}", ["permit", speaker.tagging(*each.tags)])
            speaker.unicast.append(f"network {each.prefix} route-map {tag}")
        rest = [origin for origin in rest if origin.source != "connected"]
        sources.remove("connected")
    if rest:
        chosen = speaker.route_map("originate", *_clauses(speaker, rest))
        speaker.unicast += [f"redistribute {source} route-map {chosen}" for source in sources]
    if leaf.habit.origin == "network":
        return [f"filter-list {local} out"]
    ours = speaker.tagged("rack", "loopback", "anycast", purpose="fabric")
    return [speaker.policy("fabric", "out", ["permit", f"match as-path {local}", ours])]


def _accept(speaker: Speaker, leaf: Leaf) -> str:
    plan, is_public = speaker.plan, any(host.machine.role == "web" for host in leaf.hosts)
    return speaker.policy(
        "fabric",
        "in",
        speaker.unwanted(14),
        ["deny", speaker.tagged("quarantine")] * (speaker.rng.random() < 0.5),
        [] if is_public else ["deny", speaker.within("default", ["0.0.0.0/0"])],
        ["permit", speaker.within("vteps", [f"{plan.loopbacks} ge 32"]), speaker.tagged("loopback")],
        ["permit", speaker.tagged("rack", "anycast", "external", purpose="routed")],
    )


def configure_leaf(plan: Plan, leaf: Leaf) -> None:
    speaker, rng = Speaker(plan, leaf), plan.rng
    guests = [(tenant, host) for tenant in plan.tenants for host in tenant.hosts if host.router is leaf]
    for host in (*leaf.hosts, *(host for _, host in guests)):
        speaker.describe(host.port, host.name)
    has_twin = sum(other.machine.asn == leaf.machine.asn for other in plan.leaves) > 1
    looping = [rng.choice(("allowas-in 1", "allowas-in origin"))] * has_twin
    unicast, evpn = [*looping, _accept(speaker, leaf), *_originate(speaker, leaf)], None
    if guests or rng.random() < 0.5:
        own = ["permit", f"match as-path {speaker.path_list('local', '^$')}"]
        evpn = [*looping, *speaker.open_policy("evpn", "in"), speaker.policy("evpn", "out", own)]
    speaker.peers("spines", leaf.up, unicast, evpn)
    speaker.evpn += ["advertise-all-vni"] * bool(evpn)
    for tenant, _ in guests:
        if tenant.target:
            own_rd = [f"rd {leaf.machine.loopback}:{tenant.vni}"] * leaf.habit.names_each_as
            targets = (f"route-target {way} {tenant.target}" for way in ("import", "export"))
            speaker.vnis[tenant.vni] = [*own_rd, *targets]
    speaker.finish()
