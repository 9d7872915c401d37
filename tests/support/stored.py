"""Run folders with made-up evidence, for all that only reads them. The verdicts are the real scorer's."""

from functools import cache
from random import Random

import rig

from arena.episode import _record, make_record
from arena.evidence import Evidence
from arena.faults.catalogue import kinds
from arena.protocol import Usage
from arena.runner.agent_specs import BUILT_IN
from arena.runner.recorder import Recorder
from arena.scoring.record import Check, StageAccount, Step
from arena.settings import DrawSettings, EpisodeSettings
from arena.store.reader import StoredAgent
from arena.suites import SUITES
from arena.task import Proof

ENDINGS = {"u": "unreachable", "i": "arena_error"}


@cache
def task(index):
    allowed = [kind for kind in kinds().values() if kind.suite == "static"]
    drawn = SUITES["static"].draw(index, 1 + index % 3, allowed, DrawSettings(), Random(index), rules=1)
    lost = tuple(str(flow) for flow in drawn.stage.intent.flows if flow.expected == "reachable")[:3]
    stage = drawn.stage.model_copy(update={"proof": Proof(start=Evidence(lost=lost))})
    return drawn.model_copy(update={"stages": (stage,)})


def record(on, agent, how, *, repeat=0, steps=2, cost=None, output="", seconds=0.5, **settings):
    """`how`: s(uccess), f(ailure), h(armful fix), n(o step), u(nverified) or i(nvalid)."""
    usage = None if cost is None else Usage(input_tokens=100, output_tokens=10, cost=cost)
    machine = on.stage.faults[0].inject[0].machine
    look = Step(
        machine=machine, command="ip route", output=output, exit_code=0, usage=usage, agent_seconds=seconds
    )
    taken = [] if how == "n" else [look] * steps
    if how in "sh":
        broke = Evidence(dead=(str(on.network.links[0]),) * (how == "h"))
        taken[-1] = look.model_copy(update={"mended": on.stage.proof.start, "broke": broke})
    claim = None if how in ENDINGS else "fixed" if how in "sh" else "unresolved"
    made = make_record(
        on, agent, EpisodeSettings(**settings), taken, ENDINGS.get(how, "finished"), claim=claim
    )
    return made.model_copy(update={"repeat": repeat})


def checked(job, *steps, agent="a", on=None, ending="finished", claim="fixed", answer=None, **checks):
    """An episode of a job of one stage. Each check is given as whether it passed, or as its value."""
    on = on or rig.job_task(job)
    found = tuple(
        Check(
            name=name,
            passed=how == 1,
            value=None if isinstance(how, bool) else how,
            detail="why" * (how != 1),
        )
        for name, how in checks.items()
    )
    words = {"claim": claim, "answer": answer} | ({"checks": found} if found else {})
    return make_record(on, agent, EpisodeSettings(), list(steps), ending, **words)


def healthy(job):
    on = rig.job_task(job)
    stage = on.stage.model_copy(update={"faults": (), "findings": (), "proof": Proof(start=Evidence())})
    return on.model_copy(update={"id": f"healthy-{job}", "stages": (stage,)})


def chain(agent, hows, *, on=None, repeat=0, steps=1, spare=0, **settings):
    """For each stage begun: s(uccess), f(alse claim), h(armful fix), l(imit), u(nverified) or i(nvalid)."""
    on, taken, stages = on or rig.job_task("chain"), [], []
    for stage, how in zip(on.stages, hows, strict=False):
        look = Step(machine=on.network.nodes[0].name, command="ip route", exit_code=0)
        broke = Evidence(dead=(str(on.network.links[0]),) * (how == "h"))
        last = look.model_copy(update={"mended": stage.proof.start, "broke": broke}) if how in "sh" else look
        taken += [*[look] * (steps - 1), last]
        stages.append(
            StageAccount(
                flows_probed=len(stage.intent.flows),
                start=stage.proof.start,
                holes=stage.proof.holes,
                steps=steps,
                ending=(ENDINGS | {"l": "step_limit"}).get(how, "finished"),
                claim="fixed" if how in "sfh" else None,
                checks=(Check(name="closed" if how in ENDINGS else "intent", passed=how in "sh"),),
                fault=None if stage.request else spare,
            )
        )
    made = _record(on, agent, EpisodeSettings(**settings), taken, stages, None)
    return made.model_copy(update={"repeat": repeat})


def agent_named(name, spec=None):
    """Without a spec, and unless it is built in, a script that is the same in every run."""
    if spec or name in BUILT_IN:
        return StoredAgent(name=name, spec=spec or name)
    return StoredAgent(name=name, spec=f"script:{name}", digest=name)


def write(path, tasks, records, /, *, specs=None, repeats=1, **about):
    """`about` adds to run.json, or replaces a part of it."""
    names = dict.fromkeys(each.agent for each in records)
    agents = [agent_named(name, (specs or {}).get(name)) for name in names]
    with Recorder(path) as recorder:
        is_mixed = len({each.observe for each in tasks}) > 1
        settings = records[0].settings.model_copy(update={"observe": None} if is_mixed else None)
        recorder.begin(agents, settings, len(tasks), tasks, seed="7", repeats=repeats)
        # Whether this checkout has uncommitted changes must not decide what is pooled.
        recorder.amend({"versions": recorder.header["versions"] | {"commit": None}} | about)
    (path / "episodes.jsonl").write_text("".join(f"{each.model_dump_json()}\n" for each in records))
    return path


def run(path, agents, *, first=0, specs=None, **options):
    """For each agent, a letter of `record` for each task, and a space before each further repeat."""
    tasks = [task(first + n) for n in range(max(len(hows.split()[0]) for hows in agents.values()))]
    records = [
        record(on, agent, how, repeat=repeat, **options)
        for agent, rounds in agents.items()
        for repeat, hows in enumerate(rounds.split())
        for on, how in zip(tasks, hows, strict=False)
    ]
    return write(
        path, tasks, records, specs=specs, repeats=max(len(hows.split()) for hows in agents.values())
    )
