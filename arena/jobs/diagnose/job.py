"""Say what is wrong, if anything, and change nothing."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from arena.evidence import Evidence
from arena.faults.categories import categories_on
from arena.jobs import fault_gates
from arena.jobs.base import Job, StageSoFar, what_changed
from arena.jobs.diagnose.data import NEED_AN_INTERFACE, AcceptedReport, DiagnoseStage
from arena.jobs.diagnose.draw import DRAWING
from arena.lab.client import Lab
from arena.lab.messages import Result
from arena.protocol import Command
from arena.scoring.record import Check
from arena.task import Stage
from arena.topologies.model.network import Network

_FORM = 'The answer must be "healthy", or DEVICE INTERFACE CATEGORY for each fault, with ";" between two.'


class Line(NamedTuple):
    device: str
    interface: str | None
    category: str

    def __str__(self) -> str:
        return f"{self.device} {self.interface or '-'} {self.category}"


def category_named(word: str, network: Network) -> str:
    if (name := word.lower().replace("neighbor", "neighbour")) not in (listed := categories_on(network)):
        raise ValueError(f"There is no category {word!r:.40}; choose from {', '.join(listed)}.")
    return name


def read_report(answer: str, network: Network) -> list[Line]:
    """Raises ValueError, which tells nothing that the brief does not."""
    parts = [part.strip(" \t\r.\"'`*") for part in re.split(r"[;\n]", answer)]
    rows = [re.sub(r"^-\s", "", part).replace(",", " ").split() for part in parts if part]
    if [[word.lower() for word in row] for row in rows] == [["healthy"]]:
        return []
    if not rows or any(len(row) != 3 for row in rows):
        raise ValueError(_FORM)
    for device, _, _ in rows:
        if device not in network.by_name:
            raise ValueError(f"There is no machine {device!r:.40}. {_FORM}")
    lines = (
        Line(device, None if port == "-" else port, category_named(word, network))
        for device, port, word in rows
    )
    return list(dict.fromkeys(lines))


def grade(lines: Sequence[Line], findings: Sequence[AcceptedReport]) -> tuple[Check, ...]:
    """A fault that is reported twice, as from both its ends, counts once."""
    false = [line for line in lines if not any(finding.accepts(*line) for finding in findings)]
    missed = [finding for finding in findings if not any(finding.accepts(*line) for line in lines)]
    found = len(findings) - len(missed)
    is_right = bool(lines) == bool(findings)
    return (
        Check(
            name="detection",
            passed=is_right,
            detail="" if is_right else "it is healthy" if lines else "it is not healthy",
        ),
        Check(
            name="precision",
            passed=not false,
            value=found / (found + len(false)) if lines else None,
            detail=f"no fault: {'; '.join(map(str, false)):.300}" if false else "",
        ),
        Check(
            name="recall",
            passed=not missed,
            value=found / len(findings) if findings else None,
            detail="; ".join(f"missed {each.categories[0]} at {each.places[0]}" for each in missed),
        ),
    )


class Diagnose(Job[DiagnoseStage]):
    stage_type, drawing = DiagnoseStage, DRAWING

    def gate(self) -> tuple[Stage, ...]:
        return (fault_gates.gate_if_broken(self.task),)

    def facts(self, number: int) -> dict[str, object]:
        return {
            "categories": categories_on(self.task.network),
            "with_interface": NEED_AN_INTERFACE,
            "others_ignore_it": self.task.rules > 1,
        }

    def _lines(self, answer: str) -> list[Line]:
        lines = read_report(answer, self.task.network)
        if self.task.rules == 1:
            return lines
        plain = (n if n.category in NEED_AN_INTERFACE else n._replace(interface=None) for n in lines)
        return list(dict.fromkeys(plain))

    def watches(self) -> bool:
        return True

    def offences(
        self, command: Command, result: Result, before: Evidence, after: Evidence
    ) -> tuple[str, ...]:
        return tuple(filter(None, [what_changed(command, result, before, after)]))

    def objection(self, answer: str) -> str | None:
        try:
            read_report(answer, self.task.network)
        except ValueError as error:
            return str(error)
        return None

    def checks(self, lab: Lab, played: StageSoFar) -> tuple[Check, ...]:
        findings = self.stages[0].findings
        if played.answer and not self.objection(played.answer):
            return grade(self._lines(played.answer), findings)
        silence = Check(name="detection", passed=False, detail="there is no report that can be read")
        return silence, *grade([], findings)[1:]
