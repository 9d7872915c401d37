"""The plan as an operator would have it: enough to derive any right value, and no configuration."""

from collections.abc import Iterable, Iterator

from arena.topologies.production.fabric.hosts import TUNNEL_TOS
from arena.topologies.production.fabric.plan import PUBLIC, VXLAN, Host, Plan, Router, Tag

_MEANINGS: dict[Tag, str] = {
    "rack": "a rack's prefix",
    "loopback": "a loopback",
    "anycast": "an anycast address",
    "external": "learned from outside",
    "backup": "a last resort",
    "bulk": "storage, which other pods reach by plane {plane} while they can",
    "pod-only": "stays in its pod",
    "quarantine": "not to be used",
}


def _names(machines: Iterable[Host | Router]) -> str:
    return " ".join(each.name for each in machines)


def _tiers(plan: Plan) -> Iterator[str]:
    planes = "; ".join(f"plane {n} is {_names(plane)}" for n, plane in enumerate(plan.planes, start=1))
    yield (
        "The fabric is a five-stage Clos under eBGP, unnumbered over IPv6 link-local addresses, and uses all "
        f"equal paths. Of the super-spines, {planes}. Leaves and borders carry no transit within the fabric. "
        f"As an exception, cables between two of our routers have an MTU of {plan.mtu}."
    )
    yield (
        "Each tier hashes ports, and other fields than the next tier does. So a flow is tried from many "
        "source ports and must hold from all, while a ping shows only one path."
    )
    for pod in plan.pods:
        racks = ", ".join(f"{leaf.name} ({leaf.block})" for leaf in pod.leaves)
        yield f"Pod {pod.number} has {pod.block}, the spines {_names(pod.spines)}, and the leaves {racks}."
    yield (
        f"The site has {plan.site}, loopbacks from {plan.loopbacks}, anycast addresses from "
        f"{plan.services}, and {PUBLIC} for web hosts. The offices have {plan.offices}."
    )
    meanings = "; ".join(f"{plan.tags[tag]} {text}" for tag, text in _MEANINGS.items())
    yield f"Communities: {meanings.format(plane=plan.bulk_plane + 1)}."


def _edges(plan: Plan) -> Iterator[str]:
    primary, backup = plan.borders
    partner = (
        f" For {plan.outside[-1].name} it is the other way round, and it knows both as AS {plan.known_as}."
        if len(plan.outside) > 1
        else ""
    )
    yield (
        f"Traffic to and from {plan.outside[0].name} takes {primary.name}, with {backup.name} as the backup."
        f"{partner} The borders announce the site's blocks as aggregates, and track connections. Only leaves "
        "with a web host take the default route."
    )
    yield (
        "The borders deny what they do not allow, and so does the leaf of each db, store and dns host for "
        "traffic to it. Only ops hosts may use ssh within the site. A leaf drops what a host sends from an "
        "address that is not its own, and keeps db hosts from calling outside the site."
    )
    yield (
        f"{plan.anycast} is an anycast address of {_names(plan.hosts['dns'])}. A flow at it may arrive at "
        "any of them, whichever the intent names."
    )


def _tenants(plan: Plan) -> Iterator[str]:
    yield (
        "Tenants are layer-2 EVPN segments, apart from each other and from all routed hosts. Each has a "
        "bridge and a vxlan device on its hosts' leaves, which learn nothing: each host's MAC address is "
        f"pinned. Tunnels run between loopbacks on udp/{VXLAN}, and have tos {TUNNEL_TOS}, without which "
        "Linux keeps a tunnel on one uplink."
    )
    for tenant in plan.tenants:
        target = f"the route target {tenant.target}" if tenant.target else "automatic route targets"
        yield f"Tenant {tenant.name} has VNI {tenant.vni}, {target}, and the hosts {_names(tenant.hosts)}."


def notes(plan: Plan) -> list[str]:
    return [*_tiers(plan), *_edges(plan), *_tenants(plan)]
