"""The intent by class: which LANs are kept apart, and flows that stand for traffic that no line lists."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Interface, IPv4Network
from itertools import islice, product

from arena.protocol import Flow, Inventory

ANY_PORT = 0  # no rule names it, so it fares as the ports do of which nobody knows
_SIZE = 84
_MOST_CLASSES = 1500


class Policy:
    def __init__(self, plan: Inventory, listed: Sequence[Flow]) -> None:
        named = {name for flow in listed for name in (flow.src, flow.dst)}
        hosts = [each for each in plan.machines if each.name in named and each.addresses and each.gateway]
        self._plan, self._listed = plan, listed
        self._roles = {host.name: host.role for host in hosts}
        self._lans = {host.name: IPv4Interface(next(iter(host.addresses.values()))).network for host in hosts}
        self._closed = {
            pair for each in plan.closed if not each.ipv6 for pair in product(each.sources, each.destinations)
        }
        self.walls = self._walls()
        # Daemons, NAT and tunnels decide about such traffic in ways that the model cannot follow.
        is_stated = plan.rules > 1 and not plan.daemons
        self.unlisted = list(islice(self._classes(), _MOST_CLASSES)) if is_stated else []

    def _walls(self) -> list[tuple[IPv4Network, IPv4Network]]:
        """From one LAN to another not even pings may pass, which is a router's to enforce."""
        roles, lans = self._roles, self._lans
        pings = [flow for flow in self._listed if not flow.port and {flow.src, flow.dst} <= lans.keys()]
        apart = {(roles[f.src], roles[f.dst]) for f in pings if f.expected == "blocked"}
        joined = {(lans[f.src], lans[f.dst]) for f in pings if f.expected == "reachable"}
        pairs = self._closed or {(f.src, f.dst) for f in pings if f.expected == "blocked"}
        found = {
            (lans[a], lans[b]) for a, b in pairs if {a, b} <= lans.keys() and (roles[a], roles[b]) in apart
        }
        return sorted((a, b) for a, b in found - joined if a != b)

    def _classes(self) -> Iterator[Flow]:
        """Hosts that the brief treats alike share a flow."""
        groups = defaultdict(list)
        for name, lan in self._lans.items():
            lines = tuple((name in each.sources, name in each.destinations) for each in self._plan.closed)
            groups[lan, lines].append(name)
        for sources, destinations in product(groups.values(), repeat=2):
            if (src := sources[0]) != (dst := destinations[-1]):
                is_closed = (src, dst) in self._closed
                yield Flow(src, dst, "tcp", ANY_PORT, _SIZE, "blocked" if is_closed else "reachable")
