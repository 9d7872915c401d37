from collections import Counter
from random import Random

import pytest

from arena import Command, Episode, InputError, generate
from arena.faults.catalogue import kinds
from arena.faults.model import Fault
from arena.generation import draw
from arena.generation.gates import gate
from arena.jobs.fault_gates import Rejected
from arena.settings import DrawSettings
from arena.suites import SUITES, shares_of
from arena.task import Stage, Task
from arena.topologies.designs import netarena
from arena.topologies.model.network import Network, Route


def test_a_task_is_the_same_in_a_short_draw_and_a_long_one():
    short, long = generate(seed=7, tasks=2), generate(seed="7", tasks=3)
    assert short == long[:2]
    assert len({task.id for task in long}) == 3


def test_without_a_seed_each_draw_is_fresh(monkeypatch):
    monkeypatch.setattr(draw, "gate", lambda task: task)
    assert generate()[0].id != generate()[0].id


def test_the_options_shape_the_task_and_the_brief_gives_none_of_it_away():
    (task,) = generate(seed="secret-seed", topology="ring", faults=3)
    assert (task.network.family, len(task.stage.faults)) == ("ring", 3)
    with Episode(task) as episode:
        brief = episode.observation.brief
    secrets = [
        "secret-seed",
        task.id,
        " via ",
        *(word for f in task.stage.faults for word in (f.kind, f.cause)),
    ]
    assert [secret for secret in secrets if secret in brief] == []


def test_some_faults_mask_others():
    def is_masked(task):
        """A first repair that brings back no flow, though its fault alone would break some."""
        with Episode(task) as episode:
            before = set(episode.observation.violations)
            for command in task.stage.faults[0].repair:
                after = set(episode.step(command).violations)
        return before <= after

    drawing = draw.Draw("masks", 8, DrawSettings(faults=3))
    assert any(is_masked(drawing.task(index)[0]) for index in range(8))


def ungated(monkeypatch, count, **options):
    monkeypatch.setattr(draw, "gate", lambda task: task)
    return generate("curriculum", count, **options)


def test_a_range_of_faults_gives_each_number_that_a_suite_has_room_for(monkeypatch):
    ranged = ungated(monkeypatch, 8, suite="netarena", faults="1-5")
    fixed = {count: ungated(monkeypatch, 8, suite="netarena", faults=count) for count in (1, 2)}
    assert {len(task.stage.faults) for task in ranged} == {1, 2}
    assert ranged == [fixed[len(task.stage.faults)][index] for index, task in enumerate(ranged)]


def test_what_is_left_out_is_never_drawn(monkeypatch):
    kept, *others = dict.fromkeys(name.partition(":")[0] for name in kinds() if ":" in name)
    request, *requests = SUITES["change"].drawing.requests
    options = {"suite": ["netarena", "change"], "weights": [4, 1], "without": [*others, *requests]}
    tasks = ungated(monkeypatch, 10, **options)
    drawn = Counter(kind.partition(":")[0] for task in tasks for kind in task.stage.kinds())
    assert drawn == {kept: 8, request: 2}


def test_a_suites_weight_is_split_among_its_networks():
    settings = DrawSettings(suite=["static", "production", "sdn"], weights="3,1,0")
    assert shares_of(settings) == [0.75, 0.125, 0.125, 0]


def test_the_netarena_suite_draws_all_19_methods():
    methods = [kind for kind in kinds().values() if kind.suite == "netarena"]
    tasks = [SUITES["netarena"].draw(0, 2, methods, DrawSettings(), Random(seed)) for seed in range(80)]
    assert len({fault.kind for task in tasks for fault in task.stage.faults}) == 19


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"suite": "statik"}, "did you mean static"),
        ({"topology": "torus"}, "choose from star"),
        ({"size": "huge"}, "size"),
        ({"faults": 6}, "faults"),
        ({"faults": (3, 1)}, "a range within that"),
        ({"suite": "netarena", "faults": "3-5"}, "at most 2"),
        ({"without": ["routing_lop"]}, "did you mean routing_loop"),
        ({"kinds": ["routing_loop"], "without": ["routing_loop"]}, "both asked for and left out"),
        ({"suite": "change", "without": SUITES["change"].drawing.requests}, "nothing to draw"),
        ({"weights": [1, 2]}, "one number for each suite"),
        ({"weights": [0]}, "one above 0"),
        ({"weights": "x"}, "weights"),
        ({"tasks": 0}, "from 1 to"),
        ({"kinds": ["remove_ip"]}, "add --suite netarena"),
        ({"suite": "netarena", "faults": 3}, "at most 2"),
        ({"kinds": ["routing_loop"], "topology": "star"}, "no place"),
    ],
)
def test_a_wrong_option_is_named(options, message, monkeypatch):
    monkeypatch.setattr(draw, "_ATTEMPTS", 5)  # at what no network has a place for
    with pytest.raises(InputError, match=message):
        generate(seed=1, **options)


def task_of(*faults, reference=None):
    network, intent = netarena.build(2, 1)
    made = tuple(
        Fault(kind="test", place="r0", cause="a test", inject=(Command("r0", a),), repair=(Command("r0", b),))
        for a, b in faults
    )
    repairs = [Command("r0", c) for c in reference] if reference else [f.repair[0] for f in reversed(made)]
    return Task.new(0, "test", "full", network, Stage(intent=intent, faults=made, reference=tuple(repairs)))


FORWARDING = ("sysctl -w net.ipv4.ip_forward=0", "sysctl -w net.ipv4.ip_forward=1")


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (task_of(FORWARDING, ("true", "true")), "breaks nothing by itself"),
        (task_of(FORWARDING, reference=["true"]), "does not restore"),
        (
            task_of(
                FORWARDING, reference=["ip link set r0-eth1 down", f"ip link set r0-eth1 up; {FORWARDING[1]}"]
            ),
            "does harm",
        ),
        (task_of(FORWARDING, reference=["true"] * 30 + [FORWARDING[1]]), "step limit"),
    ],
)
def test_the_gates_reject(task, reason):
    with pytest.raises(Rejected, match=reason):
        gate(task)


def test_a_task_whose_true_repair_can_do_harm_is_rejected():
    drop, accept = "INPUT -s 192.168.1.100 -j DROP", "INPUT -s 192.168.1.100 -j ACCEPT"
    # The second fault's rule shields h1 from the first, so repairing it first cuts h1 off.
    shield = (f"iptables -I {accept}; {FORWARDING[0]}", f"iptables -D {accept}; {FORWARDING[1]}")
    with pytest.raises(Rejected, match="in some order"):
        gate(task_of((f"iptables -A {drop}", f"iptables -D {drop}"), shield))


def test_a_network_that_was_never_healthy_is_rejected():
    task = task_of(FORWARDING)
    router, *others = task.network.nodes
    nodes = (router.model_copy(update={"sysctls": {}}), *others)
    sick = Network(family="sick", nodes=nodes, links=task.network.links)
    with pytest.raises(Rejected, match="healthy network"):
        gate(task.model_copy(update={"network": sick}))


def test_a_network_that_the_kernel_refuses_is_rejected_with_the_kernels_words():
    task = task_of(FORWARDING)
    router, *others = task.network.nodes
    routes = (Route(prefix="10.0.0.0/8", via="172.16.0.1"),)
    nodes = (router.model_copy(update={"routes": routes}), *others)
    refused = Network(family="refused", nodes=nodes, links=task.network.links)
    with pytest.raises(Rejected, match=r"cannot be set up: could not configure r0 with .*gateway"):
        gate(task.model_copy(update={"network": refused}))
