"""Run folders with made-up evidence, for all that only reads them. The verdicts are the real scorer's."""

from functools import cache
from random import Random

from arena.episode import make_record
from arena.evidence import Evidence
from arena.faults.catalogue import kinds
from arena.protocol import Usage
from arena.scoring.record import Step
from arena.settings import DrawSettings, EpisodeSettings
from arena.store import RunFolder
from arena.suites import static
from arena.task import Proof

ENDINGS = {"u": "unreachable", "i": "arena_error"}


@cache
def task(index):
    allowed = [kind for kind in kinds().values() if kind.suite == "static"]
    drawn = static.draw(index, 1 + index % 3, allowed, DrawSettings(), Random(index))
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


def write(path, tasks, records, *, specs=None, repeats=1):
    names = dict.fromkeys(each.agent for each in records)
    agents = [{"name": name, "spec": (specs or {}).get(name, name)} for name in names]
    about = {"seed": "7", "tasks": len(tasks), "agents": agents, "repeats": repeats}
    with RunFolder(path) as folder:
        folder.begin(about | {"settings": records[0].settings.model_dump()}, tasks)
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
