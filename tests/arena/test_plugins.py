import json
import os
import re
import sys

import pytest
from command_line import arena
from places import ROOT
from verdicts import flaws, played

from arena import InputError, generate
from arena.faults.catalogue import kinds
from arena.generation.draw import Draw
from arena.settings import DrawSettings
from arena.topologies.site.families import FAMILIES

PAGE = ROOT / "docs/how-to/plugins.md"
WRONG = """
import networkx
from arena.plugins import fault

def bare(site, rng): ...
@fault(layer="x")
def crashing(site, rng): return 1 / 0
@fault(layer="x")
def wordy(site, rng): return "ip link set eth0 down"
@fault(layer="x", needs=["magic"])
def needy(site, rng): ...
@fault(layer="x")
def choosy(site, rng): return rng.choice([])
def apart(routers, rng): return networkx.empty_graph(3)
def shapeless(routers, rng): return networkx.path_graph(-1)
"""
ENTRIES = {
    "acme": "[netfault_arena.faults]\narp_ignored = acme_arena:arp_ignored\ntwice = acme_arena:arp_ignored\n"
    "[netfault_arena.families]\nwheel = acme_arena:wheel\n",
    "wrong": "[netfault_arena.faults]\nabsent = no_such_module:f\n"
    + "".join(f"{name} = wrong_arena:{name}\n" for name in ("bare", "crashing", "wordy", "needy", "choosy"))
    + "rash = rash_arena:f\ntwice = wrong_arena:wordy\nrouting_loop = wrong_arena:wordy\n"
    "[netfault_arena.families]\napart = wrong_arena:apart\nring = wrong_arena:apart\n"
    "shapeless = wrong_arena:shapeless\n",
}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Two distributions, as pip leaves them. The sound one is the manual's example."""
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "acme_arena.py").write_text("\n".join(examples))
    (tmp_path / "wrong_arena.py").write_text(WRONG)
    (tmp_path / "rash_arena.py").write_text("import json\njson.loads('')\n")
    for name, entries in ENTRIES.items():
        (info := tmp_path / f"{name}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for module in ("acme_arena", "wrong_arena"):
        sys.modules.pop(module, None)


def test_a_fault_and_a_family_from_another_package_give_a_proved_task(installed):
    draw = Draw("1", 1, DrawSettings(topology="wheel", kinds=["arp_ignored"]))
    task, _ = draw.task(0)
    assert (task.network.family, [fault.kind for fault in task.stage.faults]) == ("wheel", ["arp_ignored"])
    assert task.stage.proof.start.failing
    assert draw.origin["fault_plugins"] == {"arp_ignored": "acme 1.2"}
    assert draw.origin["topology_plugin"] == "acme 1.2"
    assert "arp_ignored" not in kinds()  # from which docs/reference/faults.md is written
    assert "wheel" not in list(FAMILIES)


def test_installing_plugins_changes_no_seeds_tasks(request):
    before = generate(seed=2, faults=1)
    request.getfixturevalue("installed")
    assert generate(seed=2, faults=1) == before
    assert "wrong_arena" not in sys.modules


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["absent"]}, "absent of wrong 1.2 cannot be loaded: ModuleNotFoundError"),
        ({"kinds": ["bare"]}, "needs the decorator"),
        ({"kinds": ["crashing"]}, "crashing of wrong 1.2 failed: ZeroDivisionError"),
        ({"kinds": ["wordy"]}, r"must return None, or .*wrong_arena.py, line 8\)"),
        ({"kinds": ["choosy"]}, r"failed: IndexError: .*wrong_arena.py, line 13\)"),
        ({"kinds": ["rash"]}, r"cannot be loaded: JSONDecodeError: .*rash_arena.py, line 2\)"),
        ({"topology": "shapeless"}, r"failed: NetworkXError: .*wrong_arena.py, line 15\)"),
        ({"kinds": ["needy"]}, "needs 'magic'"),
        ({"kinds": ["twice"]}, "twice of acme 1.2 has the same name as one of wrong 1.2"),
        ({"kinds": ["routing_loop"]}, "same name as a built-in one"),
        ({"kinds": ["arp_ignore"]}, "did you mean arp_ignored"),
        ({"topology": "ring"}, "same name as a built-in one"),
        ({"topology": "apart"}, "not connected"),
        ({"topology": "wheel", "suite": "netarena"}, "unknown netarena topology"),
    ],
)
def test_a_broken_plugin_or_a_clash_is_named(installed, options, message):
    with pytest.raises(InputError, match=message):
        generate(seed=1, **options)


@pytest.mark.parametrize(
    ("what", "sound", "broken"), [("faults", "arp_ignored", 6), ("topologies", "wheel", 1)]
)
def test_the_list_has_sound_plugins_and_a_line_for_each_other(installed, what, sound, broken):
    done = arena("list", what, "--json", env=os.environ | {"PYTHONPATH": str(installed)})
    assert {row["name"]: row["summary"] for row in json.loads(done.stdout)}[sound].endswith(".")
    assert [line.startswith("left out: the plug-in") for line in done.stderr.splitlines()] == [True] * broken


@pytest.mark.parametrize(
    "job",
    [
        "tickets",
        "diagnose",
        "check",
        *(pytest.param(job, marks=pytest.mark.opt_in) for job in ("persist", "chain")),
    ],
)
def test_a_plugins_kind_works_in_every_job(installed, job):
    (task,) = generate(seed=6, suite=job, kinds=["arp_ignored", *["publish_service"] * (job == "chain")])
    assert "arp_ignored" in {fault.kind for stage in task.stages for fault in stage.faults}
    assert flaws(played(task, *task.solution())) == []
