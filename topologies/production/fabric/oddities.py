"""Lines that look like leftovers and carry real traffic, or keep it out. No brief lists that traffic."""

from collections.abc import Sequence
from typing import Literal

from arena.protocol import Expectation
from arena.topologies.model.network import Unlisted
from arena.topologies.production.fabric.filters import ticket
from arena.topologies.production.fabric.plan import (
    GUARDED,
    INTERNET,
    NTP,
    PUBLIC,
    Host,
    Origin,
    Plan,
    Source,
    Tag,
    address,
    is_within,
    part,
)
from arena.topologies.production.fabric.rulesets import Rule, only

Protocol = Literal["tcp", "udp"]
_CONFINED = 110  # a routing table
_PORTS = (1099, 2181, 3000, 4369, 5044, 6379, 7001, 7199, 8125, 8500, 9042, 9092, 9100, 9187, 10050, 27000)


class _Oddities:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._rng, self._hosts = plan, plan.rng, plan.hosts
        self._ports = iter(self._rng.sample(_PORTS, len(_PORTS)))
        self._numbers = iter(self._rng.sample(range(20, 120), 20))
        self._open = [host for pod in plan.pods for host in pod.hosts if host.machine.role not in GUARDED]

    def _one(self, *roles: str) -> Host:
        return self._rng.choice([host for role in roles for host in self._hosts[role]])

    def _far_from(self, host: Host) -> Host:
        pod = self._plan.pod_of(host)
        return self._rng.choice([other for other in self._open if other not in pod.hosts])

    def _note(
        self,
        story: str,
        ends: tuple[Host, Host],
        at: str | None = None,
        expected: Expectation = "reachable",
        service: tuple[Protocol, int] | None = None,
    ) -> Rule:
        """Returns the rule that would let just that through."""
        (src, dst), (protocol, port) = ends, service or ("udp" if at else "tcp", next(self._ports))
        self._plan.builder.unlisted.append(
            Unlisted(
                story=story,
                src=src.name,
                dst=dst.name,
                protocol=protocol,
                port=port,
                expected=expected,
                at=at,
            )
        )
        return Rule("accept", only(src.ip), only(at or dst.ip), protocol, [port], comment=ticket(self._plan))

    def _behind(self, host: Host, prefix: str, source: Source, *tags: Tag, is_saved: bool = True) -> str:
        """Routes a prefix to the host, and returns the address that it has in it."""
        leaf, own = self._plan.leaf_of(host), address(prefix, 0 if prefix.endswith("/32") else 2)
        host.machine.setup.append(f"ip address add {own}/32 dev lo")
        host.others.append(prefix)
        if source == "kernel":
            leaf.machine.setup.append(f"ip route add {prefix} via {host.ip}")
        else:
            (leaf.machine.frr if is_saved else leaf.machine.unsaved)[()].append(
                f"ip route {prefix} {host.ip}"
            )
        leaf.origins.append(Origin(prefix, source, ("rack", *tags)))
        return own

    def _spare(self, host: Host) -> str:
        """From the last quarter of its rack, which has no subnets."""
        return f"{address(part(self._plan.leaf_of(host).block, 24, 3), next(self._numbers))}/32"

    def moved_server(self) -> None:
        plan, host = self._plan, self._one("app")
        plan.leaked.append(prefix := f"{address(plan.former, next(self._numbers))}/32")
        at, story = (
            self._behind(host, prefix, "static"),
            "a server that kept its address when its site closed",
        )
        self._note(story, (self._far_from(host), host), at)
        rule = self._note(story, (self._one("office"), host), at)
        for border in plan.borders:
            border.exceptions.append(rule)

    def containers(self) -> None:
        host = self._one("app", "ops")
        at = self._behind(host, part(part(self._plan.leaf_of(host).block, 24, 3), 27, 6), "kernel")
        self._note("containers behind a host", (self._far_from(host), host), at)

    def unsaved_services(self) -> None:
        for host in self._rng.sample(self._open, 2):
            at = self._behind(host, self._spare(host), "static", is_saved=False)
            self._note("a service whose route was never saved", (self._far_from(host), host), at)

    def pod_service(self) -> None:
        host = self._one("app")
        at = self._behind(host, self._spare(host), "static", "pod-only")
        near = [other for other in self._plan.pod_of(host).hosts if other.router is not host.router]
        service: tuple[Protocol, int] = "udp", next(self._ports)
        self._note("a cache for its own pod", (self._rng.choice(near), host), at, service=service)
        self._note(
            "a cache that other pods must not use", (self._far_from(host), host), at, "blocked", service
        )

    def silent_address(self) -> None:
        host = self._one("app", "ops")
        at, mac = address(host.subnet, self._rng.randint(40, 60)), host.machine.interfaces[0].mac
        host.machine.setup += [f"ip address add {at}/32 dev lo", "sysctl -w net.ipv4.conf.all.arp_ignore=1"]
        host.router.machine.setup.append(f"ip neigh add {at} lladdr {mac} dev {host.port} nud permanent")
        self._note("a service address that answers no ARP", (self._far_from(host), host), at)

    def old_exception(self) -> None:
        host = self._one("db", "store")
        host.router.exceptions.append(self._note("an exception for one caller", (self._far_from(host), host)))

    def partner_exception(self) -> None:
        host = self._one("store", "app")
        rule = self._note("a partner's upload", (self._one("partner"), host))
        for router in (*self._plan.borders, host.router):
            router.exceptions.append(rule)

    def licence_server(self) -> None:
        host, server = self._one("db"), self._one("office")
        at = address(server.subnet, next(self._numbers))
        server.machine.setup.append(f"ip address add {at}/32 dev lo")
        host.router.machine.setup.append(f"ip route add throw {at}/32 table {_CONFINED}")
        self._note("a database's licence check", (host, server), at)

    def filtered_caller(self) -> None:
        host = self._one("app")
        rule = self._note("a caller that was shut out", (self._far_from(host), host), expected="blocked")
        host.router.exceptions.append(rule._replace(action="drop"))

    def prohibited_service(self) -> None:
        host = self._one("ops")
        caller = self._far_from(host)
        rule = self._note("a routing rule that blocks a service", (caller, host), expected="blocked")
        selector = f"from {caller.ip} to {host.ip} ipproto tcp dport {rule.ports[0]}"
        caller.router.machine.setup.append(
            f"ip rule add pref {self._rng.randrange(100, 900, 10)} {selector} prohibit"
        )

    def null_route(self) -> None:
        host, at = self._one("inet"), address(INTERNET, next(self._numbers))
        host.machine.setup.append(f"ip address add {at}/32 dev lo")
        for border, is_saved in zip(self._plan.borders, (False, True), strict=True):
            (border.machine.frr if is_saved else border.machine.unsaved)[()].append(
                f"ip route {at}/32 blackhole"
            )
        self._note(
            "a null route for a bad time server", (self._one("web"), host), at, "blocked", ("udp", NTP)
        )


