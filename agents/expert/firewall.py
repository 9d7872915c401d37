"""iptables and nftables rules in one form, and what they do to a packet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

# Each field of a packet, as iptables and as nftables name it.
_FIELDS = {
    "src": ("-s|--src-range", "ip saddr"),
    "dst": ("-d|--dst-range", "ip daddr"),
    "iif": ("-i", "iifname|iif"),
    "oif": ("-o", "oifname|oif"),
    "protocol": ("-p", "ip protocol|meta l4proto"),
    "sport": ("--sports?", "sport"),
    "dport": ("--dports?", "dport"),
    "icmp": ("--icmp-type", "icmp type"),
    "state": ("--ctstate|--state", "ct state"),
    "size": ("--length", "ip length|meta length"),
    "mark": ("--mark", "meta mark(?! set)"),
}
# And as a new rule says them.
_SPELLINGS = {
    "src": ("-s {}", "ip saddr {}"),
    "dst": ("-d {}", "ip daddr {}"),
    "protocol": ("-p {}", "meta l4proto {}"),
    "sport": ("--sport {}", "th sport {}"),
    "dport": ("--dport {}", "th dport {}"),
    "icmp": ("--icmp-type {}", "icmp type {}"),
    "state": ("-m conntrack --ctstate {}", "ct state {}"),
}
_NUMBERS = {"echo-request": "8", "echo-reply": "0"}
_PRIORITIES = {"raw": -300, "mangle": -150, "nat": -100, "dstnat": -100, "srcnat": 100}
_VERDICTS = {"accept": "accept", "drop": "drop", "reject": "drop", "return": "return"}
_PASSIVE = ("", "log", "nflog", "tcpmss")


class Packet(NamedTuple):
    src: str
    dst: str
    protocol: str
    size: int
    sport: int | None = None
    dport: int | None = None
    icmp: int | None = None
    state: str = "new"
    mark: int = 0
    iif: str = ""
    oif: str = ""


@cache
def _within(value: str | int | None, pattern: str) -> bool:
    if value is None:
        return False
    try:
        if isinstance(value, int):
            ends = re.split("[-:]", _NUMBERS.get(pattern, pattern).partition("/")[0])
            return int(ends[0], 0) <= value <= int(ends[-1], 0)
        if re.fullmatch(r"[\d./-]+", pattern):
            spans = [IPv4Network(end, strict=False) for end in pattern.split("-")]
            return spans[0][0] <= IPv4Address(value) <= spans[-1][-1]
    except ValueError:
        return False
    return fnmatchcase(value.lower(), pattern.lower().replace("+", "*"))


class Match(NamedTuple):
    field: str
    operator: str
    values: str

    def holds(self, packet: Packet) -> bool:
        value = getattr(packet, self.field)
        if self.operator[:1] in ("<", ">") and self.values.isdigit() and isinstance(value, int):
            bound = int(self.values)
            return "=" in self.operator if value == bound else (value < bound) == ("<" in self.operator)
        found = any(_within(value, pattern.strip('{} "')) for pattern in self.values.split(","))
        return found != ("!" in self.operator)


@dataclass(frozen=True)
class Rule:
    """A match that is not understood is left out, so the rule is suspected of too much, not too little."""

    matches: tuple[Match, ...]
    action: str  # accept, drop, return, jump, mark, pass, or rewrite for NAT and other tampering
    argument: str
    removal: str  # the command that deletes it

    def names(self, field: str) -> bool:
        return any(match.field == field for match in self.matches)

    def covers(self, src: str, dst: str) -> bool:
        """Whether it could match a packet between these addresses."""
        packet = Packet(src, dst, "", 0)
        return all(match.holds(packet) for match in self.matches if match.field in ("src", "dst"))


@dataclass(frozen=True)
class Chain:
    tool: str
    table: str  # with its family, for nft
    name: str
    hook: str = ""
    priority: int = 0
    policy: str = "accept"
    rules: tuple[Rule, ...] = ()

    def with_policy(self, policy: str) -> tuple[str, "Chain"]:
        command = f"nft 'chain {self.table} {self.name} {{ policy {policy}; }}'"
        if self.tool == "iptables":
            command = f"iptables -t {self.table} -P {self.name} {policy.upper()}"
        return command, replace(self, policy=policy)

    def without(self, rule: Rule) -> tuple[str, "Chain"]:
        return rule.removal, replace(self, rules=tuple(kept for kept in self.rules if kept is not rule))

    def with_rule(self, verdict: str, before: Rule | None, **fields: str) -> tuple[str, "Chain"]:
        """`fields` are those of a packet, with what each must be. `before` is None for the chain's end."""
        at = next((n for n, rule in enumerate(self.rules) if rule is before), len(self.rules))
        side = self.tool != "iptables"
        text = " ".join(_SPELLINGS[field][side].format(value) for field, value in fields.items())
        if self.tool == "iptables":
            command = f"iptables -t {self.table} -I {self.name} {at + 1} {text} -j {verdict.upper()}"
        elif at == len(self.rules):
            command = f"nft add rule {self.table} {self.name} {text} {verdict}"
        else:
            command = f"nft insert rule {self.table} {self.name} index {at} {text} {verdict}"
        new = Rule(tuple(Match(field, "", value) for field, value in fields.items()), verdict, "", "")
        return command, replace(self, rules=(*self.rules[:at], new, *self.rules[at:]))

    def with_exception(self, packet: Packet, verdict: str) -> tuple[str, "Chain"]:
        """Puts first a rule for just this service. A reply is known by its source port."""
        field = "icmp" if packet.protocol == "icmp" else "dport" if packet.state == "new" else "sport"
        fields = {name: str(getattr(packet, name)) for name in ("src", "dst", "protocol", field)}
        return self.with_rule(verdict, next(iter(self.rules), None), **fields)


