"""Which job runs on which network, and mixes of them. No network is built but for the opt-in sweep."""

import json
from random import Random

import pytest
from command_line import arena, records
from rig import needs
from verdicts import flaws, played

from arena import Finish, InputError, generate
from arena.faults.catalogue import kinds
from arena.generation import draw
from arena.jobs import JOBS
from arena.lab import features
from arena.settings import DrawSettings, EpisodeSettings
from arena.suites import SUITES, chosen_suites
from arena.task import Task

NEW_PAIRS = [
    *(
        (job, network)
        for job in ("diagnose", "tickets", "check", "persist")
        for network in ("routing", "sdn", "services")
    ),
    *((job, "routing") for job in ("change", "chain")),
]


@pytest.fixture
def ungated(monkeypatch):
    monkeypatch.setattr(draw, "gate", lambda task: task)
    monkeypatch.setattr(features, "missing", frozenset)


@pytest.mark.parametrize(
    ("job", "network"), [pair for pair in NEW_PAIRS if pair[0] not in ("tickets", "check")]
)
def test_a_job_draws_whole_tasks_on_another_network(job, network):
    suite = SUITES[job].on(network)
    usable = list(filter(suite.takes, kinds().values()))
    drawn = [suite.draw(0, 2, usable, DrawSettings(), Random(seed)) for seed in range(12)]
    assert drawn[0] == suite.draw(0, 2, usable, DrawSettings(), Random(0))
    tasks = list(filter(None, drawn))
    assert len(tasks) >= 8
    for task in tasks:
        assert (task.suite, task.job, task.network.has_daemons) == (f"{job}/{network}", job, True)
        assert Task.model_validate_json(task.to_json()) == task
        assert "# Daemons" in JOBS[job](task, EpisodeSettings()).brief(len(task.stages) - 1)


@pytest.mark.usefixtures("ungated")
def test_a_repair_on_a_network_is_the_suite_of_that_name():
    assert generate(1, 2, network="sdn") == generate(1, 2, suite="sdn")
    assert generate(1, 2, suite="sdn", network="static") == generate(1, 2)


@pytest.mark.usefixtures("ungated")
def test_each_task_of_a_mix_is_the_one_that_its_suite_alone_has_there():
    mix = generate(1, 6, suite=["static", "diagnose", "static"], network=["static", "services"])
    assert [task.suite for task in mix] == [
        "static",
        "services",
        "diagnose",
        "diagnose/services",
        "static",
        "services",
    ]
    assert mix[3] == generate(1, 4, suite="diagnose", network="services")[3]
    assert mix[4] == generate(1, 5)[4]


@pytest.mark.usefixtures("ungated")
def test_in_a_mix_each_suite_has_its_own_size_and_its_own_of_the_kinds():
    assert [len(task.network.nodes) > 90 for task in generate(1, 2, suite=["hard", "static"])] == [
        True,
        False,
    ]
    named = ["forwarding_off", "flow_shadowed"]
    assert [
        task.stage.faults[0].kind for task in generate(1, 2, network=["static", "sdn"], kinds=named)
    ] == named


@pytest.mark.usefixtures("ungated")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"suite": "change", "network": "sdn"}, "change cannot run on the network sdn: no request knows how"),
        (
            {"suite": ["static", "chain"], "network": "services"},
            "chain cannot run on the network services: no",
        ),
        ({"suite": "hard", "network": "routing"}, "it needs a trap"),
        ({"suite": "netarena", "network": "static"}, "NetArena's own network"),
        (
            {"network": "netarena"},
            "unknown network 'netarena'; choose from fabric, routing, sdn, services, static, wan",
        ),
        ({"suite": "production", "network": "routing"}, "it needs a network with a history"),
        ({"suite": "diagnose", "network": "wan"}, "no fault suits both"),
        ({"suite": "change", "network": "fabric"}, "its policy is written for the hosts"),
        ({"suite": "production", "size": 40}, "the network wan takes --size small"),
        ({"kinds": ["line_dropped"]}, "give --network wan"),
        ({"network": "routng"}, "did you mean routing"),
        ({"network": []}, "network: it must be a name, or a list"),
        ({"suite": ["static", 3]}, "suite: it must be a name, or a list"),
        ({"suite": "diagnose", "network": "sdn", "size": 50}, "the network sdn takes --size small"),
        ({"suite": "diagnose", "kinds": ["bgp_hijack"]}, "give --network routing"),
        ({"network": "sdn", "kinds": ["missing_route"]}, "give --network static"),
        ({"suite": ["static", "sdn"], "kinds": ["missing_route"]}, "the suite sdn has none of these kinds"),
        ({"network": ["static", "routing"], "topology": "star"}, "unknown routing topology 'star'"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(options, words):
    with pytest.raises(InputError, match=words):
        generate(1, **options)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"suite": "production"}, ["production/wan", "production/fabric"]),
        ({"suite": "production", "network": "fabric"}, ["production/fabric"]),
        ({"network": ["wan", "routing"]}, ["production/wan", "routing"]),
        ({"suite": "chain", "network": "wan"}, ["chain/wan"]),
    ],
)
def test_production_takes_turns_on_its_two_networks_and_is_the_repair_on_either(options, names):
    suites = chosen_suites(DrawSettings(**options))
    assert [suite.name for suite in suites] == names
    assert suites[0].max_steps == 100


def test_a_repeated_flag_gives_a_mix_that_can_be_resumed(tmp_path):
    words = [
        "run",
        "--suite",
        "change",
        "--suite",
        "tickets",
        "--network",
        "static",
        "--out",
        tmp_path / "run",
    ]
    done = arena(*words, "--tasks", 2, "--seed", 1, "--agent", "oracle", "--json")
    [row] = json.loads(done.stdout)["agents"]
    assert {name: each["successes"] for name, each in row["by"]["suite"].items()} == {
        "change": 1,
        "tickets": 1,
    }
    assert arena(*words, "--resume").returncode == 0
    assert len(records(tmp_path / "run")) == 2


@pytest.mark.opt_in
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("job", "network"), NEW_PAIRS)
def test_on_fresh_tasks_the_reference_passes_and_doing_nothing_fails(job, network):
    needs("frr", "openvswitch-switch", "controller", "dnsmasq")
    for task in generate(tasks=8, suite=job, network=network):
        assert flaws(played(task, *task.solution())) == [], task.to_json()
        assert flaws(played(task, *[Finish("fixed")] * len(task.stages))), task.to_json()
