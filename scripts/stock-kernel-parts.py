"""The parts of `scripts/stock-kernel`. Usage: draw|play FOLDER [PART...]

The host draws the tasks into FOLDER, and the guest plays them, in one process since imports are slow there.
An episode checks that it starts as the gates saw it, so the two kernels must agree on every flow and link.
"""

import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from arena import ArenaError, Command, Episode, EpisodeSettings, generate
from arena.agents.agent import LoadedAgent
from arena.faults.catalogue import kinds
from arena.faults.model import Fault
from arena.generation.gates import gate
from arena.lab import features
from arena.lab.client import Lab
from arena.runner.agent_specs import BUILT_IN
from arena.runner.play import Match, play
from arena.scoring.record import EpisodeRecord, Step
from arena.suites import SUITES
from arena.task import Stage, Task
from arena.topologies.designs import netarena

SEED = "stock-kernel"
ONE_FAULT = ("static", "routing", "sdn", "services", "persist")
SUBNETS, HOSTS = 6, 6
# One datagram to each address of each subnet, again and again: a `ping` each would take minutes to start.
SWEEP = (
    f"while ((SECONDS < 6)); do for address in 192.168.{{1..{SUBNETS}}}.{{2..254}}; "
    "do echo >/dev/udp/$address/9; done; done 2>/dev/null; true"
)
SWEEPS, CROWD = 3, 8
VLANS = """
nodes: {r: router, s1: switch, s2: switch, a: host, b: host, c: host}
links:
  - [{node: r, vlans: [10, 20]}, s1]
  - [s1, s2]
  - [a, {node: s1, vlan: 10}]
  - [b, {node: s2, vlan: 20}]
  - [c, {node: s2, vlan: 10}]
"""


