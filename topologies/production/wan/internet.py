"""The way out: two firewalls, two edge routers and two providers.

BGP passes through the firewalls. The default route goes in and the public prefixes go out, so one that has
lost either side draws no traffic from the other, and both directions move to its twin together.
"""

from arena.topologies.model.values import DEFAULT
from arena.topologies.production.habits import unused_prefixes
from arena.topologies.production.wan.circuits import ranking
from arena.topologies.production.wan.core import Core
from arena.topologies.production.wan.plan import PREFERRED, PRIVATE, STANDBY, Cable, Plan, nth
from arena.topologies.production.wan.providers import add_providers, customer_policy
from arena.topologies.production.wan.router import Router

_DOCUMENTATION = ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")
_MARTIANS = ("0.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", *PRIVATE)


class Internet:
    """In each list, the active or primary one is first."""

    def __init__(self, plan: Plan, core: Core) -> None:
        self._plan, rng = plan, plan.rng
        self.clients, self.services = self.public = rng.sample(_DOCUMENTATION, 2)
        numbers = iter(rng.sample(range(4, 250), 6))
        self.nat = {name: nth(self.clients, next(numbers)) for name in ("staff", "guest", "listed")}
        self.nat |= {name: nth(self.services, next(numbers)) for name in ("web", "mail", "forward")}
        asn, *theirs = rng.sample(range(64496, 64512), 3)
        self.firewalls = plan.twins("fw", "firewall", next(plan.asns))
        self.edges = plan.twins("edge", "internet-edge", asn)
        self.providers = add_providers(plan, theirs)
        self.probes = [each.probe for each in self.providers]
        self.inside = [self._join_core(number, home) for number, home in enumerate(core.homes())]
        self.outside = [[self._join_edge(number, edge) for edge in self.edges] for number in range(2)]
        plan.session(plan.cable(*self.edges), ["next-hop-self"], ["next-hop-self"])
        self.uplinks = [self._join_provider(number) for number in range(2)]

    def _join_core(self, number: int, home: Router) -> Cable:
        plan, firewall = self._plan, self.firewalls[number]
        # Not strict, since what comes by one edge may be answered by the other.
        firewall.sysctl("conf.all.rp_filter", 2)
        blocks = [plan.corporate, plan.acquired]
        home.frr[()] += [f"ip route {prefix} blackhole" for prefix in self.public]
        home.unicast.extend(f"network {prefix}" for prefix in self.public)
        for block in blocks:
            home.aggregate(block)
        theirs = [
            f"prefix-list {home.prefix_list('default', [DEFAULT])} in",
            f"route-map {home.route_map('firewall-in', *ranking(plan, home))} in",
            f"prefix-list {home.prefix_list('to-firewall', [*blocks, *self.public])} out",
        ]
        rank = f"set community {(plan.communities.primary, plan.communities.backup)[number]}"
        default = firewall.match_prefixes("default", [DEFAULT])
        own = [
            f"prefix-list {firewall.prefix_list('inside', [*blocks, *self.public])} in",
            f"route-map {firewall.route_map('inside-out', ['permit', default, rank])} out",
        ]
        plan.session(cable := plan.cable(firewall, home), own, theirs)
        return cable

    def _join_edge(self, number: int, edge: Router) -> Cable:
        firewall, asn = self.firewalls[number], self.firewalls[number].machine.asn
        rank = f"set local-preference {PREFERRED if edge is self.edges[0] else STANDBY}"
        inward = firewall.route_map(f"{edge.name}-in", ["permit", firewall.match_prefixes("default"), rank])
        longer = [f"set as-path prepend {asn} {asn}"] * number
        public = firewall.match_prefixes("public", self.public)
        outward = firewall.route_map("outside-out", ["permit", public, *longer])
        theirs = [
            f"prefix-list {edge.prefix_list('public', self.public)} in",
            f"prefix-list {edge.prefix_list('default', [DEFAULT])} out",
        ]
        cable = self._plan.cable(firewall, edge)
        self._plan.session(cable, [f"route-map {inward} in", f"route-map {outward} out"], theirs)
        return cable

    def _join_provider(self, number: int) -> Cable:
        edge, provider, rng = self.edges[number], self.providers[number], self._plan.rng
        abusers = unused_prefixes("198.18.128.0/17", rng.randint(15, 40), rng)
        refused = [f"deny {prefix} le 32" for prefix in (*_MARTIANS, *self.public, *abusers)]
        sane = edge.match_prefixes("sane", [*refused, "0.0.0.0/0 le 24"])
        rank = f"set local-preference {(PREFERRED, STANDBY)[number]}"
        inward = edge.route_map(f"{provider.router.name}-in", ["permit", sane, rank])
        spare = edge.match_prefixes(f"{provider.router.name}-backup", [self.public[1 - number]])
        ours = edge.match_prefixes("public")
        if edge.team.shares_policy:  # FRR 8 removes the private numbers before it matches this, and 9 after
            ours = f"match as-path {edge.path_list('ours', f'(^|_{self._plan.asn})$')}"
        outward = edge.route_map(
            f"{provider.router.name}-out",
            ["permit", spare, f"set community {provider.backup}"],
            ["permit", ours, "set community none"],
        )
        own = [f"route-map {inward} in", f"route-map {outward} out", "remove-private-AS"]
        own.append(f"maximum-prefix {rng.choice((40, 50, 100))}")
        cable = self._plan.cable(provider.router, edge, subnet=provider.link(rng.randint(2, 40))).back
        self._plan.session(cable, own, customer_policy(provider), both=())
        return cable
