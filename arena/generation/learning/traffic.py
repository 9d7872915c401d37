"""Which flows to try on a healthy lab, and the intent that comes of how they fare."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from arena.generation.learning.rulesets import Rules, Service
from arena.lab.client import Lab
from arena.protocol import Flow
from arena.topologies.files.parsed import some
from arena.topologies.model.intent import PING6_SIZE, PING_SIZE, Intent, Promise
from arena.topologies.model.network import MTU, Network, Node

T = TypeVar("T")

_BUDGET, _BUDGET_OF_SWEEPS = 1200, 200  # flows of one sort. A sweep tries each from a hundred ports
_BUDGETS_FOR_PORTS = 20  # that are tried, of which fewer are kept
_MOST_SERVICES, _MOST_SIZES = 200, 3
_ECHO, _WEB, _UNKNOWN = 7, 80, 23_456
OF_DAEMONS = {179, 520, 521, 4789, 8472}  # ports on which the probe could not listen


def _in_turn(sources: Sequence[str], targets: Sequence[T], budget: int) -> Iterator[tuple[str, T]]:
    """Every source for each target, or else a few that take turns."""
    each = min(len(sources), max(3, budget // max(len(targets), 1)))
    for number, target in enumerate(targets):
        yield from ((sources[(number * each + turn) % len(sources)], target) for turn in range(each))


def _places(node: Node, ipv6: bool) -> list[str | None]:
    """Where it can be called. None is its first address."""
    if ipv6:
        return [None] * bool(node.interfaces[0].address6)
    return [None, *node.addresses[1:]] if node.addresses else []


def as_intent(flows: Iterable[Flow], order: Sequence[str]) -> Intent:
    """In few lines."""
    callers: dict[Flow, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for flow in flows:
        callers[replace(flow, src="", dst="")][flow.dst].add(flow.src)
    promises = []
    for kind, own in callers.items():
        among = defaultdict(list)  # no machine calls itself, and so it can share its peers' line
        for dst, sources in own.items():
            among[frozenset({*sources, dst})].append(dst)
        lines = defaultdict[frozenset[str], list[str]](list)
        for group, targets in among.items():
            lines[group if len(targets) > 1 else frozenset(own[targets[0]])] += targets
        for ends in lines.items():
            a, b = (tuple(name for name in order if name in names) for names in ends)
            promises.append(Promise.of(kind, a, b))
    return Intent(promises=tuple(sorted(promises, key=lambda each: each.expected != "reachable")))


class Traffic:
    def __init__(
        self, lab: Lab, network: Network, rules: Rules, served: Collection[int], shared: Collection[str]
    ):
        self._lab, self._network, self._rules, self._shared = lab, network, rules, shared
        self._budget = _BUDGET if network.ports_tried == 1 else _BUDGET_OF_SWEEPS
        self._uses_pings = network.ports_tried == 1 and not rules.rations_pings
        self.remarks = ["the lab has equal paths, so UDP to port 7 is judged, and no ping"] * (
            network.ports_tried > 1
        )
        named: list[Service] = [*rules.services, *(("tcp", port) for port in sorted(served))]
        self._services = [each for each in dict.fromkeys(named) if each[1] not in OF_DAEMONS | rules.unsteady]
        self._hosts = [
            node.name for node in network.of_kind("host") if _places(node, False) or _places(node, True)
        ]

    def failing(self, flows: Sequence[Flow]) -> set[Flow]:
        intent = Intent.model_construct(promises=tuple(map(Promise.of, flows)), ways=())
        self._lab.aim(self._network, intent, self._network)
        return set(self._lab.probe(fully=True).violations)

    def _fates(self, tried: Iterable[Flow], may_be_blocked: bool = True) -> list[Flow]:
        """Those that work and those that are blocked. One that arrives and is not answered is neither."""
        flows = list(dict.fromkeys(tried))
        lost = self.failing(flows) if flows else set()
        # Which of several machines with one address is the nearest is no policy.
        rest = (
            flow
            for flow in flows
            if flow in lost and may_be_blocked and self._called(flow) not in self._shared
        )
        blocked = [replace(flow, expected="blocked") for flow in rest]
        arriving = self.failing(blocked) if blocked else set()
        return [flow for flow in flows if flow not in lost] + [
            flow for flow in blocked if flow not in arriving
        ]

    def _called(self, flow: Flow) -> str:
        node = self._network[flow.dst]
        return node.interfaces[0].ip6 if flow.ipv6 else flow.at or node.ip

    def _basic(self, ipv6: bool) -> Iterator[Flow]:
        """To every address. Of several equal paths a ping takes one by chance, so then they have ports."""
        nodes = [node for node in self._network.nodes if _places(node, ipv6)]
        hosts = [node for node in nodes if node.kind == "host"]
        for group, part in ((hosts, slice(None)), (nodes, slice(1)), (nodes, slice(1, None))):
            targets = [(node.name, at) for node in group for at in _places(node, ipv6)[part]]
            for src, (dst, at) in _in_turn([node.name for node in group], targets, self._budget):
                flow = Flow(src, dst, "icmp", None, PING6_SIZE if ipv6 else PING_SIZE, "reachable", at, ipv6)
                address, source = self._called(flow), self._network[src]
                is_unclear = address in self._shared and self._network.ports_tried > 1
                if (
                    src != dst
                    and not is_unclear
                    and address not in source.addresses_on(*(p.name for p in source.interfaces))
                ):
                    yield (
                        flow
                        if self._uses_pings
                        else replace(flow, protocol="tcp" if ipv6 else "udp", port=_ECHO)
                    )

    def _pairs(self, basic: Sequence[Flow]) -> list[Flow]:
        """One for each pair of hosts, or of any machines if there are not two, at an address that works."""
        best: dict[tuple[str, str, bool], Flow] = {}
        is_among_hosts = len(self._hosts) > 1
        for flow in sorted(basic, key=lambda flow: flow.expected != "reachable"):
            is_asked = flow.src in self._hosts and (
                flow.dst in self._hosts or flow.dst in self._rules.guarded
            )
            if is_asked or not is_among_hosts:
                best.setdefault((flow.src, flow.dst, flow.ipv6), flow)
        return list(best.values())

    def _some(self, flows: Sequence[Flow], budgets: int) -> Sequence[Flow]:
        return flows[:: 1 + len(flows) // (budgets * self._budget)]

    def _to_services(self, pairs: Sequence[Flow]) -> list[Flow]:
        """All that fare otherwise than an unknown port does between the same two, and some of the rest."""
        usual: list[Service] = [("tcp", _WEB)] * (len(self._hosts) > 1 and _WEB not in self._rules.unsteady)
        services = list(dict.fromkeys(self._services + usual))
        if len(services) > _MOST_SERVICES:
            left = some([f"{protocol}/{port}" for protocol, port in services[_MOST_SERVICES:]])
            self.remarks.append(f"the intent has the firewalls' first {_MOST_SERVICES} ports, and not {left}")
        unknown = next(
            port for port in count(_UNKNOWN) if all(port != each for _, each in self._rules.services)
        )
        services = [
            *dict.fromkeys((protocol, unknown) for protocol, _ in services),
            *services[:_MOST_SERVICES],
        ]
        step = 1 + len(pairs) * len(services) // (_BUDGETS_FOR_PORTS * self._budget)
        if step > 1:
            self.remarks.append(f"the lab is large, so ports are judged for one pair of machines in {step}")
        found = self._fates(
            replace(flow, protocol=protocol, port=port, expected="reachable")
            for protocol, port in services
            for flow in pairs[::step]
            if protocol == "tcp" or not flow.ipv6
        )
        plain = set(found)
        telling = [flow for flow in found if replace(flow, port=unknown) not in plain]
        rest = [flow for flow in found if replace(flow, port=unknown) in plain]
        # An unknown port stands for a firewall's default, if that is to block.
        return [*telling, *self._some([f for f in rest if f.port != unknown or f.expected == "blocked"], 2)]

    def _forwarded(self) -> Iterator[Flow]:
        owners = {address: node.name for node in self._network.nodes for address in node.addresses}
        callers = [name for name in self._hosts or owners.values() if self._network[name].addresses]
        forwards = self._rules.forwards[:_MOST_SERVICES]
        for (protocol, port), called, server, inner in forwards:
            if server in owners and (protocol, port) in self._services and inner not in OF_DAEMONS:
                for src, at in _in_turn(list(dict.fromkeys(callers)), called, self._budget // len(forwards)):
                    if src != owners[server]:
                        yield Flow(src, owners[server], protocol, port, PING_SIZE, "reachable", at)

    def _largest(self, working: Sequence[Flow]) -> Iterator[Flow]:
        """Each at full size, or else at the largest MTU of the lab that it gets through with."""
        mtus = {MTU, *(port.mtu for node in self._network.nodes for port in node.interfaces)}
        left = [flow for flow in self._some(working, 2) if flow.protocol != "tcp"]
        for size in sorted((mtu for mtu in mtus if PING6_SIZE < mtu <= MTU), reverse=True)[:_MOST_SIZES]:
            passed = self._fates((replace(flow, size=size) for flow in left), may_be_blocked=False)
            yield from passed
            through = set(passed)
            left = [flow for flow in left if replace(flow, size=size) not in through]

    def learn(self) -> list[Flow]:
        basic = self._fates((*self._basic(False), *self._basic(True)))
        pairs = self._pairs(basic)
        working = [flow for flow in pairs if flow.expected == "reachable"]
        found = (*basic, *self._largest(working), *self._to_services(pairs))
        flows = list({str(flow): flow for flow in (*found, *self._fates(self._forwarded(), False))}.values())
        ends = ((flow.src, flow.dst) for flow in flows if flow.expected == "reachable")
        if len(self._hosts) > 1 and not any(map(set(self._hosts).issuperset, ends)):
            self.remarks.append("no host reaches another, and the intent will keep it so")
        return flows
