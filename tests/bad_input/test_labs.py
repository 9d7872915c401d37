"""Whatever is done to a lab, an intent or an incident, it is read or refused in one line, within the caps."""

import json
from itertools import pairwise
from textwrap import dedent

import pytest
import readers
import yaml
from capped import FIFO, Link
from labs import CLAB, OWN, PAIR, VLANS, ring
from mutations import as_json, garbled, restructured, reworded

_WORDS = (
    *("r", "a", "eth0", "linux", "frr", "bridge", "host", "switch", "default", "::1", "'", "[0]"),
    *("/", "..", ".", "../lab.conf", "/dev/zero", "~", "lab.conf", "intent.yaml", "incident.yaml"),
    *("&a", "*a", "<<", "!!binary"),
)
_NOT_FILES = (FIFO, *map(Link, ("/dev/zero", "..", ".", "nowhere", "lab.conf", "a.startup")))
INTENT = {
    "intent.yaml": """
        lab: lab.conf
        flows:
          - {from: a, to: [b], at: 10.2.0.2}
          - {from: [a, r], to: b, protocol: tcp, port: 22, size: 200, expected: blocked, ipv6: true}
        links: [a:eth0 -- r:eth0]
        adjacencies: []
    """,
    **PAIR,
}
INCIDENT = {
    "incident.yaml": """
        format: 1
        network: intent.yaml
        complaint: Nothing works.
        cause: It was shut.
        max_steps: 9
        caused_by: [r: ip link set eth0 down, a: ip route flush all]
        repaired_by: {r: ip link set eth0 up}
    """,
    **INTENT,
}
ROUTED = ring("ospfd", "router ospf\n network 10.0.0.0/8 area 0\n") | {
    "lab.dep": "r1: r2 r3\n",
    "r3.startup": "ifup -a\nservice frr start\n",
    "r3/etc/network/interfaces": "auto eth0.5\niface eth0.5 inet static\n address 10.5.0.3\n netmask 24\n",
}
SAMPLES = {
    "kathara": PAIR,
    "kathara with frr": ROUTED,
    "containerlab": CLAB,
    "own": OWN,
    "vlans": VLANS,
    "intent": INTENT,
    "incident": INCIDENT,
}


def damaged(sample, rng):
    files = {name: dedent(text) for name, text in sample.items()}
    main = next(iter(files))
    name = rng.choice([main, rng.choice(list(files))])
    if name != main and rng.random() < 0.3:
        files[name] = rng.choice(_NOT_FILES)
    elif name.endswith("ml") and rng.random() < 0.6:
        value = json.loads(json.dumps(yaml.safe_load(files[name])))  # so that every key is text
        files[name] = as_json(restructured(value, rng, _WORDS), indent=True).encode(errors="replace")
    elif rng.random() < 0.8:
        files[name] = reworded(files[name], rng, _WORDS)
    else:
        files[name] = garbled(files[name].encode(), rng)
    return readers.lab, files, main


def refusal(child, files):
    return child.refusal(readers.lab, files | {"other": ""}, next(iter(files)))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_lab_is_read_or_refused_in_one_line(child, sweep, name):
    assert refusal(child, {file: dedent(text) for file, text in SAMPLES[name].items()}) is None
    sweep(lambda rng: damaged(SAMPLES[name], rng), 1.5)


def clab(defaults, names=("a", "b"), **files):
    links = [{"endpoints": [f"{name}:eth1", f"{names[0]}:eth{n}"]} for n, name in enumerate(names[1:], 1)]
    topology = {"defaults": {"kind": "linux", **defaults}, "nodes": dict.fromkeys(names), "links": links}
    return {"n.clab.yml": yaml.dump({"topology": topology}, Dumper=yaml.CSafeDumper), **files}


def own(node, names=("a", "b"), end=None, **files):
    """Routers in a row, which are all alike."""
    links = [[{"node": a, **(end or {})}, b] for a, b in pairwise(names)]
    nodes = {name: {"kind": "router", **node} for name in names}
    return {"net.json": json.dumps({"nodes": nodes, "links": links}), **files}


def incident(network="lab.conf", **changes):
    told = {"network": network, "complaint": "x", "caused_by": {"r": "a"}, "repaired_by": {"r": "b"}}
    return {"incident.yaml": json.dumps(told | changes), **PAIR}


def intent(lab):
    return {"intent.yaml": f"lab: {lab}\nflows: [{{from: a, to: b}}]\n"}


def with_interfaces(text):
    return PAIR | {"a.startup": "ifup -a", "a/etc/network/interfaces": text}


