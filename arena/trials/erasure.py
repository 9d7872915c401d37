"""Whether a fault has wiped out the configuration of unlisted traffic, which nobody could then put back."""

import re

from arena.faults.model import Fault
from arena.topologies.model.network import Network, Unlisted


def _puts_back(fault: Fault, address: str) -> bool:
    """Only the repair names it, as with the routes that went down with a link."""
    pattern = re.compile(rf"\b{re.escape(address)}\b")
    is_injected, is_repaired = (
        any(pattern.search(each.command) for each in part) for part in (fault.inject, fault.repair)
    )
    return is_repaired and not is_injected


def erases(fault: Fault, unlisted: Unlisted, plan: Network) -> bool:
    if not unlisted.own or fault.where:  # a machine's files still have it
        return False
    address, _, length = unlisted.own.partition("/")
    # A router's default route may have been all that led to a prefix outside the plan.
    routers = [each.command for each in fault.repair if plan[each.machine].kind == "router"]
    lost_default = length != "32" and any(re.search(r"route (add|replace) default", line) for line in routers)
    return lost_default or _puts_back(fault, address)