def _confine(plan: Plan, hosts: Sequence[Host]) -> None:
    """Whatever these send is looked up first in a table that leads nowhere but into the site."""
    for host in hosts:
        setup = host.router.machine.setup
        if not any(f"table {_CONFINED}" in line for line in setup):
            setup += [
                f"ip route add throw {each} table {_CONFINED}"
                for each in (plan.site, PUBLIC, plan.services, plan.loopbacks)
            ]
            setup.append(f"ip route add prohibit default table {_CONFINED}")
        setup.append(f"ip rule add pref {1000 + int(host.port[3:])} iif {host.port} lookup {_CONFINED}")


def draw_oddities(plan: Plan) -> None:
    _confine(plan, plan.hosts["db"])
    odd = _Oddities(plan)
    usual = [odd.moved_server, odd.unsaved_services, odd.pod_service, odd.old_exception, odd.null_route]
    rare = [odd.containers, odd.silent_address, odd.partner_exception, odd.licence_server]
    rare += [odd.filtered_caller, odd.prohibited_service]
    for add in (*usual, *plan.rng.sample(rare, plan.rng.randint(4, len(rare)))):
        add()
    for leaf in plan.leaves:  # an aggregate would hide the tags of what it covers
        leaf.aggregates = leaf.habit.origin == "aggregate" and all(
            len(each.tags) == 1 for each in leaf.origins
        )
        leaf.aggregates &= any(is_within(host.subnet, leaf.block) for host in leaf.hosts)
