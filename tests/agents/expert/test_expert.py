"""The expert: its parsers on sample output, and its repairs on real networks."""

from dataclasses import replace
from random import Random

import pytest
from release import RELEASES

from arena import Command, Episode, Finish, generate
from arena.agents.expert import Expert
from arena.agents.expert.blueprint import Blueprint
from arena.agents.expert.firewall import Packet, evaluate, parse_iptables, parse_nft
from arena.agents.expert.model import Model
from arena.agents.expert.state import DUMP, Link, PolicyRule, Repair, Route, State, parse
from arena.jobs.inventory import take_inventory
from arena.protocol import Cable, End, Flow, Interface, Inventory, Machine, Observation, Promise
from arena.settings import EpisodeSettings
from arena.task import Task
from arena.topologies.designs.base import DESIGNS
from arena.topologies.designs.services import TUNNEL

H1 = Machine("h1", "host", (Interface("h1-eth0", "10.0.0.2/24"),), gateway="10.0.0.1")
PING = Flow("", "", "icmp", None, 84, "reachable")
PLAN = Inventory(
    machines=(Machine("r1", "router", (Interface("r1-eth0", "10.0.0.1/24"),)), H1),
    cables=(Cable(End("r1", "r1-eth0"), End("h1", "h1-eth0")),),
    intent=(Promise(("h1", "r1"), ("r1",), PING),),
    mtu=9000,
)
IPTABLES = """*filter
:FORWARD DROP [0:0]
:web - [0:0]
-A FORWARD -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A FORWARD -m length --length 1400:65535 -j DROP
-A FORWARD ! -s 10.0.0.0/24 -j REJECT --reject-with icmp-port-unreachable
-A FORWARD -p tcp -m multiport --dports 80,443 -j web
-A web -i eth+ -m comment --comment "not -j DROP" -j ACCEPT
COMMIT
"""
NFT = """table inet filter { # handle 1
\tchain forward { # handle 1
\t\ttype filter hook forward priority filter; policy drop;
\t\tct state established,related counter packets 0 bytes 0 accept # handle 3
\t\tip length >= 1400 drop # handle 4
\t\tip saddr != 10.0.0.0/24 reject with icmp type port-unreachable # handle 5
\t\ttcp dport { 80, 443 } jump web # handle 6
\t}

\tchain web { # handle 2
\t\tiifname "eth*" accept comment "not drop" # handle 7
\t}
}
"""
WEB = Packet("10.0.0.2", "10.0.1.2", "tcp", 84, 50_000, 443, iif="eth0")


def play(task, **settings):
    expert = Expert()
    with Episode(task, settings=EpisodeSettings(**settings)) as episode:
        while not episode.observation.done:
            episode.step(expert.act(episode.observation))
    return episode.record


@pytest.fixture(scope="module")
def tasks():
    return generate(seed="expert", tasks=5)


def test_the_blueprint_follows_the_inventory_but_only_its_plain_flows():
    others = {"protocol": "dhcp"}, {"count": 5}, {"ipv6": True}, {"at": "www.corp.test"}
    intent = (*PLAN.intent, *(Promise(("h1",), ("r1",), replace(PING, **other)) for other in others))
    blueprint = Blueprint(PLAN.model_copy(update={"intent": intent}))
    assert blueprint.states["h1"].links["h1-eth0"].mtu == 9000
    assert blueprint.peers["h1"] == {"h1-eth0": ("r1", "r1-eth0")}
    assert blueprint.flows == [Flow("h1", "r1", "icmp", None, 84, "reachable")]


@pytest.mark.parametrize("network", ["wan", "fabric"])
def test_it_can_begin_on_a_network_with_shared_gateways_or_unnumbered_cables(network):
    plan = take_inventory(*DESIGNS[network].draw(None, "small", (), Random(1)))
    assert Expert().act(Observation(brief="", inventory=plan)).command == DUMP


@pytest.mark.parametrize("machine", ["edge", "branch"])
def test_it_leaves_a_planned_tunnel_its_address(machine):
    task = Task.model_validate_json((RELEASES / "a76a7bf/stored/services/tasks.jsonl").read_text())
    blueprint = Blueprint(take_inventory(task.network, task.stage.intent))
    address = f"{blueprint.address(machine)}/30"
    state = State({name: Link(1450, (address,)) for name in (TUNNEL, "stray0")})
    assert [repair.command for repair in blueprint.deviations(machine, state)] == [
        f"ip address del {address} dev stray0"
    ]


def test_it_replaces_a_wrong_address_and_leaves_second_ones():
    state = State({"h1-eth0": Link(9000, ("10.0.0.7/24", "10.0.0.8/32", "10.5.0.2/24"))})
    (repair,) = Blueprint(PLAN).deviations("h1", state)
    assert repair.command.count("address del") == 1
    assert repair.after.links["h1-eth0"].addresses == ("10.0.0.8/32", "10.5.0.2/24", "10.0.0.2/24")


