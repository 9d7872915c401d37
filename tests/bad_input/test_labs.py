"""Whatever is done to a lab's files, they are read or refused in one line, within the caps."""

import os
from textwrap import dedent

import pytest
import readers
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from labs import CLAB, OWN, PAIR, VLANS
from mutations import as_json, garbled, randoms, restructured, reworded

_WORDS = (
    "r",
    "a",
    "eth0",
    "linux",
    "frr",
    "bridge",
    "host",
    "switch",
    "default",
    "::1",
    "/",
    "..",
    "'",
    "[0]",
)
INTENT = {
    "intent.yaml": "lab: lab.conf\nflows: [{from: a, to: [b], at: 10.2.0.2}]\nlinks: [a:eth0 -- r:eth0]\n",
    **PAIR,
}
INCIDENT = {
    "incident.yaml": "network: lab.conf\ncomplaint: x\ncaused_by: [r: a]\nrepaired_by: {b: c}\n",
    **PAIR,
}


def damaged(files, rng):
    files = {name.replace("conf/", ""): dedent(text).replace("conf/", "") for name, text in files.items()}
    main = next(iter(files))
    name = rng.choice([main, main, main, *files])
    if name.endswith("ml") and rng.random() < 0.6:
        files[name] = (
            as_json(
                restructured(
                    yaml.safe_load(files[name].replace("10:", "a10:").replace("20:", "a20:")), rng, _WORDS
                ),
                indent=True,
            )
            .replace("a10", "10")
            .replace("a20", "20")
        )
    else:
        files[name] = (
            reworded(files[name], rng, _WORDS) if rng.random() < 0.8 else garbled(files[name].encode(), rng)
        )
    return {
        name: text.encode(errors="replace") if isinstance(text, str) else text for name, text in files.items()
    }, main


@pytest.mark.parametrize(
    "files", [PAIR, CLAB, OWN, VLANS, INTENT, INCIDENT], ids=lambda files: next(iter(files))
)
def test_a_damaged_lab_is_read_or_refused_in_one_line(child, files):
    @settings(
        max_examples=int(os.environ.get("ARENA_EXAMPLES", "30")),
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(randoms)
    def holds(rng):
        child.refusal(readers.lab, *damaged(files, rng))

    holds()


@pytest.mark.parametrize(
    "files",
    [
        {"lab.conf": "a[0]=A\nb[0]=A\n" + "a[exec]=x\n" * 700_000},
        {"lab.conf": "a[0]=A\nb[0]=A\n" + "#" * 9 * 2**20},
        {"lab.conf": "a[0]=" + " " * 2**22 + '"'},
        PAIR | {"a.startup": " " * 59_000 + "x", "r.startup": "systemctl start frr\n" * 2900},
        PAIR | {"a.startup": "; " * 29_000, "r.startup": "apt " + "-x " * 19_000},
        {"n.clab.yml": "topology:\n nodes:\n" + "".join(f"  n{n}: {{kind: linux}}\n" for n in range(9000))},
        {
            "n.clab.yml": "topology:\n nodes: {a: {kind: linux, cmd: '"
            + "; " * 2**19
            + "'}}\n#"
            + "${a=" * 2**17
        },
    ],
    ids=range(7),
)
def test_a_huge_or_awkward_lab_takes_little_time(child, files):
    child.refusal(readers.lab, files | {"other": ""}, next(iter(files)))
