"""One outage to write a test for, with hidden copies on which the test is tried."""

from collections.abc import Sequence
from functools import partial
from random import Random

from arena.faults.catalogue import kinds
from arena.faults.model import Fault
from arena.jobs.check.data import PATH, CheckStage, Outage, Variant
from arena.jobs.drawing import Draft, Drawing, is_of
from arena.jobs.fault_placement import place_for, place_for_some_flow
from arena.protocol import Command, Flow
from arena.task import Shortcut, Task
from arena.topologies.designs.base import Design
from arena.topologies.model.network import MTU, Network

_OTHER_THEMES = ("bridges", "links", "routes", "rules", "sysctls", "mtu")
_LOOK = "ip route show table all; ip rule; nft -s list ruleset; sysctl net.ipv4.ip_forward"


def _only_that_traffic(flow: Flow, source: str) -> Command:
    """A cause that spares all other traffic between the two, as a test by ping alone would not see."""
    ping = f"icmp{'v6' * flow.ipv6} type echo-request"
    traffic = f"{flow.protocol} dport {flow.port}" if flow.port else ping
    rule = f"{source} {traffic}{' ip length > 1000' * (flow.size == MTU)} drop"
    chain = "add chain inet audit input { type filter hook input priority 5; }"
    return Command(flow.dst, f"nft 'add table inet audit; {chain}; add rule inet audit input {rule}'")


def _other_causes(
    flow: Flow, fault: Fault, design: Design, network: Network, rng: Random
) -> list[tuple[str, Sequence[Command]]]:
    causes: list[tuple[str, Sequence[Command]]]
    if design.is_traced:
        themes = ("firewalls",) if flow.expected == "blocked" else _OTHER_THEMES
        others = [k for k in kinds().values() if k.theme in themes and k.name != fault.kind and not k.needs]
        other = place_for(flow, network, others, rng).incident
        causes, source = [(other.cause, other.inject)], f"ip saddr {network[flow.src].ip}"
    else:
        shut = Command(flow.src, f"ip link set {network[flow.src].interfaces[0].name} down")
        causes = [(f"{flow.src} has its interface shut down", [shut])]
        source = f"meta nfproto ipv{6 if flow.ipv6 else 4}"  # NAT may have changed its address
    narrow = f"{flow.dst} drops that traffic and no other", [_only_that_traffic(flow, source)]
    return causes if flow.expected == "blocked" else [*causes, narrow]


def _can_be_tested(flow: Flow, design: Design) -> bool:
    """By one ping, call or datagram. Only a fault that is aimed can open a blocked flow in another way."""
    is_simple = flow.protocol != "dhcp" and flow.count == 1 and (flow.protocol, flow.size) != ("tcp", MTU)
    return is_simple and (design.is_traced or flow.expected == "reachable")


def reference_test(flow: Flow, network: Network) -> str:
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


def leaving(machine: str, script: str) -> Command:
    return Command(machine, f"cat >{PATH} <<'SCRIPT'\n{script}\nSCRIPT")


def draw(draft: Draft, rng: Random) -> Task:
    network, intent = draft.network(rng)
    flow, placed = place_for_some_flow(
        draft, network, intent, rng, partial(_can_be_tested, design=draft.design)
    )
    fault, machine = placed.fault, placed.incident.repair[0].machine
    causes = _other_causes(flow, fault, draft.design, network, rng)
    assert placed.kind.other_repair
    line = placed.kind.other_repair(network[machine], rng)  # a plug-in may know of none
    another = [(*fault.inject, Command(machine, line))] if line else []
    variants = (
        Variant(check="broken", text=fault.cause, commands=fault.inject, passes=False),
        Variant(check="repaired", text="it is undone", commands=(*fault.inject, *fault.repair), passes=True),
        *(
            Variant(check="other_repair", text="it is worked around", commands=how, passes=True)
            for how in another
        ),
        *(Variant(check="other_cause", text=text, commands=tuple(how), passes=False) for text, how in causes),
    )
    # It fails wherever the faulty machine's tables read as they do now.
    by_rote = Command(
        machine, f'echo "[ \\"\\$({{ {_LOOK}; }} | md5sum)\\" != \'$({{ {_LOOK}; }} | md5sum)\' ]" >{PATH}'
    )
    stage = CheckStage(
        intent=intent,
        faults=(fault,),
        reference=(leaving(flow.src, reference_test(flow, network)),),
        outage=Outage(flow=str(flow), variants=variants),
        shortcuts=(Shortcut(name="looking for the faulty setting", commands=(by_rote,)),),
    )
    return draft.task(network, stage)


DRAWING = Drawing(draw, lambda kind, design: bool(kind.other_repair) and is_of(kind, design), (1,))
