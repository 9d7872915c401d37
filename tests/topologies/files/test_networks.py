"""What networks from files do, on real ones."""

import json
from contextlib import suppress
from itertools import product
from random import Random

import pytest
from places import ROOT

from arena import InputError, generate
from arena.faults.catalogue import kinds
from arena.generation.gates import unavailable_kinds
from arena.jobs.drawing import NoRoom
from arena.jobs.fault_placement import place_several
from arena.lab.client import Lab
from arena.settings import DrawSettings
from arena.suites import SUITES
from arena.topologies.draw import draw_network

FIXTURES = ROOT / "tests/fixtures/topologies"
OFFICE, ZOO = ROOT / "examples/office.yaml", FIXTURES / "backbone.gml"
RING, ROUTED = (f"{FIXTURES}/mininet_topos.py:{name}" for name in ("Ring", "Routed"))

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|renamed|no effect)")


def tangle(rng):
    """Routers and switches cabled at random, with loops, shared segments and parallel links."""
    core = [f"router{n}" for n in range(rng.randrange(5))] + [f"switch{n}" for n in range(rng.randint(1, 4))]
    rng.shuffle(core)
    hosts = [f"host{n}" for n in range(rng.randint(2, 6))]
    links = [[name, rng.choice(core[:at])] for at, name in enumerate(core) if at]
    links += [[rng.choice(core), rng.choice(core)] for _ in range(3)]
    links += [[host, rng.choice(core)] for host in hosts]
    nodes = {name: {"kind": name[:-1]} for name in core + hosts}
    nodes["host0"] |= rng.choice([{}, {"role": "guests"}, {"address": "192.168.7.9/16", "role": "servers"}])
    blocked = {"from": "all", "to": "host1", "expected": "blocked"}
    flows = rng.choice([None, [blocked, blocked | {"protocol": "udp", "port": 53}]])
    return {"nodes": nodes, "links": links, "flows": flows}


@pytest.mark.parametrize("seed", range(16))
def test_any_cabling_gives_a_network_that_meets_its_intent(tmp_path, seed):
    (path := tmp_path / "tangle.json").write_text(json.dumps(tangle(rng := Random(seed))))
    with Lab(*draw_network(path, "small", rng)) as lab:
        assert lab.probe().evidence.failing == ()


@pytest.mark.parametrize("topology", [OFFICE, RING, ROUTED], ids=["office", "ring", "routed"])
def test_a_file_gives_tasks_that_pass_the_gates(topology):
    """The last of them plays the reference, which must be correct and safe."""
    (task,) = generate(seed=1, topology=topology, faults=2)
    assert task.is_gated
    assert task.stage.proof.start.failing


@pytest.mark.parametrize(("topology", "least"), [(OFFICE, 45), (RING, 20), (ROUTED, 35)])
def test_every_static_kind_finds_a_place_or_passes(topology, least):
    network, intent = draw_network(topology, "small", Random(0))
    static = [kind for kind in kinds().values() if kind.suite == "static"]
    placed = []
    for kind, seed in product(static, range(4)):
        with suppress(NoRoom):
            placed += place_several(network, intent, 1, [kind], Random(seed))
    faults = [each.fault for each in placed]
    assert len({fault.kind for fault in faults}) >= least
    assert [fault.cause for fault in faults if "None" in fault.cause] == []


@pytest.mark.parametrize(
    ("suite", "topology"), [("routing", OFFICE), ("sdn", ZOO), ("services", ZOO), ("hard", ZOO)]
)
def test_another_suite_builds_a_healthy_network_on_a_file(suite, topology):
    own = [kind for kind in kinds().values() if kind.suite == suite and kind.name not in unavailable_kinds()]
    if not own:
        pytest.skip(f"this machine cannot run {suite}")
    settings = DrawSettings(suite=suite, topology=topology, size="small")
    task = next(filter(None, (SUITES[suite].draw(0, 1, own, settings, Random(seed)) for seed in range(50))))
    assert task.network.family == f"file/{topology.name}"
    with Lab(task.network, task.stage.intent) as lab:
        assert lab.probe().evidence.failing == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topology": OFFICE, "suite": "netarena"}, "netarena takes no topology file"),
        ({"topology": OFFICE, "size": "medium"}, "takes no --size"),
        ({"topology": RING, "suite": "routing"}, "from 2 to 30 routers, and it has 0"),
        ({"topology": OFFICE, "suite": "services"}, "services takes only a graph of routers"),
        ({"topology": RING, "suite": "sdn"}, "sdn takes only a graph of routers"),
        ({"topology": "missing.yaml"}, "cannot read missing.yaml"),
    ],
)
def test_a_file_that_does_not_suit_the_options_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        generate(seed=1, **options)


def test_a_graph_of_routers_gives_tasks_and_python_callers_are_warned_of_changes():
    with pytest.warns(UserWarning, match="backbone.gml: renamed Malmö to Malmo"):
        (task,) = generate(seed=1, topology=ZOO, faults=2)
    assert task.is_gated
