"""The steps from a lab that has been read to a healthy network and its intent."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from arena.errors import ArenaError, InputError, TaskError
from arena.generation.learning import inspection, rulesets
from arena.generation.learning.stated import as_listed, stated_flows
from arena.generation.learning.steadying import steadied
from arena.generation.learning.traffic import Traffic, as_intent
from arena.lab import features
from arena.lab.client import Lab, Reading
from arena.protocol import Flow
from arena.topologies.files.parsed import some
from arena.topologies.labs.reading import LabFile, Learned
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network
from arena.topologies.model.paths import segments

_MOST_REMARKS = 20
_SPEAKS = re.compile(r"^router (bgp|ospf|isis)", re.MULTILINE)


@contextmanager
def _booted(network: Network, intent: Intent, where: str) -> Iterator[tuple[Lab, Reading]]:
    try:
        with Lab(network, intent) as lab:
            if (reading := lab.probe()).overwhelmed:
                raise InputError(
                    f"{where} does not settle: routes or packets keep moving at {some(lab.restless())}"
                )
            yield lab, reading
    except TaskError as error:
        raise InputError(f"{where}: {error}") from None


def _check_machine(network: Network, where: str) -> None:
    features.require_basics()
    for node in network.nodes:
        needs = {*node.units, *["ipv6"] * any("ipv6" in key for key in node.sysctls)}
        for need in sorted(needs & features.missing()):
            raise ArenaError(
                f"{where}: {node.name} needs {need}, which this machine lacks; run `arena doctor`"
            )


def _why_nothing_works(network: Network) -> str:
    def address(node: str, interface: str) -> str | None:
        port = network[node].interface(interface)
        return port.address or port.address6

    named = [node.name for node in network.nodes if address(node.name, node.interfaces[0].name)]
    if len(named) < 2:
        return f"only {named[0]} has an address" if named else "no machine has an address"
    for segment in segments(network):
        own = [f"{end} ({found})" for end in segment if (found := address(end.node, end.interface))]
        if len(own) > 1:
            return f"not even {own[0]} reaches its neighbour {own[1]}"
    return f"of the machines with addresses ({some(named)}), no two are on one segment"


def _inspected(file: LabFile, remarks: list[str]) -> tuple[Network, dict[str, inspection.Seen]]:
    bare, where = file.lab.network, file.where
    with _booted(bare, Intent(promises=()), where) as (lab, reading):
        remarks += lab.remarks()
        seen = {node.name: inspection.look_at(lab, node, where) for node in bare.nodes}
        shared = inspection.shared_addresses(seen)
        nodes = (
            inspection.described(node, seen[node.name], shared, node.name not in file.lab.unsorted, where)
            for node in bare.nodes
        )
        saved = (n.model_copy(update={"files": n.files | rulesets.saved(n, seen[n.name])}) for n in nodes)
        network = bare.with_all(nodes=tuple(saved), unjudged=reading.evidence.dead)
        network = network.with_all(adjacencies=tuple(lab.adjacencies(network)))
    for name, own in seen.items():
        if lines := own.rejected.splitlines():
            said = lines[0].partition("] ")[2] if "[EC " in lines[0] else lines[0]
            said = re.split(r"\d{4}/\d\d/\d\d ", said)[0] or said  # the log may go on in the same line
            remarks.append(
                f"FRR on {name} skips {len(lines)} of its lines, such as: {' '.join(said.split()):.150}"
            )
    joined = {end.node for each in network.adjacencies for end in (each.a, each.b)}
    if alone := [n for n, own in seen.items() if _SPEAKS.search(own.frr) and n not in joined]:
        remarks.append(f"these run a routing protocol, but have no neighbour in it: {some(alone)}")
    remarks += [f"the cable {name} passes nothing, so it is not judged" for name in network.unjudged]
    return as_listed(steadied(network, seen), file), seen


def _steady(
    network: Network, flows: list[Flow], where: str, remarks: list[str]
) -> tuple[Network, list[Flow]]:
    """Without what fares otherwise on another boot."""
    order = list(network.by_name)
    with _booted(network, as_intent(flows, order), where) as (_, reading):
        if failing := reading.evidence.failing:
            remarks.append(
                f"left out {len(failing)} flows and links that differ from boot to boot, such as {failing[0]}"
            )
    adjacencies = tuple(each for each in network.adjacencies if str(each) not in failing)
    return network.with_all(adjacencies=adjacencies), [flow for flow in flows if str(flow) not in failing]


def learn(file: LabFile) -> Learned:
    """Raises InputError for a lab that cannot give tasks, and says where the trouble is."""
    where, remarks = file.where, list[str]()
    _check_machine(file.lab.network, where)
    network, seen = _inspected(file, remarks)
    rules = rulesets.read(network.by_name, seen, where)
    network = network.with_all(remapped=rulesets.remapped(rules))
    stated = stated_flows(file.edited.flows if file.edited else file.lab.flows, network)
    with _booted(network, Intent(promises=()), where) as (lab, _):
        traffic = Traffic(lab, network, rules, file.lab.served, inspection.shared_addresses(seen))
        for flow in filter(traffic.failing(list(stated)).__contains__, stated):
            did = "does not work" if flow.expected == "reachable" else "is not blocked"
            raise InputError(
                f"{stated[flow]}: {flow} {'; '.join([f'{did} on the healthy lab', *remarks[:1]])}"
            )
        learned = [] if file.edited else traffic.learn()
    flows = list({str(flow): flow for flow in (*learned, *stated)}.values())
    if any(flow.expected == "reachable" for flow in flows):
        network, flows = _steady(network, flows, where, remarks)
    if not any(flow.expected == "reachable" for flow in flows):
        why = "its intent has no flow that must work" if file.edited else _why_nothing_works(network)
        raise InputError(
            f"nothing works in {where}: {'; '.join([why, *remarks[:1], *file.lab.remarks[-2:]])}"
        )
    remarks = list(dict.fromkeys([*traffic.remarks, *rules.remarks, *remarks]))
    if len(remarks) > _MOST_REMARKS:
        remarks[_MOST_REMARKS:] = [f"and {len(remarks) - _MOST_REMARKS} more such remarks"]
    return Learned(
        network.with_all(notes=inspection.notes(network)),
        as_intent(flows, list(network.by_name)),
        {name: inspection.routes_of(own, False) for name, own in seen.items()},
        [*file.lab.remarks, *remarks],
    )
