"""The policy of spines and super-spines. Neither aggregates, or a lost cable would make a black hole."""

from collections.abc import Iterator

from arena.topologies.production.fabric.plan import PUBLIC, Leaf, Plan, Pod, Router, is_within
from arena.topologies.production.fabric.speaker import Speaker


def _rack_prefixes(leaf: Leaf) -> Iterator[str]:
    """Its subnets as a range, and whatever else it has one by one."""
    yield leaf.block if leaf.aggregates else f"{leaf.block} ge 24 le 26"
    for each in leaf.exported:
        if "rack" in each.tags and (each.source != "connected" or not is_within(each.prefix, leaf.block)):
            yield each.prefix


def _last_resort(speaker: Speaker) -> list[str]:
    return ["permit", speaker.tagged("backup"), f"set local-preference {speaker.rng.choice((20, 50, 80))}"]


def _towards_leaves(speaker: Speaker, pod: Pod, spine: Router) -> None:
    plan = speaker.plan
    sending = speaker.policy("leaves", "out", ["deny", speaker.tagged("quarantine")], ["permit"])
    evpn = speaker.open_policy("evpn", "in", "out")
    if not spine.habit.has_groups:
        for port in sorted(spine.down):
            leaf = next(leaf for leaf in pod.leaves if leaf.machine is port.peer)
            rest = (each.prefix for each in leaf.exported if "rack" not in each.tags)
            own = speaker.prefix_list(f"from-{leaf.name}", (*_rack_prefixes(leaf), *rest), history=6)
            lines = [f"prefix-list {own} in", sending, speaker.limit(len(leaf.exported))]
            speaker.peers(leaf.name, [port], lines, evpn)
        return
    racks = (prefix for leaf in pod.leaves for prefix in _rack_prefixes(leaf))
    direct = f"match as-path {speaker.path_list('neighbour', '^[0-9]+$')}"
    taking = speaker.policy(
        "leaves",
        "in",
        speaker.unwanted(14),
        ["permit", direct, speaker.within(f"pod{pod.number}-racks", racks, history=24)],
        ["permit", direct, speaker.within("loopbacks", [f"{plan.loopbacks} ge 32"])],
        ["permit", direct, speaker.within("anycast", [f"{plan.services} ge 32"]), speaker.tagged("anycast")],
    )
    most = max(len(leaf.exported) for leaf in pod.leaves)
    speaker.peers("leaves", spine.down, [taking, sending, speaker.limit(most)], evpn)


def configure_spine(plan: Plan, pod: Pod, spine: Router) -> None:
    speaker = Speaker(plan, spine)
    speaker.announce_loopback()
    _towards_leaves(speaker, pod, spine)
    ours = speaker.tagged("rack", "loopback", "anycast", purpose="fabric")
    taking = speaker.policy(
        "supers",
        "in",
        speaker.unwanted(14),
        ["deny", speaker.within("own-pod", [f"{pod.block} le 32"])],
        _last_resort(speaker),
        ["permit", speaker.tagged("external")],
        ["permit", ours],
    )
    sending = speaker.policy("supers", "out", ["deny", speaker.tagged("pod-only")], ["permit", ours])
    speaker.peers("supers", spine.up, [taking, sending], speaker.open_policy("evpn", "in", "out"))
    speaker.finish()


def _towards_spines(speaker: Speaker, top: Router) -> None:
    plan, asn = speaker.plan, top.machine.asn
    ports = [port for port in top.down if port.peer.role == "spine"]
    near = speaker.path_list(
        "pods", *(f"^{n}{rest}$" for n in sorted(p.peer.asn or 0 for p in ports) for rest in ("", "_[0-9]+"))
    )
    racks = (*(f"{pod.block} ge 22" for pod in plan.pods), f"{PUBLIC} ge 28 le 28", *plan.leaked)
    taking = speaker.policy(
        "pods",
        "in",
        speaker.unwanted(14),
        ["permit", speaker.tagged("rack"), speaker.within("racks", racks, history=36)],
        [
            "permit",
            speaker.within("infrastructure", (f"{each} ge 32" for each in (plan.loopbacks, plan.services))),
        ],
    )
    shuns_bulk = top not in plan.planes[plan.bulk_plane]
    longer = ["permit", speaker.tagged("bulk"), f"set as-path prepend {asn} {asn}"] if shuns_bulk else []
    sending = speaker.policy("pods", "out", ["deny", speaker.tagged("quarantine")], longer, ["permit"])
    most = max(1 + sum(len(leaf.exported) for leaf in pod.leaves) for pod in plan.pods)
    targets = (f"RT:{tenant.target or f'[0-9]+:{tenant.vni}'}" for tenant in plan.tenants)
    known = speaker.policy("tenants", "in", ["permit", speaker.targeted("tenants", targets)])
    unicast = [taking, sending, f"filter-list {near} in", speaker.limit(most)]
    speaker.peers("pods", ports, unicast, [known, *speaker.open_policy("evpn", "out")])


def configure_super_spine(plan: Plan, top: Router) -> None:
    speaker = Speaker(plan, top)
    speaker.announce_loopback()
    _towards_spines(speaker, top)
    taking = speaker.policy(
        "borders",
        "in",
        ["deny", speaker.within("site", [f"{plan.site} le 32", f"{PUBLIC} le 32"])],
        _last_resort(speaker),
        ["permit", speaker.tagged("external", "loopback", purpose="from-borders")],
    )
    ours = speaker.tagged("rack", "loopback", "anycast", purpose="fabric")
    sending = speaker.policy("borders", "out", ["permit", ours])
    speaker.peers("borders", [port for port in top.down if port.peer.role == "border"], [taking, sending])
    speaker.finish()
