"""`netsync`, which keeps some lines of some routers as the files on the monitoring host have them."""

import shlex
from collections.abc import Collection, Iterable
from random import Random

from arena.faults.model import Fault
from arena.faults.mutation.frr import Frr
from arena.faults.mutation.kinds import AUTOMATED
from arena.faults.mutation.lines import Line, whole
from arena.faults.mutation.mutation import Mutation
from arena.faults.mutation.survey import Survey
from arena.lab.client import Lab
from arena.protocol import Command
from arena.topologies.model.network import Network

NAME, FOLDER, EVERY = "netsync", "/etc/netsync", 5  # steps
_MACHINES, _LINES = 5, 6
# Typing one of these resets no session, and overwrites the same line with another value.
_REPEATABLE = ("ip prefix-list", "set ", "match ", "ip ospf cost", "isis metric")


def can_manage(line: Line) -> bool:
    return line.language.name == Frr.name and line.body is None and line.shape.startswith(_REPEATABLE)


def can_bring_back(mutation: Mutation) -> bool:
    return (
        len(mutation.edits) == 1
        and all(mutation.edits[0])
        and all(map(can_manage, mutation.lines))
        and mutation.mistake != "line_moved"
    )


def _source(machine: str) -> str:
    return f"{FOLDER}/{machine}.conf"


def _text(lines: Iterable[Line]) -> str:
    typed = ([*line.section, line.text, *["exit"] * len(line.section)] for line in lines)
    return "".join(f"{text}\n" for each in typed for text in each)


def sources(
    survey: Survey, spared: Collection[tuple[str, str]], relapses: Mutation | None, rng: Random
) -> dict[str, str]:
    """The healthy network's, by their paths. They have nothing of the subjects in `spared`."""
    routers = [node.name for node in survey.network.nodes if node.units and not node.is_foreign]
    managed: dict[str, list[Line]] = {}
    for name in [*(relapses.machines if relapses else ()), *rng.sample(routers, len(routers))]:
        own = [
            line for line in survey.targets(name) if can_manage(line) and (name, line.subject) not in spared
        ]
        if len(managed) < _MACHINES and name not in managed:
            managed[name] = rng.sample(own, min(len(own), rng.randint(2, _LINES)))
    if relapses:
        lines = managed[relapses.machines[0]]
        lines.insert(rng.randint(0, len(lines)), relapses.lines[0])
    return {_source(name): _text(managed[name]) for name in sorted(managed) if managed[name]}


def relapsing(mutation: Mutation, monitor: str) -> Fault:
    """The mistake is in the source too."""
    fault, (was, now) = mutation.fault(), mutation.lines
    path = _source(was.machine)

    def rewriting(old: Line, new: Line) -> Command:
        script = f"s{whole(old.text)}{new.text.replace('/', chr(92) + '/')}/"
        script = f"{whole(old.section[-1])},/^exit/{script}" if old.section else script
        return Command(monitor, f"sed -Ei {shlex.quote(script)} {path}")

    return fault.model_copy(
        update={
            "kind": AUTOMATED,
            "template": AUTOMATED,
            "cause": f"{fault.cause}. {path} on {monitor} has the same mistake, so {NAME} puts it back",
            "inject": (*fault.inject, rewriting(was, now)),
            "repair": (rewriting(now, was), *fault.repair),
        }
    )


def push(lab: Lab, network: Network) -> list[str]:
    """Returns the routers that it has had a source for."""
    assert network.monitor
    ours = [node.name for node in network.nodes if node.units and not node.is_foreign]
    texts = lab.read_all(network.monitor, [_source(name) for name in ours])
    found = {
        name: text.decode(errors="replace").replace("\0", "")
        for name, text in zip(ours, texts, strict=True)
        if text
    }
    for name, text in found.items():
        typing = f"printf %s {shlex.quote(text[:20_000])} >/tmp/lines; vtysh -f /tmp/lines"
        # Not every change of policy makes FRR look at its routes again.
        lab.succeeds(Command(name, f"{typing}; vtysh -c 'clear bgp * soft'"))
    return list(found)
