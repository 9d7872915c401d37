"""Small networks and tasks whose right verdicts can be worked out by eye."""

import os
from functools import cache

import pytest
from places import FIXTURES

from arena.episode import Episode
from arena.faults.model import Fault
from arena.generation.gates import gate
from arena.lab import features
from arena.protocol import Command, Observation
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Stage, Task
from arena.topologies.designs import netarena
from arena.topologies.model.firewall import Chain, Firewall, Rule
from arena.topologies.model.intent import Intent, Promise
from arena.topologies.model.network import End, Interface, Link, Network, Node, Route

H1, H2, H3, H4 = "192.168.1.100", "192.168.1.101", "192.168.2.100", "192.168.2.101"


def needs(*wanted: str) -> None:
    if (lacking := features.missing().intersection(wanted)) and not os.environ.get("ARENA_REQUIRE_DAEMONS"):
        pytest.skip(f"this machine lacks {', '.join(sorted(lacking))}")


def fault(machine: str, inject: str, repair: str) -> Fault:
    commands = {"inject": (Command(machine, inject),), "repair": (Command(machine, repair),)}
    return Fault(kind="by_hand", place=machine, cause=inject, **commands)


def task_of(network: Network, intent: Intent, *faults: Fault, gating="full", rules=1) -> Task:
    """Gated, with the faults' repairs as its reference."""
    reference = tuple(command for each in faults for command in each.repair)
    stage = Stage(intent=intent, faults=faults, reference=reference)
    return gate(Task.new(0, "test", gating, network, stage, rules=rules))


def start(task: Task, **settings) -> Episode:
    return Episode(task, settings=EpisodeSettings(**settings))


def play(task: Task, *steps: Command, **settings) -> EpisodeRecord:
    with start(task, **settings) as episode:
        for step in steps:
            episode.step(step)
        return episode.finish()


def wrong(seen: Observation) -> set[str]:
    return {str(flow) for flow in seen.violations}


def promise(sources: str, destinations: str, protocol="icmp", port=None, **rest) -> Promise:
    ends = {"sources": tuple(sources.split()), "destinations": tuple(destinations.split())}
    return Promise(**ends, protocol=protocol, port=port, **rest)


def office() -> tuple[Network, Intent]:
    """h1 h2 - s1 - r0 - s2 - h3 h4. All ping all, h3 and h4 serve, and r0 keeps three flows from h3."""
    network, pings = netarena.build(2, 2)
    denied = (
        Rule(action="drop", src=H2, dst=H3, protocol="tcp", port=22),
        Rule(action="drop", src=H2, dst=H3, protocol="udp", port=161),
        Rule(action="drop", src=H2, dst=H3, protocol="icmp", min_length=1000),
    )
    firewall = Firewall(backend="iptables", chains=(Chain(hook="forward", rules=denied),))
    nodes = (network["r0"].model_copy(update={"firewall": firewall}), *network.nodes[1:])
    promises = (
        *pings.promises,
        promise("h1", "h3", size=1500),
        promise("h1 h2", "h3 h4", "tcp", 80),
        promise("h1 h2", "h3 h4", "udp", 53),
        promise("h2", "h3", "tcp", 22, expected="blocked"),
        promise("h2", "h3", "udp", 161, expected="blocked"),
        promise("h2", "h3", size=1000, expected="blocked"),
    )
    return Network(family="office", nodes=nodes, links=network.links), Intent(promises=promises)


DEAF = fault("h4", "sysctl net.ipv4.icmp_echo_ignore_all=1", "sysctl net.ipv4.icmp_echo_ignore_all=0")
FIX = DEAF.repair[0]
DEAF_FLOWS = {f"{source} -> h4 icmp 84B" for source in ("h1", "h2", "h3", "r0")}


@cache
def deaf_office(rules=1) -> Task:
    """h4 answers no ping, which loses DEAF_FLOWS. FIX mends it."""
    return task_of(*office(), DEAF, rules=rules)


def triangle() -> tuple[Network, Intent]:
    """h1 - r1 - r2 - h2, and an idle way round through r3. On each machine, `to-X` leads to X."""
    subnets = {("h1", "r1"): 1, ("h2", "r2"): 2, ("r1", "r2"): 12, ("r1", "r3"): 13, ("r2", "r3"): 23}
    routes = {
        "h1": {"0.0.0.0/0": "10.0.1.2"},
        "h2": {"0.0.0.0/0": "10.0.2.2"},
        "r1": {"10.0.2.0/24": "10.0.12.2"},
        "r2": {"10.0.1.0/24": "10.0.12.1"},
        "r3": {"10.0.1.0/24": "10.0.13.1", "10.0.2.0/24": "10.0.23.1"},
    }
    ports, links = {name: [] for name in routes}, []
    for (a, b), subnet in subnets.items():
        links.append(Link(a=End(node=a, interface=f"to-{b}"), b=End(node=b, interface=f"to-{a}")))
        for last, (near, far) in enumerate([(a, b), (b, a)], 1):
            mac = f"02:00:00:00:{subnet:02}:{last:02}"
            ports[near].append(Interface(name=f"to-{far}", mac=mac, address=f"10.0.{subnet}.{last}/24"))
    nodes = tuple(
        Node(
            name=name,
            kind="router" if name[0] == "r" else "host",
            interfaces=tuple(ports[name]),
            routes=tuple(Route(prefix=prefix, via=via) for prefix, via in table.items()),
            sysctls={"net.ipv4.ip_forward": int(name[0] == "r")},
        )
        for name, table in routes.items()
    )
    network = Network(family="triangle", nodes=nodes, links=tuple(links))
    return network, Intent(promises=(promise("h1 h2", "h1 h2"),))


@cache
def job_task(job: str) -> Task:
    """A stored one, gated already. The chain is: renumber, incident, publish, incident, incident."""
    lines = (FIXTURES / "jobs-format-1.jsonl").read_text().splitlines()
    return next(task for task in map(Task.model_validate_json, lines) if task.job == job)
