"""Five to fifteen requests and incidents, each on the network as the earlier ones should leave it."""

import re
from collections.abc import Sequence
from random import Random

from arena.faults.catalogue import Kind, on
from arena.faults.model import Fault
from arena.faults.site import Site, pick
from arena.jobs.change.draw import requested, wanted_requests
from arena.jobs.fault_placement import any_network
from arena.protocol import Command
from arena.settings import DrawSettings
from arena.task import MAX_STAGES, Stage, Task
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import BRIDGE, MTU, Network
from arena.topologies.model.paths import SubnetFull
from arena.topologies.site.lans import with_spare

_FEWEST_STAGES, _CANDIDATES, _MOST_OF_A_KIND = 5, 5, 2
_SYSCTL = '[ "$(sysctl -n {setting})" = {value} ]'
_NO_TABLE = "! nft list table {table} >/dev/null 2>&1"
_NO_RULE = "! {check} 2>/dev/null"
_MTU = f'[ "$(cat /sys/class/net/{{port}}/mtu)" = {MTU} ]'
_GATEWAY = '[ "$(ip route show default | xargs)" = "{route}" ]'
# A fault is injected into whatever the agent has left, and taken out again if it does not bite. So it must
# not overwrite the agent's work. Each of these only adds, or first asks whether the setting is as planned.
GUARDS = {
    **dict.fromkeys(("blackhole_route", "duplicate_address", "more_specific_route", "prohibit_rule"), "true"),
    "one_way_route": "true",
    **dict.fromkeys(("echo_ignored", "interface_forwarding_off", "ttl_too_low"), _SYSCTL),
    **dict.fromkeys(("ingress_filter", "mac_filtered", "second_table_drops"), _NO_TABLE),
    **dict.fromkeys(("stale_port_forward", "stale_source_nat", "tracking_bypassed"), _NO_RULE),
    **dict.fromkeys(("small_mtu", "switch_port_mtu"), _MTU),
    **dict.fromkeys(("missing_gateway", "wrong_gateway"), _GATEWAY),
    "port_detached": f"ip -o link show dev {{port}} | grep -q ' master {BRIDGE} '",
    "switch_port_down": "ip link show up dev {port} | grep -q .",
}


def _guarded(fault: Fault) -> Fault:
    (inject,), repair = fault.inject, fault.repair[0].command
    setting, _, value = repair.removeprefix("sysctl -w ").partition("=")
    guard = GUARDS[fault.kind].format(
        setting=setting,
        value=value,
        table=repair.removeprefix("nft delete table "),
        check=re.sub(" -D ", " -C ", repair),
        port=fault.place.partition(":")[2],
        route=re.sub(r"^ip route \w+ ", "", repair),
    )
    command = f"{guard} && {inject.command}".removeprefix("true && ")
    return fault.model_copy(update={"inject": (Command(inject.machine, command),)})


def _last_resort(site: Site, rng: Random) -> list[Fault]:
    """Nothing that an agent has set up can override a drop in a table of its own."""
    if not (flow := pick(rng, site.pings + site.services + site.full_size)):
        return []
    table = f"inet t{rng.getrandbits(32):08x}"
    chain = f"add chain {table} input {{ type filter hook input priority 20; }}"
    rule = f"add rule {table} input ip saddr {site.address(flow.src)} drop"
    incident = on(
        site.network[flow.dst],
        cause=f"the table {table} on {flow.dst} drops traffic from {flow.src}",
        inject=f"nft 'create table {table}; {chain}; {rule}'",
        repair=f"nft delete table {table}",
    )
    return [incident.of_kind("second_table_drops")]


def _incident(
    network: Network, intent: Intent, focus: str | None, kinds: Sequence[Kind], rng: Random
) -> Stage | None:
    site = Site(network, intent, rng, focus)
    faults: list[Fault] = []
    for kind in rng.sample(kinds, len(kinds)):
        try:
            if len(faults) < _CANDIDATES and (incident := kind.make(site, rng)):
                faults.append(_guarded(incident.of_kind(kind.name)))
        except SubnetFull:
            continue
    if not faults:
        return None
    spares = (*faults[1:], *_last_resort(site, rng))
    return Stage(intent=intent, faults=(faults[0],), spares=spares, reference=faults[0].repair)


def _touched(before: Network, intent: Intent, stage: Stage) -> list[str]:
    """The hosts whose address or flows the request is about."""
    assert stage.request
    moved = [
        node.name
        for node in stage.request.plan.of_kind("host")
        if node.interfaces != before[node.name].interfaces
    ]
    return moved or sorted({flow.src for flow in set(stage.intent.flows) - set(intent.flows)})


def draw(index: int, count: int, kinds: Sequence[Kind], settings: DrawSettings, rng: Random) -> Task | None:
    first, before = any_network(settings, rng)
    first = with_spare(first, rng)
    network, intent, focus = first, before, None
    waiting = wanted_requests(settings) * _MOST_OF_A_KIND
    rng.shuffle(waiting)
    stages: list[Stage] = []
    for _ in range(rng.randint(_FEWEST_STAGES, MAX_STAGES)):
        stage = None
        if not stages or rng.random() < (0.4 if stages[-1].request else 0.7):
            while waiting and not stage:
                stage = requested(waiting.pop(), network, intent, rng)
        if stage and stage.request:
            focus = pick(rng, _touched(network, intent, stage))  # so that incidents strike what was built
            network, intent = stage.request.plan, stage.intent
        elif not (stage := _incident(network, intent, focus, kinds, rng)):
            return None
        stages.append(stage)
    return Task.new(index, "chain", "full", first, *stages, job="chain", before=before)
