"""Who may talk to whom: the intent, and the firewalls that enforce it."""

from collections.abc import Mapping
from random import Random

from arena.protocol import Transport
from arena.topologies.model.firewall import BACKENDS, ESTABLISHED, Chain, Firewall, Rule
from arena.topologies.model.intent import PING_SIZE, Intent, Promise
from arena.topologies.model.network import MTU
from arena.topologies.site.pair_sampling import MOST_HOSTS, Home, covering
from arena.topologies.site.wiring import ROLES, Wiring


def _covered(promise: Promise, homes: Mapping[str, Home]) -> list[Promise]:
    if promise.port:  # a service is tried from one host on each LAN
        sources = (host for host in reversed(promise.sources) if host not in promise.destinations)
        firsts = {homes[host].lan if host in homes else host: host for host in sources}
        return [promise.model_copy(update={"sources": tuple(reversed(firsts.values()))})]
    if len(promise.destinations) == 1:
        return [promise]
    parts = covering(promise.sources, promise.destinations, homes)
    return [promise.model_copy(update={"sources": a, "destinations": b}) for a, b in parts]


class Policy:
    """Guests reach one public service and no other on the servers. One more is for servers alone."""

    def __init__(self, layout: Wiring, rng: Random) -> None:
        self._layout, self._rng = layout, rng
        self._lans = {role: [lan for lan in layout.lans if lan.role == role] for role in ROLES}
        # A file may give other roles, which count as staff, or no servers, and then nothing is kept apart.
        roles = {host: role if role in ROLES else "staff" for host, role in layout.roles.items()}
        if "servers" not in roles.values():
            roles = dict.fromkeys(roles, "servers")
        servers, guests, staff = (tuple(host for host in roles if roles[host] == role) for role in ROLES)

        def service(protocol: Transport, ports: tuple[int, ...], size: int = PING_SIZE) -> Promise:
            server, port = rng.choice(servers), rng.choice(ports)
            return Promise(sources=staff, destinations=(server,), protocol=protocol, port=port, size=size)

        def also(promise: Promise, sources: tuple[str, ...], expected: str) -> Promise:
            return promise.model_copy(update={"sources": sources, "expected": expected})

        self._public = also(service("tcp", (80, 443, 8080, 8443)), staff + guests, "reachable")
        internal = [
            service("tcp", (22, 389, 445, 3389)),
            service("udp", (53, 123, 161, 514)),
            service("udp", (2049, 4500, 5004), size=MTU),
        ]
        self._private = also(service("tcp", (3306, 5432, 6379)), servers, "reachable")
        self._services = [self._public, *internal]
        trusted = servers + staff
        promises = (
            Promise(sources=trusted, destinations=trusted + guests),
            Promise(sources=guests, destinations=staff + guests),
            Promise(sources=trusted + guests, destinations=(rng.choice(staff or servers),), size=MTU),
            *self._services,
            *([self._private] if len(servers) > 1 else []),
            Promise(sources=guests, destinations=servers, expected="blocked"),
            *(also(promise, guests, "blocked") for promise in internal[:2]),
            also(self._private, staff + guests, "blocked"),
        )
        if len(roles) > MOST_HOSTS:
            homes = {host: Home(lan.router, lan.subnet) for lan in layout.lans for host in lan.hosts}
            promises = tuple(part for whole in promises for part in _covered(whole, homes))
        self.intent = Intent(promises=tuple(each for each in promises if each.sources and each.destinations))

    def firewalls(self) -> dict[str, Firewall]:
        rng = self._rng
        # At either edge, where every path passes whatever the routes are.
        edge = self._lans[rng.choice(("servers", "guests"))]
        chains = {lan.router: self._border() for lan in edge}
        for lan in self._lans["servers"]:
            for host in lan.hosts:
                if host in self._private.destinations or rng.random() < 0.4:
                    chains[host] = self._server(host)
        return {
            node: Firewall(backend=rng.choice(BACKENDS), chains=(chain,)) for node, chain in chains.items()
        }

    def _border(self) -> Chain:
        guests, servers = ([lan.subnet for lan in self._lans[role]] for role in ("guests", "servers"))
        public = self._layout.ports[self._public.destinations[0]][0].ip
        deny = self._rng.choice((Rule(action="drop"), Rule(action="reject"))).action
        rules = [
            ESTABLISHED,
            Rule(action="accept", dst=f"{public}/32", protocol="tcp", port=self._public.port),
            *(Rule(action=deny, src=src, dst=dst) for src in guests for dst in servers),
        ]
        if self._rng.random() < 0.5:
            return Chain(hook="forward", rules=tuple(rules))
        return Chain(
            hook="forward", policy="drop", rules=(*rules, Rule(action="accept", src=self._layout.block))
        )

    def _server(self, host: str) -> Chain:
        rules = [Rule(action="accept", protocol="icmp")]
        rules += [
            Rule(action="accept", protocol=service.protocol, port=service.port)
            for service in self._services
            if host in service.destinations
        ]
        if host in self._private.destinations:
            rules += [
                Rule(action="accept", src=lan.subnet, protocol="tcp", port=self._private.port)
                for lan in self._lans["servers"]
            ]
        self._rng.shuffle(rules)
        return Chain(
            hook="input", policy="drop", rules=(Rule(action="accept", iif="lo"), ESTABLISHED, *rules)
        )
