"""The plain test of some flows, as a script for their source."""

from collections.abc import Sequence

from arena.jobs.check.data import PATH
from arena.protocol import Command, Flow
from arena.topologies.designs.base import Design
from arena.topologies.model.network import MTU, Network


def can_be_tested(flow: Flow, design: Design) -> bool:
    """By one ping, call or datagram. Only a fault that is aimed can open a blocked flow in another way."""
    is_simple = flow.protocol != "dhcp" and flow.count == 1 and (flow.protocol, flow.size) != ("tcp", MTU)
    return is_simple and (design.is_traced or flow.expected == "reachable")


def _trying(flow: Flow, network: Network) -> str:
    port = network[flow.dst].interfaces[0]
    address = flow.at or (port.ip6 if flow.ipv6 else port.ip)
    if flow.protocol == "icmp":
        test = f"ping -c1 -W1 -M do -s {flow.size - (48 if flow.ipv6 else 28)} {address}"
    elif flow.protocol == "tcp":
        test = f"timeout 3 bash -c ': </dev/tcp/{address}/{flow.port}'"
    else:
        talk = f"head -c {flow.size - 28} /dev/zero >&3 && timeout 3 head -c 1 <&3"
        test = f"(exec 3<>/dev/udp/{address}/{flow.port} && {talk})"
    return f"{'! ' * (flow.expected == 'blocked')}{test} >/dev/null"


def reference_test(flows: Sequence[Flow], network: Network) -> str:
    """Those that must be blocked are tried together, since each passes only by a time-out."""
    lines = [f"{_trying(flow, network)} || exit 1" for flow in flows if flow.expected == "reachable"]
    # In braces, or bash would not negate the status of what runs in the background.
    if blocked := [f"{{ {_trying(f, network)}; }} & tries+=($!)" for f in flows if f.expected == "blocked"]:
        lines += [*blocked, 'for each in "${tries[@]}"; do wait "$each" || exit 1; done']
    return "\n".join(lines)


def leaving(machine: str, script: str) -> Command:
    return Command(machine, f"cat >{PATH} <<'SCRIPT'\n{script}\nSCRIPT")
