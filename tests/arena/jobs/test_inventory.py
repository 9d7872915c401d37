"""The inventory says what the brief says, and no more."""

import pickle
import re

import pytest
from release import RELEASES
from rig import job_task

from arena import Episode, EpisodeSettings, Finish, Inventory, Observation, generate
from arena.jobs import JOBS
from arena.task import Task
from arena.topologies.model.editing import with_monitor

STORED = RELEASES / "a76a7bf" / "stored"
each_suite = pytest.mark.parametrize("suite", sorted(path.name for path in STORED.iterdir()))
TRAFFIC = r"(\w+)(?:/(\d+))?(?: (\d+)B)?(?: x(\d+))?( over IPv6)?(?: at (\S+))?"


def task_of(suite):
    return Task.model_validate_json((STORED / suite / "tasks.jsonl").read_text())


def briefs(task, observe):
    job = JOBS[task.job](task, EpisodeSettings(observe=observe))
    return [job.briefing(number) for number in range(len(task.stages))]


def number(digits):
    return int(digits) if digits else None


def traffic(protocol, port, size, count, ipv6, at):
    found = {"protocol": protocol, "port": number(port), "ipv6": bool(ipv6), "at": at or None}
    return found | ({"size": int(size), "count": int(count or 1)} if size else {})


def read(brief):
    """A whole inventory from the text alone, in the form of `model_dump()`."""

    def lines(pattern):
        return re.findall(f"^{pattern}$", brief, re.MULTILINE)

    def survivors(how, named):
        pairs = lines(r".* That goes for these pairs: (.*)")[0].split()
        return tuple(sorted(tuple(pair.split("/")) for pair in pairs if (pair in named) == (how == "only")))

    cables = [((a, b), (c, d)) for a, b, c, d in lines(r"- (\S+):(\S+) -- (\S+):(\S+)")]
    routers = {n: rest for n, *rest in lines(r"- router (\S+) has the .* id ([\d.]+)(?:, in AS (\d+))?")}
    machines, monitor = [], next(iter(lines(r"(\S+) is the monitoring host.*")), None)
    foreign = [name for names in lines(r".* cannot run anything on them: (.*)") for name in names.split()]
    for name, kind, role, rest in lines(r"- (\S+) \((host|router|switch)(?:, (\S+))?\)(.*)"):
        ports = {port: (None, None) for cable in cables for owner, port in cable if owner == name}
        ports |= {p: (a, b or None) for p, a, b in re.findall(r"(\S+) ([\d.]+/\d+)(?: (\S+/\d+))?", rest)}
        ports |= {"lo": (None, None)} if name == monitor else {}
        loopback, asn = routers.get(name, (None, None))
        machine = {"name": name, "kind": kind, "role": role or None, "loopback": loopback, "asn": number(asn)}
        machine["is_foreign"] = name in foreign
        machine["gateway"] = rest.partition(", gateway ")[2] or None
        machine["interfaces"] = {p: {"name": p, "address": a, "address6": b} for p, (a, b) in ports.items()}
        machines.append(machine)

    def promises(heading, expected, way=False):
        pattern = f"- {heading}: {TRAFFIC}{' ((?:with|going|spread) .*)' if way else '()'} from (.*) to (.*)"
        for verb, *kind, words, sources, destinations in lines(pattern):
            flow = {"src": "", "dst": "", "way": words or None}
            flow["expected"] = "reachable" if verb == expected else "blocked"
            ends = {"sources": tuple(sources.split()), "destinations": tuple(destinations.split())}
            yield ends | {"flow": flow | traffic(*kind)}

    intent = list(promises("must (work|be blocked)", "work"))
    exposed = list(promises("(not) protected", "not")) if "\n# Failover\n" in brief else intent
    complaint = None
    for src, verb, dst, protocol, *kind in lines(
        rf".* (\S+) (gets through to|has trouble reaching) (\S+) by {TRAFFIC}\."
    ):
        complaint = {"src": src, "dst": dst, "expected": "blocked" if "through" in verb else "reachable"}
        complaint |= traffic(protocol.replace("ping", "icmp"), *kind)
    [(mtu, bridge, plan)] = lines(r"Every interface .* MTU of (\d+)[.,] .* bridge (\w+), .*\n((?:.+\n)+)")
    adjacencies = lines(r"- (\w+) (\S+):(\S+) -- (\S+):([^\s,]+)(?:, area (\d+))?")
    return {
        "machines": tuple(machines),
        "cables": tuple(cables),
        "adjacencies": tuple(((a, b), (c, d), kind, number(area)) for kind, a, b, c, d, area in adjacencies),
        "intent": tuple(intent),
        "ways": tuple(promises("way (wanted|forbidden)", "wanted", way=True)),
        "protected": tuple(e for e in intent if e not in exposed and e["flow"]["expected"] == "reachable"),
        "complaint": complaint,
        "notes": tuple(plan.splitlines()[len(machines) :]),
        "daemons": tuple(unit for units in lines(r".* with the unit (.*)\.") for unit in units.split(" or ")),
        "mtu": int(mtu),
        "bridge": bridge,
        "monitor": monitor,
        "rules": 1 + ("\n# Unlisted traffic\n" in brief),
        "closed": tuple(
            {"sources": tuple(a.split()), "destinations": tuple(b.split()), "ipv6": bool(six)}
            for six, a, b in lines(r"- nothing else( over IPv6)? from (.*) to (.*)")
        ),
        "failover": tuple(
            {"cable": ((a, b), (c, d)), "pairs": survivors(how, named.split())}
            for a, b, c, d, how, named in lines(
                r"  - without (\S+):(\S+) -- (\S+):(\S+): (all but|all|only)(.*)"
            )
        ),
    }


