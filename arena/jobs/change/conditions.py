"""Judges the parts of a request that no flow shows.

The two that the arena knows are judged by what they mean, and not by the command that a task has stored.
"""

from arena.jobs.change.data import Condition, Request
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.network import Network, Node


def _subnets(node: Node) -> set[str]:
    return {port.subnet for port in node.interfaces if port.address}


def _lacks_addresses_in(subnet: str) -> str:
    """A local route makes a machine answer at an address that no interface has."""
    local = "ip -4 route show table all type local"
    looks = f"ip -o address show to {subnet} && {local} root {subnet} && {local} match {subnet}"
    return f'found=$({looks}) && [ -z "$found" ]'


def holds(lab: Lab, condition: Condition, request: Request, former: Network) -> bool:
    """`former` is the plan that the request replaced."""
    machine = condition.command.machine
    if condition.check == "drained":
        return not any(lab.has_carrier(link) for link in former.links if str(link) in request.releases)
    if condition.check == "old_addresses":
        retired = _subnets(former[machine]) - _subnets(request.plan[machine])
        return all(lab.succeeds(Command(machine, _lacks_addresses_in(each))) for each in sorted(retired))
    return lab.succeeds(condition.command)
