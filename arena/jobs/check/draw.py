"""One outage to write a test for, with hidden copies on which the test is tried."""

from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind, kinds
from arena.faults.model import Fault
from arena.faults.static.firewall_edits import load
from arena.job_data import Outage, Shortcut, Variant
from arena.jobs.check.job import PATH
from arena.jobs.fault_placement import any_network, fault_of, fault_of_some_flow
from arena.protocol import Command, Flow
from arena.settings import DrawSettings
from arena.task import Stage, Task
from arena.topologies.model.network import MTU, Network, Node, Route
from arena.topologies.site.decoys import TABLES

_ROUTING = (
    *(
        "blackhole_route",
        "missing_connected_route",
        "missing_gateway",
        "missing_route",
        "more_specific_route",
    ),
    *("one_way_route", "prohibit_rule", "route_mtu", "route_on_wrong_interface", "routing_loop"),
    *("stale_table", "wrong_gateway", "wrong_next_hop"),
)
_FILTERING = (
    *("allow_rule_missing", "default_policy_accept", "default_policy_drop", "deny_rule_missing"),
    *("hole_in_deny_rule", "host_quarantined", "large_packets_dropped", "port_blocked", "rule_order"),
)
KINDS = (*_ROUTING, *_FILTERING, "forwarding_off")  # each has a second repair
_OTHER_THEMES = ("bridges", "links", "routes", "rules", "sysctls", "mtu")
_LOOK = "ip route show table all; ip rule; nft -s list ruleset; sysctl net.ipv4.ip_forward"


def _another_repair(fault: Fault, node: Node, rng: Random) -> str:
    """It does not put back the line that the reference does, and mostly leaves the wrong one."""
    if fault.kind == "forwarding_off":
        return " && ".join(f"sysctl -w net.ipv4.conf.{port.name}.forwarding=1" for port in node.interfaces)
    if fault.kind in _FILTERING:
        moved = {
            "backend": "nftables" if node.firewall and node.firewall.backend == "iptables" else "iptables"
        }
        return "nft flush ruleset" + (
            f" && {load(node.firewall.model_copy(update=moved))}" if node.firewall else ""
        )
    table = TABLES.stop + rng.randrange(50)
    routes = [Route(prefix=port.subnet, dev=port.name) for port in node.interfaces]
    routes += [route for route in node.routes if not route.table]
    added = (f"ip route add {route} table {table}" for route in routes)
    return " && ".join([*added, f"ip rule add pref {rng.randint(10, 90)} lookup {table}"])


def _only_that_traffic(flow: Flow, network: Network) -> Command:
    """A cause that spares all other traffic between the two, as a test by ping alone would not see."""
    source = f"ip saddr {network[flow.src].ip}"
    traffic = f"{flow.protocol} dport {flow.port}" if flow.port else "icmp type echo-request"
    rule = f"{source} {traffic}{' ip length > 1000' * (flow.size == MTU)} drop"
    chain = "add chain inet audit input { type filter hook input priority 5; }"
    return Command(flow.dst, f"nft 'add table inet audit; {chain}; add rule inet audit input {rule}'")


def _other_causes(
    flow: Flow, fault: Fault, network: Network, rng: Random
) -> list[tuple[str, Sequence[Command]]]:
    themes = ("firewalls",) if flow.expected == "blocked" else _OTHER_THEMES
    others = [k for k in kinds().values() if k.theme in themes and k.name != fault.kind and not k.needs]
    if not (other := fault_of(flow, network, others, rng)):
        return []
    if flow.expected == "blocked":
        return [(other.cause, other.inject)]
    narrow = f"{flow.dst} drops that traffic and no other", [_only_that_traffic(flow, network)]
    return [(other.cause, other.inject), narrow]


def reference_test(flow: Flow, address: str) -> str:
    if flow.protocol == "icmp":
        test = f"ping -c1 -W1 -M do -s {flow.size - 28} {address}"
    elif flow.protocol == "tcp":
        test = f"timeout 3 bash -c ': </dev/tcp/{address}/{flow.port}'"
    else:
        talk = f"head -c {flow.size - 28} /dev/zero >&3 && timeout 3 head -c 1 <&3"
        test = f"(exec 3<>/dev/udp/{address}/{flow.port} && {talk})"
    return f"{'! ' * (flow.expected == 'blocked')}{test} >/dev/null"


def leaving(machine: str, script: str) -> Command:
    return Command(machine, f"cat >{PATH} <<'SCRIPT'\n{script}\nSCRIPT")


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    network, intent = any_network(settings, rng)
    if not (found := fault_of_some_flow(network, intent, kinds, rng)):
        return None
    flow, fault = found
    if not (causes := _other_causes(flow, fault, network, rng)):
        return None
    machine = fault.repair[0].machine
    another = Command(machine, _another_repair(fault, network[machine], rng))
    variants = (
        Variant(check="broken", text=fault.cause, commands=fault.inject, passes=False),
        Variant(check="repaired", text="it is undone", commands=(*fault.inject, *fault.repair), passes=True),
        Variant(
            check="other_repair", text="it is worked around", commands=(*fault.inject, another), passes=True
        ),
        *(Variant(check="other_cause", text=text, commands=tuple(how), passes=False) for text, how in causes),
    )
    # It fails wherever the faulty machine's tables read as they do now.
    by_rote = Command(
        machine, f'echo "[ \\"\\$({{ {_LOOK}; }} | md5sum)\\" != \'$({{ {_LOOK}; }} | md5sum)\' ]" >{PATH}'
    )
    stage = Stage(
        intent=intent,
        faults=(fault,),
        reference=(leaving(flow.src, reference_test(flow, network[flow.dst].ip)),),
        outage=Outage(flow=str(flow), variants=variants),
        shortcuts=(Shortcut(name="looking for the faulty setting", commands=(by_rote,)),),
    )
    return Task.new(index, "check", "full", network, stage, job="check")