@each_suite
@pytest.mark.parametrize("observe", ["matrix", "complaint"])
def test_all_in_the_inventory_is_in_the_brief_and_the_reverse(suite, observe):
    holds_the_same(task_of(suite), observe)


def test_that_goes_for_what_the_second_rules_add():
    (task,) = generate("inventory", topology="ring", faults=1)
    (brief,) = briefs(task, "matrix")
    assert brief.inventory.closed
    assert brief.inventory.failover
    holds_the_same(task, "matrix")


def test_that_goes_for_the_monitoring_host_and_a_providers_machine():
    task = task_of("static")
    nodes = [node.model_copy(update={"is_foreign": node.name == "r1"}) for node in task.network.nodes]
    holds_the_same(
        task.model_copy(update={"network": with_monitor(task.network.with_all(nodes=nodes))}), "matrix"
    )


def test_that_goes_for_ways_and_protected_flows():
    task = job_task("oncall")
    inventory = briefs(task, "complaint")[0].inventory
    assert (len(inventory.ways), len(inventory.protected)) == (1, 2)
    holds_the_same(task, "complaint")


def holds_the_same(task, observe):
    for text, inventory in briefs(task, observe):
        found = inventory.model_dump()
        for machine in found["machines"]:
            machine["interfaces"] = {port["name"]: port for port in machine["interfaces"]}
        assert found == read(text)


@each_suite
def test_it_holds_what_the_released_brief_said(suite):
    task = task_of(suite)
    assert read(briefs(task, task.observe)[0].text) == read((STORED / suite / "brief.txt").read_text())


@each_suite
def test_its_flows_and_cables_are_those_of_each_stage(suite):
    task = task_of(suite)
    for index, (_, inventory) in enumerate(briefs(task, "matrix")):
        assert inventory.flows() == list(task.stages[index].intent.flows)
        for link in task.plan(index).links:
            assert inventory.peers(link.b.node)[link.b.interface] == (link.a.node, link.a.interface)
        for machine, node in zip(inventory.machines, task.plan(index).nodes, strict=True):
            assert list(machine.addresses) == [port.name for port in node.interfaces if port.address]


@pytest.mark.parametrize(("suite", "is_told"), [("static", True), ("persist", True), ("diagnose", False)])
def test_a_complaint_is_kept_from_the_jobs_that_have_none(suite, is_told):
    assert bool(briefs(task_of(suite), "complaint")[0].inventory.complaint) == is_told


def test_an_observation_is_printed_and_dumped_without_it_but_pickled_whole():
    [(text, inventory)] = briefs(task_of("services"), "complaint")
    bare, seen = Observation(brief=text), Observation(brief=text, inventory=inventory)
    assert bare.inventory == Inventory()
    assert (repr(seen), seen.model_dump_json()) == (repr(bare), bare.model_dump_json())
    assert pickle.loads(pickle.dumps(seen)).inventory == inventory
    assert Inventory.model_validate_json(inventory.model_dump_json()) == inventory


def test_an_episode_makes_one_for_each_stage():
    task = task_of("chain")
    seen = {}
    with Episode(task) as episode:
        for move in task.solution()[:-1]:
            now = episode.step(move)
            if isinstance(move, Finish) or not seen:
                seen[now.stage] = now.inventory
            assert now.inventory is seen[now.stage]
    assert list(seen.values()) == [brief.inventory for brief in briefs(task, task.observe)]
    assert len(set(seen.values())) > 1
