"""The ports, sizes and addresses from which trials take theirs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from random import Random
from typing import TypeVar

from arena.topologies.model.intent import PING6_SIZE, Intent
from arena.topologies.model.network import VXLAN_MTU, Network
from arena.topologies.model.paths import Paths, SubnetFull

LOW, MIDDLE, HIGH = range(1, 1024), range(1024, 32_768), range(32_768, 65_536)
_LISTENED_ON = (53, 67, 68, 179, 4789, 6653)  # by the lab's daemons

T = TypeVar("T")


def some(items: Sequence[T], most: int, rng: Random) -> list[T]:
    """In a random order. All of them, if they are no more than `most`."""
    return rng.sample(items, min(len(items), most))


class Variety:
    def __init__(self, plan: Network, intent: Intent, faults: str, rng: Random) -> None:
        """`faults` is the text of their commands. What it names is not chosen."""
        self.plan, self.intent, self.rng, self._faults = plan, intent, rng, faults
        in_intent = {
            name for promise in intent.promises for name in (*promise.sources, *promise.destinations)
        }
        self.hosts = [node.name for node in plan.of_kind("host") if node.name in in_intent]
        self.lans: dict[str, list[str]] = defaultdict(list)
        for name in (name for name in self.hosts if plan[name].interfaces[0].address):
            self.lans[plan[name].interfaces[0].subnet].append(name)
        chains = (chain for node in plan.nodes if node.firewall for chain in node.firewall.chains)
        self._named = {*_LISTENED_ON, *(rule.port for chain in chains for rule in chain.rules)}
        self._named |= {each.port for each in intent.promises} | {each.port for each in plan.unlisted}
        scripted = (node for node in plan.nodes if node.is_scripted)
        texts = (text for n in scripted for text in (*n.files.values(), *(each.text for each in n.scripts)))
        self._named.update(int(number) for text in texts for number in re.findall(r"\b\d{1,5}\b", text))
        self._paths, self._bands = Paths(plan), cycle((HIGH, MIDDLE, HIGH))

    def port(self, band: range) -> int:
        """One of which nothing in the network knows."""
        tries = (self.rng.choice(band) for _ in range(200))
        return next((port for port in tries if port not in self._named), band[-1])

    def client_port(self) -> int:
        return self.port(next(self._bands))

    def size(self, protocol: str = "udp") -> int:
        """Large TCP segments take long to try, so those are left to the trials of full size."""
        return self.rng.randint(PING6_SIZE + 1, 576 if protocol == "tcp" else VXLAN_MTU)

    def visitor(self, host: str) -> str | None:
        with suppress(SubnetFull):
            free = self._paths.free_addresses(self.plan[host].interfaces[0])
            address = self.rng.choice(free)
            return None if address in self._faults else address
        return None

    def covering(
        self, sources: Sequence[str], destinations: Sequence[str], most: int
    ) -> list[tuple[str, str]]:
        """Few pairs, in which each source and each destination has its turn."""
        first, second = (self.rng.sample(list(names), len(names)) for names in (sources, destinations))
        pairs = []
        for turn in range(min(max(len(first), len(second)), most) if first and second else 0):
            src, others = first[turn % len(first)], (second[(turn + n) % len(second)] for n in range(2))
            pairs += [(src, dst) for dst in others if dst != src][:1]
        return pairs
