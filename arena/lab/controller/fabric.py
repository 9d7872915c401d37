"""The controller's inventory, and the flow table that each switch should have."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from ipaddress import IPv4Network
from re import fullmatch
from typing import NamedTuple

ADMISSION, POLICY, FORWARDING = 0, 1, 2  # the tables
_IPV4 = 0x0800
_PROTOCOLS = {"tcp": 6, "udp": 17}
_FORMS = {
    "forwarding": r"paths|normal",
    "switch": r"\S+ [0-9a-fA-F]{1,16}",
    "link": r"\S+ \S+ \S+ \S+",
    "host": r"\S+ ([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2} \S+ \S+",
    "deny": r"(tcp|udp) \S+ \S+ (\d{1,5}|any)",
}

Port = tuple[str, str]  # a switch and one of its interfaces


class Entry(NamedTuple):
    table: int
    priority: int
    match: dict[str, object]  # OpenFlow's fields, with `in_port` by name
    action: str  # "drop", "next", "normal" or "output"
    port: str = ""


class Fabric:
    def __init__(self, text: str) -> None:
        """Raises ValueError, which names the line."""
        self.switches: dict[int, str] = {}
        self._has_paths = True
        self._links: list[tuple[Port, Port]] = []
        self._hosts: dict[str, Port] = {}
        self._denied: list[dict[str, object]] = []
        for number, line in enumerate(text.splitlines(), 1):
            if words := line.partition("#")[0].split():
                try:
                    self._take(words[0], words[1:])
                except ValueError as error:
                    raise ValueError(f"line {number}: {error}") from None

    def _take(self, keyword: str, words: list[str]) -> None:
        if keyword not in _FORMS or not fullmatch(_FORMS[keyword], " ".join(words)):
            raise ValueError("it has none of the forms that the top of the file lists")
        if keyword == "forwarding":
            self._has_paths = words[0] == "paths"
        elif keyword == "switch":
            self.switches[int(words[1], 16)] = words[0]
        elif keyword == "link":
            self._links.append(((words[0], words[1]), (words[2], words[3])))
        elif keyword == "host":
            self._hosts[words[1].lower()] = words[2], words[3]
        else:
            match: dict[str, object] = {"eth_type": _IPV4, "ip_proto": _PROTOCOLS[words[0]]}
            for field, word in zip(("ipv4_src", "ipv4_dst"), words[1:3], strict=True):
                prefix = IPv4Network(word, strict=False)
                match[field] = str(prefix.network_address), str(prefix.netmask)
            if words[3] != "any":
                if int(words[3]) > 65535:
                    raise ValueError(f"{words[3]} is no port")
                match[f"{words[0]}_dst"] = int(words[3])
            self._denied.append(match)

    @property
    def ends(self) -> list[Port]:
        return [end for link in self._links for end in link]

    def _toward(self, roots: Collection[str], down: Collection[Port]) -> dict[str, tuple[Port, Port] | None]:
        """Each switch's first link on a shortest path to the first root that it can reach."""
        links = defaultdict(list)
        for a, b in self._links:
            if a not in down and b not in down:
                links[a[0]].append((a, b))
                links[b[0]].append((b, a))
        found: dict[str, tuple[Port, Port] | None] = {}
        for root in (root for root in roots if root not in found):
            found[root], queue = None, deque([root])
            while queue:
                for near, far in links[queue.popleft()]:
                    if far[0] not in found:
                        found[far[0]] = far, near
                        queue.append(far[0])
        return found

    def tables(self, down: Collection[Port]) -> dict[str, list[Entry]]:
        tree = {port for link in self._toward(self.switches.values(), down).values() for port in link or ()}
        ways = {name: self._toward([name], down) for name in {switch for switch, _ in self._hosts.values()}}
        return {name: list(self._table(name, tree, ways)) for name in self.switches.values()}

    def _table(
        self, name: str, tree: set[Port], ways: dict[str, dict[str, tuple[Port, Port] | None]]
    ) -> Iterator[Entry]:
        yield Entry(ADMISSION, 0, {}, "next")
        yield Entry(ADMISSION, 50, {"eth_dst": "01:80:c2:00:00:0e"}, "drop")  # link-local, as LLDP is
        for switch, port in self.ends:
            if switch == name and (switch, port) not in tree:  # or a flood would circle for ever
                yield Entry(ADMISSION, 100, {"in_port": port}, "drop")
                if self._has_paths:
                    yield Entry(ADMISSION, 200, {"in_port": port, "eth_type": _IPV4}, "next")
        yield Entry(POLICY, 0, {}, "next")
        yield from (Entry(POLICY, 100, match, "drop") for match in self._denied)
        yield Entry(FORWARDING, 0, {}, "normal")
        if self._has_paths:
            yield Entry(FORWARDING, 10, {"eth_type": _IPV4}, "drop")
            for mac, (switch, port) in self._hosts.items():
                if name in ways[switch]:
                    link = ways[switch][name]
                    out = link[0][1] if link else port
                    yield Entry(FORWARDING, 100, {"eth_type": _IPV4, "eth_dst": mac}, "output", out)