MANY = [f"n{number}" for number in range(50)]
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(18))
TWO = "a[0]=A\nb[0]=A\n"
# Each with the cause that its refusal names, or None if it is read.
AWKWARD = {
    "many commands": (lambda: {"lab.conf": TWO + "a[exec]=x\n" * 40_000}, "at most 60000 characters"),
    "a large file": (lambda: {"lab.conf": TWO + "#" * 9 * 2**20}, "over 8 MiB"),
    "a long blank value": (lambda: {"lab.conf": "a[0]=" + " " * 2**22 + '"'}, "is not of the form"),
    "many machines between comments": (
        lambda: {"lab.conf": "".join(f"n{n}[exec]=x\n#\n" for n in range(400_000))},
        "too many machines",
    ),
    "each waits for each, many times": (
        lambda: PAIR | {"lab.dep": "a " * 15_000 + ":" + " b" * 15_000},
        None,
    ),
    "a long list of who waits": (lambda: PAIR | {"lab.dep": "a: b\n" * 20_000}, "lab.dep must be text of"),
    "long blanks and many starts": (
        lambda: PAIR | {"a.startup": " " * 59_000 + "x", "r.startup": "systemctl start frr\n" * 2900},
        None,
    ),
    "many separators": (
        lambda: PAIR | {"a.startup": "; " * 29_000, "r.startup": "apt " + "-x " * 19_000},
        None,
    ),
    "blank lines for the daemons": (
        lambda: clab({"kind": "frr", "binds": ["d:/etc/frr/daemons"]}, MANY, d="\n" * 65_000 + "x"),
        None,
    ),
    "a long name with many hooks": (
        lambda: with_interfaces(f"iface {'e' * 32_000}\n" + "up\n" * 11_000),
        "line 1: 'iface eee",
    ),
    "a long mask for many addresses": (
        lambda: with_interfaces(f"iface e\nnetmask {'9' * 32_000}\n" + "address\n" * 4000),
        "line 2: 'netmask 999",
    ),
    "a file whose name is not Unicode": (lambda: PAIR | {"a/root/\udcff": "x"}, None),
    "a folder that holds itself": (lambda: PAIR | {"a/x": Link("."), "a/y": Link(".")}, "in a circle"),
    "a link out of the folder": (lambda: PAIR | {"a/etc": Link("../..")}, "leads out of the lab's folder"),
    "a script that is a pipe": (lambda: PAIR | {"a.startup": FIFO}, "a.startup is not a plain file"),
    "many nodes": (
        lambda: {"n.clab.yml": "topology:\n nodes:\n" + "".join(f"  n{n}: {{}}\n" for n in range(2000))},
        "too many machines",
    ),
    "many open variables": (lambda: {"n.clab.yml": "topology: {}\n#" + "${a=" * 2**17}, "nodes: missing"),
    "a long command for every node": (lambda: clab({"cmd": "x " * 2**17}, MANY), "cmd: String should have"),
    "a command of separators": (lambda: clab({"cmd": "sh -c '" + ";\n" * 29_000 + "x'"}), None),
    "a long name in every bind": (
        lambda: clab({"binds": ["__clabNodeName__" * 120 + ":/x"]}, ["a" * 60_000, "b"]),
        "at most 200 characters",
    ),
    "many binds for every node": (lambda: clab({"binds": ["x"] * 1000}, MANY), "binds: List should have"),
    "a bind from above": (lambda: clab({"binds": ["../x:/x"]}), "leads out of the lab's folder"),
    "a firewall of blank lines": (
        lambda: own({"firewall": {"from": "f"}}, f="\n" * 2**20 + "x"),
        "f must be text of",
    ),
    "firewalls of blank lines": (
        lambda: own({"firewall": {"from": "f"}}, MANY[:10], f="\n" * 65_000 + "x"),
        None,
    ),
    "many routes in one line": (
        lambda: own({"setup": {"from": "s"}}, MANY[:12], s="ip r a " * 8000 + "table"),
        None,
    ),
    "many VLANs": (
        lambda: own({}, MANY, {"vlans": list(range(2, 66))}),
        "too many interfaces",
    ),
    "many routes": (
        lambda: own({"routes": [{"to": "11.0.0.0/8", "via": "10.0.0.1"}] * 500}, MANY),
        "has 25000 routes",
    ),
    "a setup that is a device": (
        lambda: own({"setup": {"from": "s"}}, s=Link("/dev/zero")),
        "leads out of the lab's folder",
    ),
    "an intent for a pipe": (lambda: intent("net.yaml") | {"net.yaml": FIFO}, "net.yaml is not a plain file"),
    "an empty intent": (lambda: {"intent.yaml": "\n"}, "intent.yaml is empty"),
    "an intent for itself": (lambda: intent("intent.yaml"), "nodes: missing"),
    "an intent of nested lists": (lambda: intent("[" * 900), "nested more than 20 deep"),
    "an incident on a pipe": (lambda: incident("n.json") | {"n.json": FIFO}, "n.json is not a plain file"),
    "an incident on itself": (lambda: incident("incident.yaml"), "nodes: missing"),
    "an incident of aliases": (lambda: {"incident.yaml": ALIASES}, "with what aliases repeat"),
    "an incident of many steps": (lambda: incident(caused_by=[{"r": "a"}] * 1000), "at most 100 items"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_huge_or_awkward_lab_takes_little_time(child, name):
    files, cause = AWKWARD[name]
    found = refusal(child, files())
    assert cause in found if cause else found is None
