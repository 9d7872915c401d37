"""The mistakes that one task may have, and the choice of the next one to try."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from random import Random

from arena.faults.mutation import words
from arena.faults.mutation.frr import Frr
from arena.faults.mutation.leftovers import LEFTOVERS, any_passage, leftovers
from arena.faults.mutation.lines import Line
from arena.faults.mutation.mistakes import Chance, chances
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey, defined_name
from arena.topologies.model.network import End

# A template comes up once in so many tasks, since an agent knows one at second sight. It is a prime, so that
# each template comes to each network of a mix.
TURNS = 11
# These are dealt out evenly, since a hazard needs one.
ENDS_A_SESSION = (
    "left bgp graceful-shutdown",
    "left bgp shutdown",
    "left neighbor shutdown",
    "left no neighbor activate",
    "left ip link set down",
    "left neighbor (filter|distribute)-list",
    "left neighbor (prefix-list|route-map)",
    "wrong (remote-as|external)",
    "dropped neighbor .*(remote-as|peer-group)",
    "(wrong|dropped|misplaced|pasted) (neighbor )?password",
    "pasted neighbor local-as|left neighbor maximum-prefix-out",
)
# So are these, which an agent misses if it only reads the usual configuration. Each task has one.
UNSEEN = (
    "cable_drops_large_frames",
    "cable_drops_udp",
    "cable_filters_some_sources",
    "cable_loses_some_destinations",
    "cable_loses_some_flows",
    "leftover_broadcast",
    "leftover_ipsec_block",
    "leftover_stand_in",
    "stale_detour",
    "stale_next_hop",
    "stale_null_route",
)
ONE_SESSION = re.compile(r"neighbor (eth)?\d|interface ")  # the subject of a line about one session or port
_STEERS = re.compile(r"neighbor|isis|ospf|vrrp|metric|community|router |route-map|-list")
_JOINS = re.compile(
    r"remote-as|peer-group|password|shutdown|ttl-|update-source|local-as|isis|ospf|vrrp|INPUT"
)
_MOST_MISSES, _FAVOUR = 40, 10

Where = Callable[[Line], bool]
Suits = Callable[[Mutation], bool]


def has_turn(template: str, seed: str, number: int) -> bool:
    for group in (ENDS_A_SESSION, UNSEEN):
        for turn, family in enumerate(Random(f"{seed}/{group[0]}").sample(group, len(group))):
            if re.match(family, template):
                return (turn + zlib.crc32(f"{seed}/{group[0]}".encode())) % TURNS == number % TURNS
    return zlib.crc32(f"{seed}/{template}".encode()) % TURNS == number % TURNS


def is_subtle(mutation: Mutation) -> bool:
    return mutation.is_subtle


def all_of(*tests: Where) -> Where:
    return lambda line: all(test(line) for test in tests)


def steers(line: Line) -> bool:
    """Whether a mistake in it could move traffic to another way. Like the next, this only saves tries."""
    if line.language.name != Frr.name:
        return line.subject.startswith("interface ")
    return bool(_STEERS.search(f"{line.subject} {line.text}"))


def leaves_sessions_alone(line: Line) -> bool:
    return not _JOINS.search(line.text)


def bearing_on(survey: Survey, ends: Collection[End], whole: Collection[str]) -> Where:
    """Whether a line is on one of the machines in `whole`, or is about one of the interfaces: by its name,
    by the address or the group of its neighbour, or as a list or map to which such a line leads.
    """
    network, far = survey.network, dict(survey.network.cable_ends())
    names: dict[str, set[str]] = defaultdict(set)
    for end in (end for end in ends if end in far):
        peer = network[far[end].node].interface(far[end].interface)
        names[end.node] |= {end.interface, *([peer.ip] if peer.address else [])}
    subjects = set()
    for machine, known in names.items():
        for _ in range(4):  # from a port to a group, a map, and a list
            for line in survey.in_use[machine]:
                if known.intersection(line.subject.split()[1:]):
                    subjects.add((machine, line.subject))
                    known |= {
                        each.text.lstrip("@") for each in words.values(line.text) if each.sort == "name"
                    }

    def bears(line: Line) -> bool:
        named = (each.text for each in words.values(line.text) if each.sort in ("interface", "address"))
        is_named = not defined_name(line) and not names[line.machine].isdisjoint(named)
        return line.machine in whole or (line.machine, line.subject) in subjects or is_named

    return bears


class Deck:
    def __init__(self, survey: Survey, allows: Callable[[Chance], bool], rng: Random) -> None:
        self._survey, self._rng = survey, rng
        ours = (node.name for node in survey.network.nodes if not node.is_foreign and node.kind != "switch")
        self._every = [chance for machine in ours for chance in chances(survey, machine)]
        self._chances = list(filter(allows, self._every))
        self._tried: Counter[str] = Counter()
        self._spent: set[int] = set()

    def _weight(self, chance: Chance) -> float:
        """A host's own mistake is next to its symptom."""
        return 0.15 if self._survey.network[chance.line.machine].kind == "host" else 1

    def next(
        self, where: Where, suits: Suits, beside: Iterable[Mutation], favoured: re.Pattern[str] | None = None
    ) -> Mutation | None:
        """One that has not been tried, of another template and other subjects than those `beside` it.
        Each template is as likely as the next, however many lines it has, and less so once it has missed.
        Those that match `favoured` are more likely.
        """
        taken = {each for other in beside for each in (other.template, *other.subjects)}
        places = defaultdict(list)
        for chance in self._chances:
            if id(chance) not in self._spent and chance.template not in taken and where(chance.line):
                places[chance.template].append(chance)
        for _ in range(_MOST_MISSES if places else 0):
            weights = [max(map(self._weight, own)) / 2 ** self._tried[name] for name, own in places.items()]
            if favoured:
                weights = [
                    w * (_FAVOUR if favoured.search(name) else 1)
                    for w, name in zip(weights, places, strict=True)
                ]
            (own,) = self._rng.choices(list(places.values()), weights)
            (chance,) = self._rng.choices(own, list(map(self._weight, own)))
            self._tried[chance.template] += 1
            edits = () if id(chance) in self._spent else chance.make(self._rng)
            mutation = Mutation(self._survey, chance.mistake, chance.template, edits)
            if edits and taken.isdisjoint(mutation.subjects) and suits(mutation):
                self._spent.add(id(chance))
                return mutation
        return None

    def retire(self, template: str) -> None:
        self._chances = [chance for chance in self._chances if chance.template != template]

    def innocent(self, count: int) -> list[Mutation]:
        """Of any template, and never made. They stand for the changes that did no harm."""
        places = defaultdict(list)
        for chance in self._every:
            places[chance.template].append(chance)
        network = self._survey.network
        by_hand = [kind for kind, each in LEFTOVERS.items() if not each.is_stale]
        found = leftovers(self._survey, self._rng.choice(by_hand), [any_passage(network, self._rng)])
        for own in self._rng.choices(list(places.values()), k=3 * count):
            (chance,) = self._rng.choices(own, list(map(self._weight, own)))
            if len(found) < count and (edits := chance.make(self._rng)):
                found.append(Mutation(self._survey, chance.mistake, chance.template, edits))
        return found
