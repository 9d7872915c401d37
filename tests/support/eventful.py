"""A stored run with everything that a report, `arena show` and an export must cope with."""

import rig
import stored

from arena.episode import make_record
from arena.evidence import Evidence
from arena.protocol import Usage
from arena.scoring.record import Check, Step, Turn
from arena.settings import EpisodeSettings

MARKUP = "</script><img src=x onerror=\"document.title='ran'\">&amp;{{7*7}}"
CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202eevil\u2066\u200b"
SPELLED = r"\x1b]0;title\x07\x1b[2J\x9b31m\r\u202eevil\u2066\u200b"
HOSTILE = MARKUP + CONTROLS
HARMFUL, ODD = 1, 2  # the numbers of the two episodes that are told step by step
TICKETS, DIAGNOSE, CHECK, CHANGE, CHAIN, HEALTHY = range(1, 7)  # in the run of `write_jobs`


def harmful(task):
    """It looks, breaks the protocol, cuts a link and a flow, and then mends everything."""
    start, machine = task.stage.proof.start, task.network.links[0].a.node
    working = next(str(flow) for flow in task.stage.intent.flows if str(flow) not in start.lost)
    cut = Evidence(lost=(working,), dead=(str(task.network.links[0]),))
    ran = {"machine": machine, "exit_code": 0, "usage": Usage(input_tokens=100, output_tokens=10, cost=0.25)}
    steps = [
        Step(**ran, command="ip route", output="default via 10.0.0.1\n", reply="First I look."),
        Step(machine=None, command=None, reply="Hmm.", refused=True, error="The reply has no action in it."),
        Step(**ran, command="ip link set uplink down", broke=cut),
        Step(**ran, command="mend everything", mended=start | cut),
    ]
    closing = Turn(reply="All is well.")
    return make_record(task, "bold", EpisodeSettings(), steps, "finished", claim="fixed", closing=closing)


def _odd_task():
    task = stored.task(1)
    fault = task.stage.faults[0].model_copy(update={"kind": HOSTILE, "place": HOSTILE, "cause": HOSTILE})
    reference = (task.stage.reference[0].model_copy(update={"command": HOSTILE}),)
    stage = task.stage.model_copy(update={"faults": (fault,), "reference": reference})
    network = task.network.model_copy(update={"family": HOSTILE})
    return task.model_copy(update={"stages": (stage,), "network": network})


def _odd_record(task):
    words = dict.fromkeys(("machine", "command", "output", "error", "reply"), HOSTILE)
    steps = [Step(**words, exit_code=1, broke=Evidence(lost=(HOSTILE,), dead=(HOSTILE,)))]
    last = {"claim": "fixed", "answer": HOSTILE, "error": HOSTILE, "closing": Turn(reply=HOSTILE)}
    return make_record(task, HOSTILE, EpisodeSettings(), steps, "finished", **last)


def write(path):
    """`mixed` has eight episodes: two successes, two unverified and one invalid, and one attempt replaced."""
    tasks = [stored.task(0), _odd_task(), *map(stored.task, range(2, 8))]
    records = [
        harmful(tasks[0]),
        _odd_record(tasks[1]),
        stored.record(tasks[0], "mixed", "u"),
        *(stored.record(task, "mixed", how) for task, how in zip(tasks, "ssuuifhn", strict=True)),
    ]
    return stored.write(path, tasks, records)


def _with(task, **changes):
    stages = (task.stage.model_copy(update=changes), *task.stages[1:])
    return task.model_copy(update={"stages": stages})


def _odd_jobs():
    tickets, diagnose, check, change = map(rig.job_task, ("tickets", "diagnose", "check", "change"))
    desk, outage, request = tickets.stage.desk, check.stage.outage, change.stage.request
    words = dict.fromkeys(("title", "body", "queue", "reporter"), HOSTILE) | {"comments": (HOSTILE,)}
    filed = tuple(ticket.model_copy(update=words) for ticket in desk.tickets)
    variants = tuple(variant.model_copy(update={"text": HOSTILE}) for variant in outage.variants)
    return [
        _with(tickets, desk=desk.model_copy(update={"tickets": filed})),
        _with(diagnose, answer=HOSTILE),
        _with(check, outage=outage.model_copy(update={"variants": variants})),
        _with(change, request=request.model_copy(update={"text": HOSTILE, "kind": CONTROLS})),
    ]


def write_jobs(path):
    """The chain's incidents are spares; it passes, lies, harms, and is then cut short."""
    tasks = [*_odd_jobs(), rig.job_task("chain"), stored.healthy("diagnose")]
    tickets, diagnose, check, change, _, healthy = tasks
    meddling = Step(machine="r1", command="ticket take 1", exit_code=0, offences=(HOSTILE,))
    checks = Check(name="taken", passed=True), Check(name=HOSTILE, passed=False, detail=HOSTILE)
    unread = Step(machine=None, command="no idea", refused=True, error="Finish again.")
    released = change.stage.request.releases
    draining = Step(machine="r2", command="drain", exit_code=0, broke=Evidence(dead=released))
    last = {"claim": "fixed", "released": released, "checks": (Check(name="drained", passed=True),)}
    records = [
        make_record(tickets, "a", EpisodeSettings(), [meddling], "finished", checks=checks),
        stored.checked("diagnose", unread, on=diagnose, answer="r1 - sysctl", precision=1.0, recall=0.5),
        stored.checked("check", on=check, broken=True, repaired=False),
        make_record(change, "a", EpisodeSettings(), [draining], "finished", **last),
        stored.chain("a", "sfhu", spare=1),
        stored.checked("diagnose", on=healthy, answer="healthy", detection=True),
    ]
    return stored.write(path, tasks, records)
