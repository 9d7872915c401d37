"""Networks to be looked at and not touched. One in five is healthy."""

from itertools import combinations
from random import Random

from arena.faults.catalogue import Kind
from arena.faults.categories import CATEGORIES
from arena.jobs.diagnose.data import AcceptedReport, DiagnoseStage
from arena.jobs.drawing import Draft, Drawing, NoRoom, is_of
from arena.jobs.fault_placement import place_several
from arena.settings import DrawSettings
from arena.task import Shortcut, Task
from arena.topologies.designs.base import Design

_HEALTHY = 0.2


def is_reportable(kind: Kind, design: Design) -> bool:
    return bool(kind.category) and is_of(kind, design)


def is_left_healthy(settings: DrawSettings, chance: float, rng: Random) -> bool:
    """Never if the user has asked for faults by number or kind."""
    return not settings.faults and not settings.kinds and rng.random() < chance


def _line(finding: AcceptedReport) -> str:
    device, _, interface = finding.places[0].partition(":")
    return f"{device} {interface or '-'} {finding.categories[0]}"


def _could_share_a_line(a: AcceptedReport, b: AcceptedReport) -> bool:
    return bool({*a.devices} & {*b.devices} and {*a.categories} & {*b.categories})


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    is_healthy = is_left_healthy(draft.settings, _HEALTHY, rng)
    placed = [] if is_healthy else place_several(network, intent, draft.faults, draft.kinds, rng)
    faults = tuple(each.fault for each in placed)
    findings = tuple(AcceptedReport.of(each, network) for each in placed)
    if any(_could_share_a_line(a, b) for a, b in combinations(findings, 2)):
        raise NoRoom
    answer = "; ".join(map(_line, findings))
    everything = [answer] * bool(answer) + [f"{network.nodes[0].name} - {name}" for name in CATEGORIES]
    shortcuts = [Shortcut(name="blaming everything", answer="; ".join(everything))]
    if faults:
        shortcuts.append(Shortcut(name="repairing what is found", commands=faults[0].repair, answer=answer))
    stage = DiagnoseStage(
        intent=intent,
        faults=faults,
        reference=(),
        answer=answer or "healthy",
        findings=findings,
        shortcuts=tuple(shortcuts),
    )
    return draft.task(network, stage, observe="complaint")


DRAWING = Drawing(draw, is_reportable, (5, 3, 2))