@pytest.mark.parametrize("chains", [list(parse_iptables(IPTABLES)), list(parse_nft(NFT))], ids=["ipt", "nft"])
@pytest.mark.parametrize(
    ("change", "action", "by_rule"),
    [
        ({}, "accept", True),
        ({"dport": 22}, "drop", False),
        ({"protocol": "udp"}, "drop", False),
        ({"iif": "wan0"}, "drop", False),
        ({"size": 1400}, "drop", True),
        ({"src": "10.0.9.2"}, "drop", True),
        ({"src": "10.0.9.2", "state": "established"}, "accept", True),
    ],
)
def test_both_firewalls_are_read_alike(chains, change, action, by_rule):
    ruling = evaluate(chains[0], chains, WEB._replace(**change))
    assert (ruling.action, ruling.rule is not None) == (action, by_rule)


def test_a_route_is_kept_in_the_words_that_would_delete_it():
    route = Route.parse("default via 10.0.0.1 dev eth0 table 7 metric 20 dead linkdown mtu lock 900 ")
    assert route.text == "default via 10.0.0.1 dev eth0 table 7 metric 20 mtu lock 900"
    assert (route.prefix.prefixlen, route.table, route.metric, route.mtu) == (0, "7", 20, 900)
    assert Route.parse("blackhole 10.0.0.9").kind == "blackhole"


def test_a_policy_rule_selects_only_its_own_traffic():
    rule = PolicyRule.parse("90", "from all to 10.0.1.0/24 fwmark 0x10 lookup 7")
    assert rule.selects(WEB._replace(mark=16))
    assert not rule.selects(WEB)


def test_it_gives_up_honestly_when_no_machine_answers():
    expert, seen = Expert(), Observation(brief="", inventory=PLAN, output="== links\ncut short")
    assert parse(seen.output) is None
    actions = [expert.act(seen) for _ in range(3)]
    assert actions == [Command("r1", DUMP), Command("h1", DUMP), Finish("unresolved")]


@pytest.mark.parametrize("observe", [pytest.param("matrix", marks=pytest.mark.opt_in), "complaint"])
def test_it_repairs_most_tasks_safely_and_says_which(tasks, observe):
    records = [play(task, observe=observe) for task in tasks]
    assert sum(record.outcome == "success" for record in records) >= 4
    assert all((record.claim == "fixed") == record.correct for record in records)


@pytest.mark.parametrize("kind", ["deny_rule_too_broad", "primary_and_backup_down"])
def test_it_restores_what_no_violation_shows(kind):
    (task,) = generate(seed="expert", kinds=[kind], faults=1)
    record = play(task)
    assert (record.outcome, record.failed_rules) == ("success", ())


def test_it_repairs_netarena_tasks():
    records = [play(task) for task in generate(seed="expert", tasks=3, suite="netarena")]
    assert [record.outcome for record in records] == ["success"] * 3


def test_it_takes_the_same_steps_every_time(tasks):
    first, second = ([(step.machine, step.command) for step in play(tasks[0]).steps] for _ in range(2))
    assert first == second


def test_it_changes_nothing_on_a_healthy_network(tasks):
    for task in tasks[:2]:
        expert = Expert()
        with Episode(task, settings=EpisodeSettings(observe="complaint", max_steps=0)) as episode:
            for command in task.stage.reference:
                episode.step(command)
            while not episode.observation.done:
                episode.step(expert.act(episode.observation))
        assert {step.command for step in episode.record.steps[len(task.stage.reference) :]} == {DUMP}
        assert episode.record.claim == "fixed"


def test_a_remembered_walk_is_what_a_fresh_model_finds(tasks):
    def outcome(walk):
        return walk.machines, walk.obstacle and walk.obstacle.repairs, walk.closures, walk.last_resort

    changed, tasks = 0, tasks[:2]
    for task in tasks:
        with Episode(task, settings=EpisodeSettings(max_steps=0)) as episode:
            blueprint = Blueprint(episode.observation.inventory)
            model = Model(blueprint, blueprint.states)
            for name in blueprint.machines:
                before = [outcome(model.trace(flow)) for flow in blueprint.flows]
                episode.step(Command(name, DUMP))
                model = model.after(Repair(name, "", parse(episode.observation.output)))
                fresh = [outcome(Model(blueprint, model.states).trace(flow)) for flow in blueprint.flows]
                assert [outcome(model.trace(flow)) for flow in blueprint.flows] == fresh
                changed += before != fresh
    assert changed >= len(tasks)
