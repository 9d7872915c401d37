"""Leaves no sign of where the faults were put in, but the faults."""

from collections.abc import Mapping

from arena.lab.kernel.namespace import Namespace
from arena.lab.sandbox.jail import Jail
from arena.topologies.model.network import Network


def level(network: Network, namespaces: Mapping[str, Namespace], jails: dict[str, Jail]) -> None:
    """`jails` are those made so far. One that is taken out is made again at its node's next command."""
