"""IPv6 beside IPv4: a /64 for each subnet but the guests', and the same best routes."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

from arena.topologies.model.network import Interface, Node
from arena.topologies.model.paths import covers
from arena.topologies.model.values import DEFAULT

# Without them an address would stay tentative for a second, and be lost with its link.
_SETTINGS = ("accept_dad=0", "accept_ra=0", "keep_addr_on_down=1", "disable_ipv6=0")


class DualStack:
    def __init__(self, block: str, site: int, without: Sequence[str]) -> None:
        self._block, self._without = block, without
        self._site = f"2001:db8:{site:x}"
        self._subnets: dict[str, str] = {}

    def address(self, with_mask: str) -> str:
        """Numbers the subnet, if this is its first address."""
        subnet = str(IPv4Network(with_mask, strict=False))
        site = self._site if covers(self._block, subnet.partition("/")[0]) else "2001:db8:ffff"
        prefix = self._subnets.setdefault(subnet, f"{site}:{len(self._subnets) + 1}::")
        return f"{prefix}{int(with_mask.partition('/')[0].rpartition('.')[2]) + 1}/64"

    def numbered(self, node: Node) -> Node:
        def port6(port: Interface) -> Interface:
            is_wanted = port.address and port.subnet not in self._without
            return (
                port.model_copy(update={"address6": self.address(str(port.address))}) if is_wanted else port
            )

        return node.model_copy(update={"interfaces": tuple(map(port6, node.interfaces))})

    def prefix(self, subnet: str) -> str | None:
        known = {DEFAULT: "default", self._block: f"{self._site}::/48"}
        return f"{self._subnets[subnet]}/64" if subnet in self._subnets else known.get(subnet)

    def _routes(self, node: Node) -> Iterator[str]:
        routed = set()
        for route in sorted(node.routes, key=lambda route: route.metric):
            port = node.interface(route.dev) if route.dev and not route.table else None
            prefix = self.prefix(route.prefix)
            if port and port.address6 and prefix and prefix not in routed:
                routed.add(prefix)
                via = self.address(f"{route.via}/{port.subnet.partition('/')[2]}").partition("/")[0]
                yield f"ip -6 route add {prefix} via {via} dev {port.name}"

    def setup(self, node: Node) -> list[str]:
        """For a node that `numbered` returned, once all have been."""
        if not (ports := [port for port in node.interfaces if port.address6]):
            return []
        scopes = ["all", "default", *(port.name for port in node.interfaces)]
        settings = [f"net.ipv6.conf.{scope}.{setting}" for setting in _SETTINGS for scope in scopes]
        settings += ["net.ipv6.conf.all.forwarding=1"] * (node.kind == "router")
        addresses = [f"ip address add {port.address6} dev {port.name}" for port in ports]
        return [f"sysctl -q {' '.join(settings)}", *addresses, *self._routes(node)]