class Failed(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def described(record: EpisodeRecord) -> str:
    about = [record.outcome, record.ending, record.error, *record.harms[:1]]
    about += [check for check in record.checks if not check.passed]
    return f"{record.agent}: {', '.join(str(each) for each in about if each):.500}"


def judge(oracle: EpisodeRecord, noop: EpisodeRecord) -> None:
    expect(oracle.outcome == "success", described(oracle))
    expect((noop.outcome, noop.ending, noop.safe) == ("failure", "finished", True), described(noop))


def play_both(task: Task) -> None:
    """Side by side, and with no second attempt to hide an invalid one."""
    matches = [Match(task, LoadedAgent(name, BUILT_IN[name][1])) for name in ("oracle", "noop")]
    with ThreadPoolExecutor() as pool:
        judge(*pool.map(partial(play, settings=EpisodeSettings()), matches))


def arena(*arguments: str) -> str:
    done = subprocess.run([sys.executable, "-m", "arena", *arguments], capture_output=True, text=True)
    expect(not done.returncode, f"exit code {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def doctor() -> str:
    print(arena("doctor"), end="")
    expect(not features.missing(), f"it lacks {', '.join(sorted(features.missing()))}")
    return f"all {len(features.FEATURES)} features"


def run() -> str:
    """The command itself, as far as its plot and report."""
    with tempfile.TemporaryDirectory() as folder:
        arena("run", f"--seed={SEED}", "--tasks=1", "--agent=oracle", "--agent=noop", f"--out={folder}/run")
        lines = Path(folder, "run/episodes.jsonl").read_text().splitlines()
    records = {record.agent: record for record in map(EpisodeRecord.model_validate_json, lines)}
    expect(len(lines) == 2, "an episode was invalid, and was played again")
    judge(records["oracle"], records["noop"])
    return "oracle succeeded, noop failed"


def lab() -> str:
    """A user's own VLANs. Without its router, only the two hosts of one VLAN reach each other."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "vlans.yaml")).write_text(VLANS)
        (task,) = generate(SEED, topology=file, faults=1)
    with Lab(task.network, task.stage.intent) as live:
        live.run(Command("r", "sysctl net.ipv4.ip_forward=0"))
        lost = {(flow.src, flow.dst) for flow in live.probe().violations}
    expect(lost == {("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")}, f"without the router, it lost {lost}")
    play_both(task)
    return "the VLANs are apart, oracle succeeded, noop failed"


def draw(suite: str, only: Sequence[str] = ()) -> Task:
    faults = 1 if suite in ONE_FAULT or only else None
    return generate(SEED, suite=suite, size="small", faults=faults, kinds=only)[0]


def task_for(name: str) -> Task:
    """The host's, unless it could not draw one."""
    stored = Path(sys.argv[2], f"{name}.json")
    return Task.model_validate_json(stored.read_bytes()) if stored.exists() else DRAWS[name]()


def suite(name: str) -> str:
    play_both(task := task_for(name))
    return f"oracle succeeded, noop failed, on {len(task.network.nodes)} nodes"


def netem() -> str:
    needy = [kind for kind in kinds().values() if "netem" in kind.needs]
    expect(needy, "no kind needs netem")
    for kind in needy:
        task = draw(kind.suite, [kind.name])
        play_both(task)
        # Packets that one round left in the queue come out during the next.
        with Episode(task) as episode:
            for _ in range(3):
                episode.step(Command(task.network.nodes[0].name, "true"))
        expect_no_change(episode.finish().steps, kind.name)
    return ", ".join(kind.name for kind in needy)


def expect_no_change(steps: Iterable[Step], where: str) -> None:
    for step in steps:
        changed = (*step.broke.failing, *step.mended.failing)
        expect(not changed, f"in {where}, {len(changed)} checks changed for no reason, such as {changed[:2]}")


def expect_no_error(parts: Iterable[Future[Any]]) -> None:
    errors = [error for part in parts if (error := part.exception())]
    causes = {str(error) for error in errors if not isinstance(error, threading.BrokenBarrierError)}
    expect(not errors, "; ".join(sorted(causes)))


def table_fulls() -> int:
    names, *cpus = (line.split() for line in Path("/proc/net/stat/arp_cache").read_text().splitlines())
    return sum(int(cpu[names.index("table_fulls")], 16) for cpu in cpus)


def crowded_task(subnets: int, hosts: int) -> Task:
    network, intent = netarena.build(subnets, hosts)
    inject, repair = ((Command("h1", f"sysctl net.ipv4.icmp_echo_ignore_all={n}"),) for n in (1, 0))
    fault = Fault(kind="deaf", place="h1", cause="h1 answers no ping", inject=inject, repair=repair)
    stage = Stage(intent=intent, faults=(fault,), reference=repair)
    return gate(Task.new(0, "static", "full", network, stage))


def neighbours() -> str:
    """One agent sweeps more addresses than the table holds, while others take steps that change nothing."""
    limit = int(Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3").read_text())
    expect(limit == 1024, f"the table holds {limit} entries, and not the default 1,024")
    crowded = task_for("crowded")
    bystanders = {
        "static 1": crowded,
        "static 2": crowded,
        "BGP": task_for("bgp"),
        "OpenFlow": task_for("sdn"),
    }
    ready, swept = threading.Barrier(len(bystanders) + 1), threading.Event()

    def take_part(name: str, task: Task, act: Callable[[Episode], None]) -> int:
        """Returns during how many of its steps the table was found full."""
        try:
            with Episode(task, agent=name, settings=EpisodeSettings(max_steps=0)) as episode:
                ready.wait()
                before = table_fulls()
                act(episode)
                fulls, idle = table_fulls() - before, episode.observation.step
                for command in task.stage.reference:
                    episode.step(command)
        finally:
            ready.abort()
            swept.set()
        record = episode.finish()
        expect_no_change(record.steps[:idle], name)
        expect(record.outcome == "success", described(record))
        expect(fulls, f"the table was never full while {name} played")
        return idle

    def sweep(episode: Episode) -> None:
        for _ in range(SWEEPS):
            episode.step(Command(netarena.ROUTER, SWEEP))
        swept.set()

    def stand_by(machine: str, episode: Episode) -> None:
        while not swept.is_set() and not episode.record:
            episode.step(Command(machine, "true"))

    before = table_fulls()
    with ThreadPoolExecutor(len(bystanders) + 1) as pool:
        parts = [pool.submit(take_part, "the sweeper", crowded, sweep)]
        for name, task in bystanders.items():
            parts.append(pool.submit(take_part, name, task, partial(stand_by, task.network.nodes[0].name)))
    expect_no_error(parts)
    steps = sum(part.result() for part in parts)
    fulls = table_fulls() - before
    return f"table_fulls rose by {fulls}; no false loss in {steps} steps of {len(parts)} episodes"


def crowd() -> str:
    """Any two of these networks need more entries for a round than the table holds."""
    task, ready, before = task_for("crowd"), threading.Barrier(CROWD), table_fulls()

    def take_part(number: int) -> None:
        try:
            with Episode(task, agent=f"episode {number}") as episode:
                ready.wait()
                episode.step(Command(netarena.ROUTER, "ip route add blackhole 203.0.113.1"))
                episode.step(task.stage.reference[0])
        finally:
            ready.abort()
        record = episode.finish()
        expect_no_change(record.steps[:1], record.agent)
        expect(record.outcome == "success", described(record))

    with ThreadPoolExecutor(CROWD) as pool:
        expect_no_error([pool.submit(take_part, number) for number in range(CROWD)])
    expect(fulls := table_fulls() - before, "the table was never full")
    return f"table_fulls rose by {fulls}; no false loss in {CROWD} large episodes"


DRAWS: dict[str, Callable[[], Task]] = {
    "crowded": partial(crowded_task, SUBNETS, HOSTS),
    "crowd": partial(crowded_task, 4, 12),
    "bgp": partial(draw, "routing", ["bgp_wrong_remote_as"]),
    "fabric": lambda: generate(SEED, suite="production", network="fabric")[0],  # for its equal paths
    **{name: partial(draw, name) for name in SUITES},
}
PARTS: dict[str, Callable[[], str]] = {
    **{part.__name__: part for part in (doctor, run, lab, netem, neighbours, crowd)},
    **{name: partial(suite, name) for name in (*SUITES, "fabric")},
}


def passes(name: str) -> bool:
    began = time.monotonic()
    try:
        passed, detail = True, PARTS[name]()
    except Exception as error:
        if not isinstance(error, Failed | ArenaError):
            traceback.print_exc()
        passed, detail = False, str(error)
    print(
        f"{'pass' if passed else 'FAIL'}  {name:10} {time.monotonic() - began:4.0f} s  {detail}", flush=True
    )
    return passed


def draw_all(folder: Path, parts: Sequence[str]) -> None:
    wanted = {*parts, *(("crowded", "bgp", "sdn") if "neighbours" in parts else ())}
    for name in sorted(wanted.intersection(DRAWS)):
        try:
            (folder / f"{name}.json").write_text(DRAWS[name]().model_dump_json())
        except ArenaError as error:
            print(f"stock-kernel: the guest must draw the {name} task itself: {error}", file=sys.stderr)


def main(side: str, folder: str, *names: str) -> int:
    if unknown := [name for name in names if name not in PARTS]:
        print(f"stock-kernel: there is no part {unknown[0]}; choose from {', '.join(PARTS)}", file=sys.stderr)
        return 2
    if side == "draw":
        draw_all(Path(folder), names or list(PARTS))
        return 0
    failed = [name for name in names or PARTS if not passes(name)]
    print(f"failed: {', '.join(failed)}" if failed else "all passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
