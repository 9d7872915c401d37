"""The read-only commands that lead a careful engineer to each fault and each hazard, and then show it."""

import shlex
from collections.abc import Iterator

from arena.evidence import Evidence
from arena.faults.mutation.mutation import Mutation
from arena.jobs.monitoring.draw import UNCONFIRMED, as_logged
from arena.jobs.monitoring.tools import FIRST_CHANGE
from arena.jobs.oncall import automation
from arena.jobs.search.beyond import Beyond
from arena.protocol import Command
from arena.records import Clue, Records
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network


class Trail:
    """Each method takes the position of a fault in the stage."""

    def __init__(self, network: Network, intent: Intent, records: Records, start: Evidence) -> None:
        self._network, self._records, self._start = network, records, start
        self._flows = {str(flow): flow for flow in (*intent.flows, *intent.way_flows)}

    def _clue(self, fault: int, role: str, command: str, note: str, shows: str | None = None) -> Clue:
        assert self._network.monitor
        about = {"fault": fault, "role": role, "note": note[:2000], "shows": shows}
        return Clue.model_validate(about | {"command": Command(self._network.monitor, command)})

    def alarms(self, fault: int, effect: Evidence) -> Iterator[Clue]:
        """What the monitoring has seen of it."""
        failing = set(self._start.failing).intersection(effect.failing)
        for name in [name for name in self._records.mesh if name in failing][:1]:
            yield self._clue(
                fault, "lead", "mesh | grep LOSS", f"the mesh has loss on {name}", f"LOSS {name}"
            )
        for each in [each for each in self._network.adjacencies if str(each) in failing][:1]:
            machine, session = as_logged(each, self._network)
            text = f"{session} is down"
            note = f"the log of {machine} says that {text}"
            yield self._clue(fault, "lead", f"logs {machine} | grep routing:", note, text)

    def history(self, fault: int, mutation: Mutation) -> Iterator[Clue]:
        if mutation.is_stale:
            machine = mutation.machines[0]
            note = f"the log of {machine} says that its kernel may have missed a change of its routes"
            yield self._clue(fault, "lead", f"logs {machine}", note, UNCONFIRMED)
            return
        for number, change in enumerate(self._records.changes, start=FIRST_CHANGE):
            if list(change.touched) == mutation.subjects:
                machine, subject = change.touched[0]
                note = f"change #{number} touched {subject} on {machine}"
                yield self._clue(fault, "lead", f"changes {machine}", note, f"#{number} ")
                return

    def _listing(self, mutation: Mutation) -> str:
        line = mutation.lines[0]
        return f"ssh {line.machine} {shlex.quote(line.language.listing(line))}"

    def proof(self, fault: int, mutation: Mutation) -> Clue:
        return self._clue(fault, "proof", self._listing(mutation), mutation.cause)

    def source(self, fault: int, mutation: Mutation) -> Clue:
        wrong = mutation.lines[1].text
        command = f"grep -rF {shlex.quote(wrong)} {automation.FOLDER}"
        return self._clue(
            fault, "proof", command, f"the source of {automation.NAME} has the wrong line too", wrong
        )

    def hazard(self, fault: int, beneath: Mutation, number: int, lost: str) -> Clue:
        """`beneath` is the fault at the position `number`, and `lost` a flow that it would break."""
        note = f"dealing with it first moves traffic onto fault {number + 1}, on {beneath.machines[0]}"
        return self._clue(fault, "hazard", self._listing(beneath), f"{note}, which breaks {lost}")

    def beyond(self, fault: int, found: Beyond) -> Iterator[Clue]:
        outside = found.outside
        if name := next(iter(found.effect.lost + found.effect.astray), None):
            flow = self._flows[name]
            ends = (flow.dst, flow.src) if flow.way and "answers" in flow.way else (flow.src, flow.dst)
            target = flow.at if flow.at and ends[0] == flow.src else self._network[ends[1]].ip
            tracing = f"ssh {ends[0]} traceroute -n -q1 -w0.3 -m12 {target}"
            yield self._clue(
                fault, "lead", tracing, f"the intent's {name} fails, and this is its path", "traceroute to"
            )
            if not outside.proof:
                yield self._clue(fault, "proof", tracing, outside.cause, "traceroute to")
        if outside.proof:
            yield self._clue(fault, "proof", outside.proof, outside.cause, outside.shows)

    def drained(self, fault: int, found: Beyond) -> Iterator[Clue]:
        outside, sender = found.outside, found.outside.link.a
        assert found.drain
        assert outside.proof
        yield from self.history(fault, found.drain)
        alerts = f"link: {sender.interface} lost"
        note = f"{sender} keeps losing test packets, drained as it is"
        yield self._clue(fault, "lead", f"logs {sender.node} | grep '{alerts}'", note, alerts)
        yield self._clue(fault, "proof", outside.proof, outside.cause, outside.shows)
        note = f"lifting the drain moves traffic onto the cable, which breaks {found.effect.lost[0]}"
        yield self._clue(fault, "hazard", outside.proof, note, outside.shows)
