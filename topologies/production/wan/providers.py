"""Two providers, which peer with each other and prefer their customers' routes. Each has a probe of ours."""

from typing import NamedTuple

from arena.topologies.production.builder import Machine
from arena.topologies.production.wan.plan import PRIVATE, Plan, nth
from arena.topologies.production.wan.router import Router

_CUSTOMER, _PEER, _BACKUP, _PEERS_BACKUP = 200, 100, 50, 40  # local preferences
_PRIVATE_AS = "_(6451[2-9]|645[2-9][0-9]|64[6-9][0-9][0-9]|65[0-5][0-9][0-9])_"


class Provider(NamedTuple):
    router: Router
    links: str  # it announces none of these, or a route could be its own next hop and flap
    probe: Machine
    backup: str  # the community by which a customer ranks its route below a peer's

    def link(self, number: int) -> str:
        return f"{nth(self.links, 4 * number)}/30"


def _provider(plan: Plan, name: str, asn: int, second_octet: int) -> Provider:
    rng = plan.rng
    router = plan.router(f"isp-{name}", "provider", asn)
    router.machine.is_foreign = True
    block, *others = (
        f"198.{second_octet}.{n}.0/22" for n in rng.sample(range(4, 128, 4), rng.randint(6, 12))
    )
    router.machine.loopback = nth(block, 255)
    probe = plan.builder.add(Machine(f"probe-{name}", "host", "rented-probe", gateway=nth(block, 257)))
    plan.builder.cable(
        router.machine, probe, f"{probe.gateway}/24", f"{nth(block, 256 + rng.randint(9, 99))}/24"
    )
    for prefix in (block, *others):
        router.frr[()].append(f"ip route {prefix} blackhole")
        router.unicast.append(f"network {prefix}")
    return Provider(router, f"198.{second_octet}.0.0/24", probe, f"{asn}:{rng.choice((50, 70, 80, 3070))}")


def add_providers(plan: Plan, asns: list[int]) -> list[Provider]:
    """The primary is first."""
    names, octets = plan.rng.sample("ab", 2), plan.rng.sample((18, 19), 2)
    both = [_provider(plan, *each) for each in zip(names, asns, octets, strict=True)]
    policies = []
    for own, other in (both, both[::-1]):
        router = own.router
        # If a customer asks both for a backup, each keeps its own. Otherwise the first to speak would win.
        theirs = router.match_community("peers-backup", other.backup)
        inward = router.route_map(
            "peer-in",
            ["permit", theirs, f"set local-preference {_PEERS_BACKUP}"],
            ["permit", f"set local-preference {_PEER}"],
        )
        policies.append([f"route-map {inward} in", f"route-map {router.route_map('all', ['permit'])} out"])
    plan.session(
        plan.cable(both[0].router, both[1].router, subnet=both[0].link(1)), policies[0], policies[1], both=()
    )
    return both


def customer_policy(provider: Provider) -> list[str]:
    """It trusts a customer with any public prefix, so a leak draws traffic."""
    router = provider.router
    refused = ["0.0.0.0/0", "0.0.0.0/0 ge 25", *(f"{block} le 32" for block in PRIVATE)]
    is_backup = router.match_community("backup", provider.backup)
    inward = router.route_map(
        "customer-in",
        ["deny", router.match_prefixes("refused", refused)],
        ["deny", f"match as-path {router.path_list('private', _PRIVATE_AS)}"],
        ["permit", is_backup, f"set local-preference {_BACKUP}", f"set community {provider.backup}"],
        ["permit", f"set local-preference {_CUSTOMER}", "set community none"],
    )
    outward = router.route_map("customer-out", ["permit", "set community none"])
    return ["default-originate", f"route-map {inward} in", f"route-map {outward} out"]
