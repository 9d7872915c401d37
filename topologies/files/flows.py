"""The intent that a file gives, and firewalls for a network that has no zones to put them between."""

from collections import defaultdict
from itertools import product
from random import Random

from arena.errors import InputError
from arena.topologies.files.cabling import segments
from arena.topologies.files.parsed import GivenFlow, Sketch, quoted
from arena.topologies.model.firewall import BACKENDS, ESTABLISHED, Chain, Firewall, Hook, Rule
from arena.topologies.model.intent import MAX_FLOWS, PING_SIZE, Intent, Promise
from arena.topologies.site.pair_sampling import MOST_HOSTS, Home, covering
from arena.topologies.site.wiring import Wiring


def hosts_meant(sketch: Sketch, flow: GivenFlow, words: tuple[str, ...]) -> list[str]:
    hosts, found = sketch.of_kind("host"), []
    for word in dict.fromkeys(words):
        group = [host for host in hosts if sketch.machines[host].role == word]
        if word in hosts and group not in ([], [word]):
            raise InputError(f"{flow.where}: {quoted(word)} is both a host and a role; rename one")
        meant = [word] if word in hosts else group or (hosts if word == "all" else [])
        if not meant:
            raise InputError(f"{flow.where}: {quoted(word)} is no host and no role; flows run between hosts")
        found += meant
    return list(dict.fromkeys(found))


def _promises(flow: GivenFlow, pairs: list[tuple[str, str]]) -> list[Promise]:
    """As few as will cover just these pairs."""
    reached: dict[str, set[str]] = defaultdict(set)
    for src, dst in pairs:
        reached[src].add(dst)
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for src, others in reached.items():
        groups[tuple(dst for dst in flow.destinations if dst in others or dst == src)].append(src)
    traffic = {"protocol": flow.protocol, "port": flow.port, "size": flow.size, "expected": flow.expected}
    return [Promise.model_validate({"sources": s, "destinations": d, **traffic}) for d, s in groups.items()]


def _homes(sketch: Sketch) -> dict[str, Home]:
    homes: dict[str, Home] = {}
    for number, segment in enumerate(segments(sketch)):
        names = [member.plug.node for member in segment]
        gateway = next((name for name in names if sketch.machines[name].kind == "router"), None)
        homes |= dict.fromkeys(names, Home(gateway, number))
    return homes


def given_intent(sketch: Sketch, flows: list[GivenFlow]) -> Intent:
    """The flows, and a ping between any two hosts that they do not keep from it."""
    hosts = tuple(sketch.of_kind("host"))
    ends = covering(hosts, hosts, _homes(sketch)) if len(hosts) > MOST_HOSTS else [(hosts, hosts)]
    pings = [GivenFlow(sketch.where, a, b, "icmp", None, PING_SIZE, "reachable") for a, b in ends]
    deciders: dict[tuple[object, ...], GivenFlow] = {}
    stated: set[tuple[object, ...]] = set()
    promises, count = [], 0
    for number, flow in enumerate((*flows, *pings)):
        if (count := count + len(flow.sources) * len(flow.destinations)) > MAX_FLOWS:
            raise InputError(f"{flow.where}: with the pings, the intent has more than {MAX_FLOWS} flows")
        pairs = [(src, dst) for src, dst in product(flow.sources, flow.destinations) if src != dst]
        if not pairs:
            raise InputError(f"{flow.where}: the flow leads from a host to itself")
        fresh = []
        for pair in pairs:
            key = (*pair, flow.protocol, flow.port)
            earlier = deciders.setdefault(key, flow)
            if earlier.expected != flow.expected and number < len(flows):
                raise InputError(
                    f"{flow.where}: {flow.protocol} from {' to '.join(sketch.titles([end]) for end in pair)} "
                    f"must be {flow.expected}, but is {earlier.expected} by {earlier.where}"
                )
            if earlier.expected == flow.expected and (*key, flow.size) not in stated:
                stated.add((*key, flow.size))
                fresh.append(pair)
        promises += _promises(flow, fresh)
    return Intent(promises=tuple(promises))


def enforcing(intent: Intent, layout: Wiring, rng: Random) -> dict[str, Firewall]:
    """Drops each blocked flow at its destination's gateway if it must pass there, or else on arrival."""
    blocked: dict[tuple[str, str, int | None], dict[str, None]] = defaultdict(dict)
    for flow in intent.flows:
        if flow.expected == "blocked":
            blocked[flow.dst, flow.protocol, flow.port][flow.src] = None
    lan_of = {host: lan for lan in layout.lans for host in lan.hosts}
    rules: dict[tuple[str, Hook], dict[Rule, None]] = defaultdict(dict)
    for (dst, protocol, port), sources in blocked.items():
        home, target = lan_of.get(dst), f"{layout.ports[dst][0].ip}/32"
        for src in sources:
            lan = lan_of.get(src)
            whole = lan.subnet if lan and all(host in sources for host in lan.hosts) else None
            origin = whole or f"{layout.ports[src][0].ip}/32"
            if home and lan is not home and len(layout.attached[home.subnet]) == 1:
                rule = Rule(action="drop", src=origin, dst=target, protocol=protocol, port=port)
                rules[home.router, "forward"][rule] = None
            else:
                rules[dst, "input"][Rule(action="drop", src=origin, protocol=protocol, port=port)] = None
    return {
        node: Firewall(backend=rng.choice(BACKENDS), chains=(Chain(hook=hook, rules=(ESTABLISHED, *drops)),))
        for (node, hook), drops in rules.items()
    }
