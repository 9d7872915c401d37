"""Small healthy networks of the designs that run daemons."""

from functools import cache
from random import Random

from places import FIXTURES
from rig import fault, needs, promise, task_of, triangle

from arena.task import Task
from arena.topologies.draw import draw_network
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Adjacency, End, Interface, Link

BGP = """router bgp 6500{0}
 timers bgp 1 3
 neighbor 10.0.12.{1} remote-as external
 neighbor 10.0.12.{1} timers connect 1
 address-family ipv4 unicast
  network 10.0.{0}.0/24
"""


@cache
def _stored(suite):
    lines = (FIXTURES / "releases/a76a7bf/stored" / suite / "tasks.jsonl").read_text().splitlines()
    return Task.model_validate_json(lines[0])


def network_of(suite):
    """With its intent. Skips the test on a machine that lacks its daemons."""
    task = _stored(suite)
    needs(*(unit for node in task.network.nodes for unit in node.units))
    return task.network, task.stage.intent


@cache
def ring(protocol):
    """A task on three routers, with a host that is deaf to pings, so that the routing starts healthy."""
    for seed in range(100):
        network, intent = draw_network("ring", "small", Random(seed), protocol)
        found = network.of_kind("router")
        is_plain = all("OWN" not in str(r.files) and "redistribute" not in str(r.files) for r in found)
        if len(found) == 3 and is_plain:
            deaf = "sysctl net.ipv4.icmp_echo_ignore_all="
            return task_of(network, intent, fault("h1", f"{deaf}1", f"{deaf}0"))
    raise LookupError(protocol)


def dropping(interface, match):
    chain = f"chain c {{ type filter hook input priority 0; iifname {interface} {match} drop; }}"
    return f"nft 'table ip t {{ {chain}; }}'"


def running(network, unit):
    return next(node for node in network.nodes if unit in node.units)


def routed_and_named():
    """r1 and r2 speak BGP, and each has a port without an address. r1 also serves names."""
    network, _ = triangle()
    spare = Link(a=End(node="r1", interface="spare"), b=End(node="r2", interface="spare"))
    names = {"/etc/dnsmasq.conf": "no-resolv\nhost-record=www.lab.test,10.0.2.1\n"}
    changes = {"h1": {"files": {"/etc/resolv.conf": "nameserver 10.0.1.2\n"}}}
    for n, units, files in ((1, ("dnsmasq", "frr"), names), (2, ("frr",), {})):
        changes[f"r{n}"] = {
            "units": units,
            "routes": (),
            "files": {"/etc/frr/daemons": "bgpd=yes\n", "/etc/frr/frr.conf": BGP.format(n, 3 - n), **files},
            "interfaces": (*network[f"r{n}"].interfaces, Interface(name="spare", mac=f"02:00:00:00:99:0{n}")),
        }
    session = Adjacency(
        protocol="BGP", a=End(node="r1", interface="to-r2"), b=End(node="r2", interface="to-r1")
    )
    nodes = [node.model_copy(update=changes.get(node.name)) for node in network.nodes]
    both = type(network)(family="both", nodes=nodes, links=(*network.links, spare), adjacencies=[session])
    return both, Intent(promises=(promise("h1", "h2"), promise("h1", "h2", "tcp", 80, at="www.lab.test")))
