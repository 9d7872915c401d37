"""Learns whose packets each router forwards, and between which interfaces."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from arena.faults.mutation.leftovers import Passage
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.network import Network

# After every filter, so that it sees only what is let through.
_WATCHING = """nft 'table ip census {
    set seen { type ifname . ifname . ipv4_addr . ipv4_addr; flags dynamic; }
    chain forward {
        type filter hook forward priority 900; add @seen { iifname . oifname . ip saddr . ip daddr }
    }
}'"""
_FILE = "/tmp/census"
_ENDING = f"nft list set ip census seen >{_FILE}; nft delete table ip census"
_SEEN = re.compile(r'"(\S+)" \. "(\S+)" \. ([\d.]+) \. ([\d.]+)')


@contextmanager
def census(lab: Lab, network: Network) -> Iterator[set[Passage]]:
    """The set is filled at the end. It leaves out what passes between two routers' loopbacks."""
    routers = [node.name for node in network.of_kind("router") if not node.is_foreign]
    loopbacks, found = {node.loopback for node in network.nodes}, set[Passage]()
    for name in routers:
        lab.run(Command(name, _WATCHING))
    yield found
    for name in routers:
        lab.run(Command(name, _ENDING))
    for name, text in lab.read(_FILE).items():
        seen = (Passage(name, *fields) for fields in _SEEN.findall(text.decode()))
        found.update(each for each in seen if not loopbacks >= {each.src, each.dst})
