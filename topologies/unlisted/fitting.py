"""A network to which unlisted traffic is being added."""

from collections.abc import Collection, Sequence
from random import Random
from typing import Literal, NamedTuple

from arena.topologies.designs.base import Design
from arena.topologies.model.firewall import BACKENDS, Firewall, Hook, Rule
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Alias, Network, Node, Unlisted
from arena.topologies.model.paths import Paths
from arena.topologies.site.lans import Lan, lans_of

# No request, and no service of a drawn intent, has any of these.
_PORTS = (
    *(631, 873, 1433, 1521, 2222, 2375, 3128, 3260, 4369, 4840, 5044, 5666, 5672, 5901, 5985, 6443),
    *(7001, 7777, 8081, 8086, 8161, 8200, 8291, 8500, 8883, 9092, 9100, 9443, 10050, 10250, 11211, 27017),
)
_OFF_SITE = ("branch", "internet")


class Service(NamedTuple):
    protocol: Literal["tcp", "udp"]
    port: int


class Pair(NamedTuple):
    """Two hosts on different LANs. The caller's packets and their answers pass both gateways."""

    caller: Node
    near: Lan
    called: Node
    far: Lan


class Fitting:
    def __init__(
        self, network: Network, intent: Intent, design: Design, lacking: Collection[str], rng: Random
    ) -> None:
        """`lacking` are the kernel's features that this machine does not have."""
        self.network, self.design, self.lacking, self.rng = network, design, lacking, rng
        lans = (lan for lan in lans_of(network) if network[lan.hosts[0]].role not in _OFF_SITE)
        self.homes = {host: lan for lan in lans for host in lan.hosts}
        self._apart = {
            frozenset((flow.src, flow.dst))
            for flow in intent.flows
            if flow.expected == "blocked" and not flow.port
        }
        free = sorted(set(_PORTS) - {promise.port for promise in intent.promises})
        self._ports = rng.sample(free, len(free))

    def are_apart(self, a: str, b: str) -> bool:
        roles = {self.network[a].role, self.network[b].role}
        return frozenset((a, b)) in self._apart or roles == {"guests", "servers"}

    def callers(self, called: str) -> list[str]:
        """Those on other LANs that policy lets talk to it, in a random order."""
        found = [
            h for h in self.homes if self.homes[h] != self.homes[called] and not self.are_apart(h, called)
        ]
        return self.rng.sample(found, len(found))

    def pair(self, caller: str, called: str) -> Pair:
        return Pair(self.network[caller], self.homes[caller], self.network[called], self.homes[called])

    def service(self, protocols: Sequence[Literal["tcp", "udp"]] = ("tcp", "tcp", "udp")) -> Service:
        """Raises IndexError once the ports are used up."""
        return Service(self.rng.choice(protocols), self._ports.pop())

    def free_address(self, host: Node) -> str:
        return self.rng.choice(Paths(self.network).free_addresses(host.interfaces[0]))

    def extend(self, name: str, **parts: object) -> None:
        """Adds one item to each of the node's fields of these names."""
        node = self.network[name]
        changes = {field: (*getattr(node, field), item) for field, item in parts.items()}
        self.network = self.network.replacing(node, **changes)

    def address(self, name: str, address: str, dev: str) -> None:
        self.extend(name, aliases=Alias(address=address, dev=dev))

    def filter(self, name: str, *rules: Rule) -> None:
        """Above every rule that could decide otherwise."""
        node = self.network[name]
        hook: Hook = "forward" if node.kind == "router" else "input"
        firewall = node.firewall or Firewall(backend=self.rng.choice(BACKENDS))
        old = firewall.chain(hook).rules
        deciding = (
            n for n, rule in enumerate(old) if not (rule.established or rule.port or rule.iif == "lo")
        )
        at = self.rng.randint(0, next(deciding, len(old)))
        self.network = self.network.replacing(
            node, firewall=firewall.with_rules(hook, (*old[:at], *rules, *old[at:]))
        )

    def admit(self, name: str, service: Service) -> None:
        """On a host that drops by default."""
        if (firewall := self.network[name].firewall) and firewall.chain("input").policy == "drop":
            self.filter(name, Rule(action="accept", **service._asdict()))

    def carry(self, story: str, pair: Pair, service: Service | None = None, **rest: object) -> None:
        traffic = service._asdict() if service else {}
        ends = {"story": story, "src": pair.caller.name, "dst": pair.called.name}
        flow = Unlisted.model_validate(ends | traffic | rest)
        self.network = self.network.with_all(unlisted=(*self.network.unlisted, flow))
