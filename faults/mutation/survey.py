"""All of a network's configuration, and which lines of it could bear on the traffic."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Network

from arena.faults.mutation import words
from arena.faults.mutation.lines import LANGUAGES, Line
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network
from arena.topologies.model.paths import covers

_DEFINED = re.compile(r"(?:route-map|.*-list(?: standard| expanded)?|nftables set) (\S+)")
# With a mistake in one of these, a tie or a race would choose a packet's way, and so the verdict.
_AGAINST_CHANCE = re.compile(
    r"fib_multipath|maximum-paths|zebra nexthop|ip nht|compare-routerid|deterministic-med|router-id|^net "
    r"|net\.ipv6|\.arp_|proxy_delay|^bridge fdb|type (bridge|macvlan)|weight 0|match tag|prefix \d"
    r"|^ip route .* tag \d+ \d|ttl-security"  # at one end only, the other's session comes and goes
)
_CARRIES_NOTHING = re.compile(
    r"timers connect|log-|soft-reconfig|lsp-timers|net\.(core|ipv4\.tcp_)|txqueuelen|-quanta|show-.*hostname"
)


def defined_name(line: Line) -> str | None:
    """Of the list, map or set that it is a part of."""
    found = _DEFINED.fullmatch(line.subject)
    return found[1] if found else None


def _in_use(lines: list[Line]) -> Iterator[Line]:
    """Less the lists and maps to which nothing leads."""
    parts = defaultdict(list)
    for line in lines:
        parts[defined_name(line)].append(line)
    waiting = parts.pop(None, [])
    for line in waiting:
        yield line
        for value in words.values(line.text):
            waiting += parts.pop(value.text.lstrip("@"), [])


class Survey:
    def __init__(self, network: Network, intent: Intent) -> None:
        self.network = network
        self.lines = {
            node.name: [line for language in LANGUAGES.values() for line in language.read(node)]
            for node in network.nodes
        }
        ends = {name for flow in intent.flows for name in (flow.src, flow.dst)}
        self._addresses = {network[name].ip for name in ends if network[name].interfaces[0].address}
        self._addresses |= {node.loopback for node in network.nodes if node.loopback}
        self._addresses |= {flow.at for flow in intent.flows if flow.at and flow.at[-1].isdigit()}
        self._addresses |= {p.ip for node in network.of_kind("router") for p in node.interfaces if p.address}
        self._ports = {str(flow.port) for flow in intent.flows}
        self._covers: dict[str, bool] = {}
        self.in_use = {name: list(_in_use(lines)) for name, lines in self.lines.items()}
        self.alike: dict[str, list[Line]] = defaultdict(list)  # by their shapes
        for line in (line for lines in self.in_use.values() for line in lines):
            self.alike[line.shape].append(line)

    def _is_used(self, prefix: str) -> bool:
        if prefix not in self._covers:
            wider = prefix if "/" in prefix else str(IPv4Network((prefix, 24), strict=False))
            self._covers[prefix] = any(covers(wider, address) for address in self._addresses)
        return self._covers[prefix]

    def is_about_traffic(self, line: Line) -> bool:
        """It names no network and no port, or some that the intent's flows use."""
        found = words.values(line.text)
        places = [each.text for each in found if each.sort in ("prefix", "address")]
        ports = {
            each.text for each in found if each.slot.endswith(("dport", "dports")) and each.sort == "number"
        }
        is_rule = line.shape.startswith("rule")
        is_there = not places or (all if is_rule else any)(map(self._is_used, places))
        return is_there and (not ports or not ports.isdisjoint(self._ports))

    def in_service(self, machine: str) -> list[Line]:
        """The lines that could bear on the traffic. One that stands twice could not be told from its twin."""
        counts = Counter(line[2:5] for line in self.lines[machine])
        shut = {line.subject for line in self.lines[machine] if line.shape == "neighbor shutdown"}
        own = (line for line in self.in_use[machine] if counts[line[2:5]] == 1 and line.subject not in shut)
        return [
            line for line in own if self.is_about_traffic(line) and not _CARRIES_NOTHING.search(line.text)
        ]

    def targets(self, machine: str) -> list[Line]:
        """Those of them in which a mistake may be made."""
        own = self.in_service(machine)
        # Which of a floating static route and a protocol's wins would depend on which came first.
        ranking = {each.text.split()[-1] for each in own if each.shape == "redistribute static route-map"}
        racing = {
            each.subject for each in own if each.shape == "set weight" and defined_name(each) in ranking
        }
        return [line for line in own if line.subject not in racing and not _AGAINST_CHANCE.search(line.text)]

    def siblings(self, machine: str) -> list[str]:
        own = self.network[machine]
        alike = (node for node in self.network.nodes if (node.kind, node.role) == (own.kind, own.role))
        return [node.name for node in alike if node is not own and not node.is_foreign]
