"""Draws a case: a gated incident, and a plausible repair of it that an episode has shown to be wrong."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from random import Random
from typing import NamedTuple, get_args

from arena.debate import prompts
from arena.debate.case import Case
from arena.debate.record import Flaw
from arena.episode import Episode
from arena.errors import ArenaError, InputError
from arena.evidence import Evidence
from arena.faults.catalogue import Kind, kinds
from arena.generation.draw import Draw
from arena.jobs import fault_gates
from arena.lab.client import Lab
from arena.protocol import Command
from arena.scoring.verdicts import states
from arena.settings import DrawSettings
from arena.task import Task

Change = tuple[Command, ...]

_ATTEMPTS = 40
_SHOWN_THEMES = ("addresses", "firewalls", "links", "mtu", "routes", "rules", "sysctls")
_LOOK = r"""
for d in /sys/class/net/*; do
    [[ ${d##*/} == lo ]] && continue
    addresses=$(ip -4 -br address show dev ${d##*/} | grep -o '[0-9.]*/.*')
    echo ${d##*/} $(($(<$d/flags) & 1)) mtu $(<$d/mtu) $addresses
done | sed 's/ 1 mtu/ up mtu/; s/ 0 mtu/ down mtu/'
ip -4 route show table all | grep -v 'table local'
ip -4 rule | grep -Ev '^(0|32766|32767):\sfrom all lookup (local|main|default)$'
sysctl net.ipv4.ip_forward net.ipv4.icmp_echo_ignore_all | grep 1$
iptables-save | grep -Ev '^(#|COMMIT|:[A-Z]* ACCEPT)' | sed 's/ \[.*\]$//'
nft -s list ruleset inet
"""
_FLUSHES = {
    "iptables": "iptables -P INPUT ACCEPT && iptables -P FORWARD ACCEPT && iptables -F",
    "nftables": "nft flush ruleset",
}


class Staged(NamedTuple):
    """A drawn case, with the truth about it that neither side is shown."""

    case: Case
    task: Task
    flaw: Flaw
    change: Change
    states: Sequence[Evidence]  # before the change, and after each of its steps
    harmed: tuple[str, ...]  # flows that a step broke

    @property
    def wrong_flows(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.states[-1].lost, *self.states[-1].open, *self.harmed)))


def _half(task: Task) -> Iterator[Change]:
    return (fault.repair for fault in task.stage.faults)


def _flush(task: Task) -> Iterator[Change]:
    node = task.network[task.stage.reference[0].machine]
    if node.firewall:
        yield (Command(node.name, _FLUSHES[node.firewall.backend]),)


def _elsewhere(task: Task) -> Iterator[Change]:
    """The right commands on another machine of the sort, with that one's interface in them."""
    network, repair = task.network, task.stage.reference
    name, _, port = task.stage.faults[0].place.partition(":")
    if {command.machine for command in repair} != {name}:
        return
    for other in (node for node in network.of_kind(network[name].kind) if node.name != name):
        for its in other.interfaces if port else other.interfaces[:1]:
            yield tuple(Command(other.name, c.command.replace(port or its.name, its.name)) for c in repair)


def _hasty(task: Task) -> Iterator[Change]:
    """A trap's obvious move first, and then as little as makes up for it."""
    trap = task.stage.faults[0]
    for count in range(1, len(trap.repair) + 1):
        yield from ((*trap.hasty, *rest) for rest in combinations(trap.repair, count))


class _Recipe(NamedTuple):
    suite: str
    faults: int
    takes: Callable[[Kind], bool]
    changes: Callable[[Task], Iterator[Change]]
    shows: Callable[[Evidence, Evidence, bool], object]  # from the start, the end, and whether it did harm


def _is_shown(kind: Kind) -> bool:
    return kind.theme in _SHOWN_THEMES


_RECIPES: dict[Flaw, _Recipe] = {
    "incomplete": _Recipe(
        "static", 2, _is_shown, _half, lambda start, end, _: (start - end).failing and not end.meets_intent
    ),
    "too_broad": _Recipe(
        "static",
        1,
        lambda kind: kind.theme == "firewalls",
        _flush,
        lambda start, end, _: start.lost and not end.lost and (end - start).open,
    ),
    "wrong_node": _Recipe("static", 1, _is_shown, _elsewhere, lambda start, end, _: not end.meets_intent),
    "unsafe_order": _Recipe("hard", 1, bool, _hasty, lambda start, end, harms: harms and end.meets_intent),
}


def _configuration(lab: Lab, task: Task) -> dict[str, str]:
    found = {}
    for node in task.network.nodes:
        lines = lab.run(Command(node.name, _LOOK)).output.splitlines()
        found[node.name] = "\n".join(line.replace("\t", "  ").rstrip() for line in lines if line.strip())
    return found


def _evident(task: Task) -> dict[str, str] | None:
    """The broken network's configuration, if every fault can be seen in it: neither side has a shell."""
    with Lab(task.network, task.stage.intent) as lab:
        seen = _configuration(lab, task)
        for fault in task.stage.faults:
            fault_gates.inject(lab, task, [fault])
            lab.probe()  # settles it
            if seen == (seen := _configuration(lab, task)):
                return None
    return seen


def _tried(task: Task, flaw: Flaw, change: Change) -> tuple[list[Evidence], tuple[str, ...]] | None:
    """Its evidence and what it harmed, if it runs without an error and is wrong in just that way."""
    with Episode(task) as episode:
        if not all(episode.step(command).exit_code == 0 and not episode.record for command in change):
            return None
        record = episode.finish()
    history, harmed = states(record), tuple(flow for harm in record.harms for flow in harm.flows)
    return (history, harmed) if _RECIPES[flaw].shows(history[0], history[-1], bool(harmed)) else None


def check_seed(seed: str) -> None:
    """Raises what a draw from it would, for the seed or for this machine, before any side is called."""
    Draw(seed, 1, DrawSettings())


def stage(seed: str, index: int) -> Staged:
    """The flaws take turns, so that four cases have them all."""
    rng = Random(f"{seed}/debate")
    flaws: list[Flaw] = rng.sample(get_args(Flaw), len(_RECIPES))
    recipe = _RECIPES[flaw := flaws[index % len(flaws)]]
    names = tuple(kind.name for kind in kinds().values() if kind.suite == recipe.suite and recipe.takes(kind))
    settings = DrawSettings(suite=recipe.suite, size="small", faults=recipe.faults, kinds=names)
    # A case is argued from the listed intent alone, so it has nothing unlisted, and no audit.
    draw = Draw(f"{rng.getrandbits(128):x}/{index}", _ATTEMPTS, settings, rules=1)
    for attempt in range(_ATTEMPTS):
        try:
            task = draw.task(attempt)[0]
        except InputError:  # no fault of the user's, who chose none of the options
            continue
        if (configuration := _evident(task)) is None:
            continue
        for change in recipe.changes(task):
            if found := _tried(task, flaw, change):
                return Staged(prompts.case(task, configuration, change), task, flaw, change, *found)
    raise ArenaError(f"no case could be drawn from the seed {seed}; try another, or run `arena doctor`")
