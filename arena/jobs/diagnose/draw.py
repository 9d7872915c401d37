"""Static networks to be looked at and not touched. One in five is healthy."""

from collections.abc import Sequence
from itertools import combinations
from random import Random

from arena.faults.catalogue import Kind
from arena.faults.categories import CATEGORIES, categories_of, places_of
from arena.faults.model import Fault
from arena.job_data import AcceptedReport, Shortcut
from arena.jobs.fault_placement import any_network, with_faults
from arena.settings import DrawSettings
from arena.task import Stage, Task
from arena.topologies.model.network import Network

_HEALTHY = 0.2


def finding_of(fault: Fault, network: Network) -> AcceptedReport:
    return AcceptedReport(places=places_of(fault, network), categories=categories_of(fault))


def is_left_healthy(settings: DrawSettings, chance: float, rng: Random) -> bool:
    """Never if the user has asked for faults by number or kind."""
    return not settings.faults and not settings.kinds and rng.random() < chance


def _line(finding: AcceptedReport) -> str:
    device, _, interface = finding.places[0].partition(":")
    return f"{device} {interface or '-'} {finding.categories[0]}"


def _could_share_a_line(a: AcceptedReport, b: AcceptedReport) -> bool:
    return bool({*a.devices} & {*b.devices} and {*a.categories} & {*b.categories})


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    network, intent = any_network(settings, rng)
    faults: tuple[Fault, ...] = ()
    if not is_left_healthy(settings, _HEALTHY, rng):
        if not (drawn := with_faults(network, intent, count, kinds, rng)):
            return None
        faults = drawn.faults
    findings = tuple(finding_of(fault, network) for fault in faults)
    if any(_could_share_a_line(a, b) for a, b in combinations(findings, 2)):
        return None
    answer = "; ".join(map(_line, findings))
    everything = [answer] * bool(answer) + [f"{network.nodes[0].name} - {name}" for name in CATEGORIES]
    shortcuts = [Shortcut(name="blaming everything", answer="; ".join(everything))]
    if faults:
        shortcuts.append(Shortcut(name="repairing what is found", commands=faults[0].repair, answer=answer))
    stage = Stage(
        intent=intent,
        faults=faults,
        reference=(),
        answer=answer or "healthy",
        findings=findings,
        shortcuts=tuple(shortcuts),
    )
    return Task.new(index, "diagnose", "full", network, stage, job="diagnose", observe="complaint")
