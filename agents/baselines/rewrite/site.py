"""The inventory, and the few facts that the brief gives only in words."""

import re
from ipaddress import IPv4Interface, IPv4Network

from arena.protocol import End, Inventory


class Site:
    def __init__(self, plan: Inventory, brief: str) -> None:
        self.plan, self.boots = plan, "/etc/network/interfaces" in brief
        self.first = {
            machine.name: IPv4Interface(next(iter(machine.addresses.values())))
            for machine in plan.machines
            if machine.addresses
        }
        self.hosts = [each.name for each in plan.machines if each.kind == "host" and each.addresses]
        self.lans = list(dict.fromkeys(self.first[name].network for name in self.hosts))
        found = re.search(r"^Drain the cable (\S+):(\S+) -- (\S+):(\S+):", brief, re.M)
        self.drained = [End(found[1], found[2]), End(found[3], found[4])] if found else []
        found = re.search(r"^Renumber the LAN of .* from (\S+) to (\S+),", brief, re.M)
        self.former = {IPv4Network(found[2]): IPv4Network(found[1])} if found else {}
        found = re.search(r"^Attach the new subnet (\S+)\. ", brief, re.M)
        self.new_lans = [IPv4Network(found[1])] if found else list(self.former)

    def addresses(self, name: str) -> list[IPv4Interface]:
        """The planned one, and the one that the machine has until it is renumbered."""
        own = self.first[name]
        if not (old := self.former.get(own.network)):
            return [own]
        return [own, IPv4Interface((int(old[int(own.ip) - int(own.network[0])]), old.prefixlen))]
