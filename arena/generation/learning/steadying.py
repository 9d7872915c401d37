"""Settings that keep a race or a random hash from choosing a packet's way, and so the verdict.

Each only picks one of the ways that the lab could have taken anyway.
"""

import re
from collections.abc import Mapping

import networkx as nx

from arena.generation.learning.inspection import Seen
from arena.topologies.model.frr_conf import PATH, TIE_BREAKS, with_one_path
from arena.topologies.model.network import MAX_FILE_CHARACTERS, Network, Node, Script

# Each has both ports. If routers in a row hashed the same fields, they would leave some paths idle.
_FIELDS = (0x37, 0x33, 0x35, 0x36, 0x34)
_PORTS_FOR_A_PATH, _MOST_PORTS = 25, 400


def _tie_breaks(running: str, has_paths: bool) -> str:
    # The kernel takes a link that goes down out of its group, and FRR 8.4 may never put it back.
    lines = ["no zebra nexthop kernel enable"] * has_paths
    for opener in re.findall(r"^router (?:bgp|rip).*", running, re.MULTILINE):
        # Otherwise, of two equal routes the first to arrive stays.
        lines += [opener, " bgp bestpath compare-routerid" if "bgp" in opener else " allow-ecmp", "exit"]
    return "".join(f"{line}\n" for line in lines)


def _steadied(node: Node, seen: Seen, has_paths: bool, depth: int) -> Node:
    files, scripts = dict(node.files), node.scripts
    if node.units and (text := _tie_breaks(seen.frr, has_paths)):
        files[TIE_BREAKS] = text
    is_typed = any(
        "vtysh" in text
        for text in (*(s.text for s in scripts), *(t for p, t in files.items() if "/frr/" not in p))
    )
    if node.units and is_typed and len(seen.frr) <= MAX_FILE_CHARACTERS:
        files[PATH] = seen.frr  # as if it had been saved, so that a restart keeps it and a fault can edit it
    if has_paths and node.kind != "switch":
        families = ("ipv4", "ipv6")[: 1 + any("ipv6" in key for key in node.sysctls)]
        hashing = f"fields={_FIELDS[depth % len(_FIELDS)]}", "policy=3"
        settings = " ".join(
            f"net.{family}.fib_multipath_hash_{each}" for family in families for each in hashing
        )
        scripts += (Script(name="hashing by ports", text=f"sysctl -qw {settings}"),)
    node = node.model_copy(update={"files": files, "scripts": scripts})
    return node if has_paths or not node.units else with_one_path(node)


def steadied(network: Network, everything: Mapping[str, Seen]) -> Network:
    """A lab that uses several equal paths keeps them, and each flow is tried from many ports."""
    paths = max(seen.paths for seen in everything.values())
    edge = [node.name for node in network.of_kind("host")] or [network.nodes[0].name]
    depths = nx.multi_source_dijkstra_path_length(network.graph(), edge)
    nodes = (_steadied(n, everything[n.name], paths > 1, depths.get(n.name, 0)) for n in network.nodes)
    ports = min(_PORTS_FOR_A_PATH * paths**2, _MOST_PORTS) if paths > 1 else 1  # two choices in a row
    return network.with_all(nodes=tuple(nodes), ports_tried=ports)
