"""What a lab's own firewalls say: the ports that matter, the forwards, and the rules that go by chance."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from arena.errors import InputError
from arena.generation.learning.inspection import Seen
from arena.lab.limits import ANSWER_SECONDS
from arena.protocol import Transport
from arena.topologies.model.firewall import RULESETS
from arena.topologies.model.network import MAX_FILE_CHARACTERS, Node, Remapped

_BY_CHANCE = re.compile(
    r"-m (statistic|limit|hashlimit|recent|time|quota|connlimit)\b"
    r"|\b(numgen|limit rate|quota|meta (hour|day|time))\b"
)
_DECIDES = re.compile(r"-[jg] (?!(NF)?LOG\b)|\b(accept|drop|reject|jump|goto|return|[sd]nat|mark set)\b")
_OF_A_PORT = re.compile(
    r"-p (tcp|udp) .*?--dports? ([\d,:]+)|\b(tcp|udp|th) dport\b[^{@\d]*(@\w+|[\d-]+|\{[^}]*})"
)
_PORT = re.compile(r"(?<![\w./:-])(\d+)([:-]\d+)?(?![\w./])")  # or a range of them
_FORWARD = re.compile(r"(?:--to-destination|dnat (?:ip )?to) (\d+\.\d+\.\d+\.\d+)(?::(\d+))?")
_CALLED = re.compile(r"(?:(?<!! )-d|ip daddr) (\d+\.\d+\.\d+\.\d+)(?:/32)? ")
_OF_IPTABLES = r"ip6? (filter|nat|mangle|raw|security)"
_MOST_REMAPPED = 100

Service = tuple[Transport, int]


class Forward(NamedTuple):
    service: Service
    called: list[str]
    server: str  # its address
    inner: int  # its port


class Rules(NamedTuple):
    services: list[Service]  # that some rule names
    forwards: list[Forward]
    guarded: set[str]  # the machines that filter what comes for themselves
    rations_pings: bool
    unsteady: set[int]  # ports
    remarks: list[str]


def _named(line: str, ruleset: str) -> Iterator[tuple[Service, bool]]:
    """Each with whether it is the first of a range."""
    for found in _OF_A_PORT.finditer(line):
        ports, word = found[2] or found[4], found[1] or found[3]
        if ports.startswith("@"):
            members = re.search(rf"(?:set|map) {ports[1:]} \{{[^{{}}]*elements = (\{{[^}}]*}})", ruleset)
            ports = members[1] if members else ""
        protocols: list[Transport] = ["tcp", "udp"] if word == "th" else ["udp" if word == "udp" else "tcp"]
        for first, rest in _PORT.findall(ports):
            yield from (((each, max(int(first), 1)), bool(rest)) for each in protocols if int(first) < 2**16)


def _texts(node: Node, seen: Seen) -> tuple[str, str]:
    """For iptables and for nft. Each of the two shows the other's tables too, if badly."""
    own = " ".join((*(script.text for script in node.scripts), *node.files.values()))
    has_nft = bool(re.search(r"\bnft\b", own))
    has_iptables = not has_nft or bool(re.search(r"\bip6?tables\b", own))
    tables = re.findall(r"^table .*?^}\n", seen.nftables, re.MULTILINE | re.DOTALL)
    tables = [each for each in tables if not (has_iptables and re.match(f"table {_OF_IPTABLES} ", each))]
    has_rules = has_iptables and re.search(r"^-A|^:\S+ DROP", seen.iptables, re.MULTILINE)
    return seen.iptables if has_rules else "", "".join(tables)


def saved(node: Node, seen: Seen) -> dict[str, str]:
    """Files for the rules that its scripts have typed, so that a fault can edit one and load it again."""
    iptables, nftables = _texts(node, seen)
    files, own = {}, "\n".join(node.files.values())
    if iptables and not re.search(r"^\*(filter|nat|mangle|raw)\s*$", own, re.MULTILINE):
        files[RULESETS["iptables"]] = iptables
    if nftables and not re.search(r"^[ \t]*(flush ruleset|delete table)", own, re.MULTILINE):
        names = re.findall(r"^table (.*) \{", nftables, re.MULTILINE)
        path = RULESETS["nftables"] + ".saved" * (RULESETS["nftables"] in node.files)
        files[path] = "".join(f"add table {name}\ndelete table {name}\n" for name in names) + nftables
    return {path: text for path, text in files.items() if len(text) <= MAX_FILE_CHARACTERS}


def _check_queues(name: str, seen: Seen, where: str) -> None:
    for port, settings in re.findall(r"qdisc netem .*?dev (\S+) (.*)", seen.queues):
        waits = re.findall(r"([\d.]+)(m?)s\b", settings)  # the delay, and its jitter
        if 2 * sum(float(number) / (1000 if milli else 1) for number, milli in waits) >= ANSWER_SECONDS:
            raise InputError(
                f"{where}: {port} of {name} delays packets too long; after {ANSWER_SECONDS} s they are lost"
            )
        if found := re.search(r"\b(loss|corrupt|duplicate|reorder)\b", settings):
            raise InputError(
                f"{where}: {port} of {name} has netem's {found[1]}, so a verdict would rest on chance"
            )


def read(nodes: Mapping[str, Node], everything: Mapping[str, Seen], where: str) -> Rules:
    rules = Rules([], [], set(), False, set(), [])
    for name, seen in everything.items():
        text = "\n".join((*_texts(nodes[name], seen), seen.ip6tables))
        if re.search(r"^(-A INPUT|:INPUT DROP)|hook input", text, re.MULTILINE):
            rules.guarded.add(name)
        _check_queues(name, seen, where)
        for line in map(str.strip, text.splitlines()):
            named = list(_named(line, text))
            services = [service for service, _ in named]
            if _BY_CHANCE.search(line) and _DECIDES.search(line):
                if any(is_wide for _, is_wide in named) or not (services or "icmp" in line):
                    raise InputError(
                        f"{where}: {name} has the rule `{line:.150}`, "
                        "so a verdict would rest on chance or the clock"
                    )
                rules = rules._replace(rations_pings=rules.rations_pings or not services)
                rules.unsteady.update(port for _, port in services)
                what = ", ".join(f"port {port}" for _, port in services) or "ping"
                rules.remarks.append(
                    f"left {what} out of the intent, since {name} treats it by chance or the clock"
                )
            rules.services.extend(services)
            if server := _FORWARD.search(line):
                called = _CALLED.findall(line) or nodes[name].addresses
                rules.forwards.extend(
                    Forward(service, called, server[1], int(server[2] or service[1])) for service in services
                )
    return rules


def remapped(rules: Rules) -> tuple[Remapped, ...]:
    changed = (each for each in rules.forwards if each.inner != each.service[1] and 0 < each.inner < 2**16)
    found = (
        Remapped(address=address, protocol=each.service[0], port=each.service[1], inner=each.inner)
        for each in changed
        for address in each.called
    )
    return tuple(dict.fromkeys(found))[:_MOST_REMAPPED]
