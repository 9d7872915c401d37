"""Holds the flows, links and adjacencies that a lab's files state against the machines that it has."""

from collections.abc import Sequence

from arena.errors import InputError
from arena.generation.learning.traffic import OF_DAEMONS
from arena.protocol import Flow
from arena.topologies.labs.reading import LabFile
from arena.topologies.labs.written import Stated
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network


def stated_flows(stated: Sequence[Stated], network: Network) -> dict[Flow, str]:
    """Each with its place in the file."""
    found: dict[str, tuple[Flow, str]] = {}
    for where, promise in stated:
        for name in (*promise.sources, *promise.destinations):
            if name not in network.by_name:
                raise InputError(f"{where}: the lab has no machine {name}")
            port = network[name].interfaces[0]
            if not (port.address6 if promise.ipv6 else port.address):
                raise InputError(f"{where}: {name} has no {'IPv6' if promise.ipv6 else 'IPv4'} address")
            if (
                promise.at
                and not promise.port
                and name in promise.destinations
                and promise.at not in network[name].addresses
            ):
                raise InputError(f"{where}: {promise.at} is no address of {name}")
        if not promise.port and network.ports_tried > 1:
            raise InputError(
                f"{where}: a ping would take one of this lab's equal paths by chance; use udp or tcp"
            )
        if promise.port in OF_DAEMONS:
            raise InputError(
                f"{where}: port {promise.port} is a routing daemon's or a tunnel's, and cannot be probed"
            )
        for flow in Intent.model_construct(promises=(promise,)).each_flow():
            if (first := found.setdefault(str(flow), (flow, where)))[0] != flow:
                raise InputError(
                    f"{where}: {flow} must be {flow.expected}, but is {first[0].expected} by {first[1]}"
                )
    return dict(found.values())


def as_listed(network: Network, file: LabFile) -> Network:
    """With only those links and adjacencies judged that an intent file has kept."""
    if not file.edited:
        return network
    known = {str(each) for each in (*network.links, *network.adjacencies)}.difference(network.unjudged)
    for name, where in (*(file.edited.links or {}).items(), *(file.edited.adjacencies or {}).items()):
        if name not in known:
            raise InputError(f"{where}: the healthy lab has no working {name!r:.100}")
    links, adjacencies = file.edited.links, file.edited.adjacencies
    unjudged = network.unjudged if links is None else [str(e) for e in network.links if str(e) not in links]
    kept = (each for each in network.adjacencies if adjacencies is None or str(each) in adjacencies)
    return network.with_all(unjudged=tuple(unjudged), adjacencies=tuple(kept))