def _iptables_rule(table: str, text: str, chains: Sequence[str]) -> Rule:
    bare = re.sub(r'--comment (".*?"|\S+)', "", text)
    matches = tuple(
        Match(field, found[1] or "", found[2])
        for field, (flag, _) in _FIELDS.items()
        if (found := re.search(rf" (! )?(?:{flag}) (\S+)", bare))
    )
    jump = re.search(r" -[jg] (\S+)(?: --set-x?mark (\w+))?", bare)
    target, mark = jump.groups("") if jump else ("", "")
    action = _VERDICTS.get(target.lower(), "pass" if target.lower() in _PASSIVE else "rewrite")
    action = "jump" if target in chains else "mark" if mark else action
    return Rule(matches, action, mark or target, f"iptables -t {table} -D {text}")


def parse_iptables(dump: str) -> Iterator[Chain]:
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT", dump, re.M | re.S):
        policies = dict(re.findall(r"^:(\S+) (\S+)", body, re.M))
        for name, policy in policies.items():
            texts = re.findall(rf"^-A ({re.escape(name)}(?: .*)?)$", body, re.M)
            rules = tuple(_iptables_rule(table, text, list(policies)) for text in texts)
            hook = "" if policy == "-" else name.lower()
            yield Chain("iptables", table, name, hook, _PRIORITIES.get(table, 0), policy.lower(), rules)


def _nft_rule(text: str, removal: str) -> Rule:
    text = re.sub(r'(comment|prefix) ".*?"', "", text)
    matches = [
        Match(field, found[1] or "", found[2])
        for field, (_, words) in _FIELDS.items()
        if (found := re.search(rf"(?<!with )\b(?:{words}) (?:([!<>]=?) )?(\{{.*?\}}|\S+)", text))
    ]
    matches += [Match("protocol", "", name) for name in re.findall(r"\b(tcp|udp) (?:[sd]port|flags)", text)]
    action, argument = "pass", ""
    if found := re.search(r"\b(jump|goto|mark set) (\S+)", text):
        action, argument = "mark" if found[1] == "mark set" else "jump", found[2]
    elif re.search(r"\b([sd]nat|masquerade|redirect|notrack|set|fwd|queue)\b", text):
        action = "rewrite"
    elif found := re.search(r"\b(accept|drop|reject|return)\b", text):
        action = _VERDICTS[found[1]]
    return Rule(tuple(matches), action, argument, removal)


def parse_nft(dump: str) -> Iterator[Chain]:
    for table, body in re.findall(r"^table (\w+ \S+) \{(.*?)^\}", dump, re.M | re.S):
        for name, text in re.findall(r"^\tchain (\S+) \{[^\n]*(.*?)^\t\}", body, re.M | re.S):
            rules = tuple(
                _nft_rule(line, f"nft delete rule {table} {name} handle {handle}")
                for line, handle in re.findall(r"^\t\t(.*) # handle (\d+)$", text, re.M)
            )
            base = re.search(r'hook (\w+)(?: device "?([^\s"]+))?.* priority (\S+).*; policy (\w+)', text)
            if not base or table.startswith("ip6"):
                yield Chain("nft", table, name, rules=rules)
                continue
            hook, device, rank, policy = base.groups()
            priority = int(rank) if rank.lstrip("-").isdigit() else _PRIORITIES.get(rank, 0)
            yield Chain("nft", table, name, f"{hook} {device}" if device else hook, priority, policy, rules)


class Ruling(NamedTuple):
    action: str
    packet: Packet
    chain: Chain
    rule: Rule | None  # None if the chain's policy decided


def evaluate(chain: Chain, chains: Sequence[Chain], packet: Packet) -> Ruling:
    for rule in chain.rules:
        if not all(match.holds(packet) for match in rule.matches):
            continue
        if rule.action == "return":
            break
        if rule.action == "mark" and re.fullmatch(r"0x[\da-f]+", rule.argument):
            packet = packet._replace(mark=int(rule.argument, 16))
        elif rule.action == "jump":
            for target in (c for c in chains if (c.table, c.name) == (chain.table, rule.argument)):
                ruling = evaluate(target, chains, packet)
                if ruling.rule:
                    return ruling
                packet = ruling.packet
        elif rule.action in ("accept", "drop", "rewrite"):
            return Ruling(rule.action, packet, chain, rule)
    return Ruling(chain.policy, packet, chain, None)
