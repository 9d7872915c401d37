"""What makes a configuration look lived in: several styles, long lists, and leftovers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from random import Random
from typing import Self

from arena.topologies.model.frr_conf import Config

_PREFIXES = (("PL", "RM", "CL"), ("PFX", "MAP", "COMM"), ("pl", "rm", "cl"), ("", "", ""), ("P", "POL", "C"))
_RETIRED = """
    lab legacy migration pilot old-dc cutover staging partner vendor dr-test voice backup acquisition kiosk
    scada guest-wifi build video cctv print
"""


@dataclass(frozen=True)
class Style:
    """One team's way of naming and numbering."""

    prefixes: tuple[str, str, str]  # of a prefix-list, a route-map and a community-list
    joint: str
    is_upper: bool
    step: int  # between sequence numbers

    @classmethod
    def draw(cls, rng: Random) -> Self:
        prefixes = rng.choice(_PREFIXES)
        return cls(prefixes, rng.choice("-_"), not prefixes[0].islower(), rng.choice((5, 10, 10, 20, 100)))

    def name(self, *words: str) -> str:
        text = self.joint.join(part for word in words for part in word.split("-") if part)
        return text.upper() if self.is_upper else text.lower()

    def prefix_list(self, config: Config, purpose: str, entries: Iterable[str]) -> str:
        """Adds one whose entries are such as "permit 10.0.0.0/8 le 24", and returns its name."""
        name = self.name(self.prefixes[0], purpose)
        numbered = enumerate(dict.fromkeys(entries), start=1)  # FRR ignores an entry that it has already
        config[()] += [f"ip prefix-list {name} seq {n * self.step} {entry}" for n, entry in numbered]
        return name

    def community_list(self, config: Config, purpose: str, communities: Iterable[str]) -> str:
        name = self.name(self.prefixes[2], purpose)
        numbered = enumerate(communities, start=1)
        config[()] += [
            f"bgp community-list standard {name} seq {n * 5} permit {each}" for n, each in numbered
        ]
        return name

    def route_map(self, config: Config, purpose: str, clauses: Iterable[Sequence[str]]) -> str:
        """Each clause is "permit" or "deny", and then its lines."""
        name = self.name(self.prefixes[1], purpose)
        for number, (action, *lines) in enumerate(clauses, start=1):
            config[f"route-map {name} {action} {number * max(self.step, 10)}",] = lines
        return name


def unused_prefixes(block: str, count: int, rng: Random) -> list[str]:
    """Of sites and customers that are gone. `block` is a /16 or larger, in which the network has nothing."""
    network = IPv4Network(block)
    starts = sorted(rng.sample(range(network.num_addresses // 256), count))
    return [f"{network[start * 256]}/{rng.choice((24, 24, 24, 25, 26, 27))}" for start in starts]


def padded(entries: Sequence[str], padding: Iterable[str], rng: Random) -> list[str]:
    """`entries` keep their order, and the others come between them as they were added over the years."""
    mixed = list(entries)
    for each in padding:
        mixed.insert(rng.randint(0, len(mixed)), each)
    return mixed


def leave_leftovers(config: Config, style: Style, block: str, rng: Random) -> None:
    """Lists and maps that nothing uses any more. `block` is as for `unused_prefixes`."""
    for purpose in rng.sample(_RETIRED.split(), rng.randint(1, 4)):
        entries = (f"permit {prefix}" for prefix in unused_prefixes(block, rng.randint(2, 25), rng))
        match = f"match ip address prefix-list {style.prefix_list(config, purpose, entries)}"
        if rng.random() < 0.6:
            effect = rng.choice((f"set local-preference {rng.randrange(50, 300, 10)}", "set metric 500"))
            clauses = [rng.choice((["deny", match], ["permit", match, effect])), ["permit"]]
            style.route_map(config, f"{purpose}-{rng.choice(('in', 'out'))}", clauses)
