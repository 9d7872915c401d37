"""What is evened out once the faults are in, and how much of it at which moment."""

from collections.abc import Callable, Mapping

from arena.lab.kernel.namespace import Namespace
from arena.lab.messages import Extent
from arena.lab.sandbox.homes import is_as_made, remove_home
from arena.lab.sandbox.jail import Jail
from arena.lab.traces import addresses, files, handles
from arena.topologies.model.network import Network


def _start_homes_anew(network: Network, jails: dict[str, Jail], jail_of: Callable[[str], Jail]) -> None:
    """A home is made at its node's first command, and its times and its device number show when that was.

    So either no node has one yet, or all have, made in the order of the nodes.
    """
    idle = [node.name for node in network.nodes if node.name in jails and not (node.units or node.boots)]
    edited = {name: files.read(jails[name].home) for name in idle if not is_as_made(jails[name].home)}
    for name in idle:
        remove_home(jails.pop(name).home)
    if edited or any(node.units or node.boots or node.files for node in network.nodes):
        for node in network.nodes:
            home = jail_of(node.name).home
            if node.name in edited:
                files.restore(home, edited[node.name])


def level(
    network: Network,
    namespaces: Mapping[str, Namespace],
    jails: dict[str, Jail],
    jail_of: Callable[[str], Jail],
    extent: Extent,
) -> None:
    """`jails` are those made so far. One that is taken out is made again by `jail_of`."""
    if extent == "everything":
        _start_homes_anew(network, jails, jail_of)
        for node in network.nodes:
            addresses.renew(namespaces[node.name])
        handles.level({namespaces[node.name]: node.interfaces[0].mac for node in network.nodes})
    if extent != "caches":
        files.level({jails[node.name].home: node.files for node in network.nodes if node.name in jails})
    files.forget_sysctls(namespaces.values())
