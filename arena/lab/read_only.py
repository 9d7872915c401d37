"""What can be proved of a command from its text alone, so that a look need not be followed by a probe.

A command is plain if it is a list of known programs with known words, with no expansion and no redirection.
Plain commands write no file, so while all have been plain, each program's name means the system's own. They
also set nothing that counts or expires, so the network stays as it is until the next one.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum


class Effect(IntEnum):
    NONE = 0  # it changes nothing, and sends nothing
    AT_ONCE = 1  # whatever it does is done when it ends
    UNKNOWN = 2


_LONGEST = 8000
_TOKEN = re.compile(
    r"""[ \t]*(?:
        (?P<gap>&&|\|\||[;|\n])
        | (?:2>&1|2?>/dev/null | (?P<word>[\w%+=:,./-]+ | '[^']*' | "[^"$`\\!]*"))(?=[ \t\n;|]|&&|\Z)
    )""",
    re.VERBOSE | re.ASCII,
)
_RULESET = re.compile(r"(?:nft -f -|iptables-restore) <<'END'\n(.*)\nEND\n?", re.DOTALL)
_TABLE = re.compile(r"\b((?:table|chain|rule) (?:inet|netdev|bridge)) [a-z_]+\b")  # any name may stand there
_VALUE = re.compile(r"\d[\d./]*|\d+:\d+|[0-9a-f]{2}(?::[0-9a-f]{2}){5}", re.ASCII)

# Each program with the arguments, joined by spaces, with which it only reads. `ip link s` would mean "set".
_REST = r"(?: [\w./:-]+)*"
_IP_FLAGS = r"(?: -(?:4|6|br|brief|c|d|details|j|json|o|oneline|p|s|stats))*"
_IP_OBJECTS = r"a|addr|address|l|link|n|neigh|neighbou?r|r|ro|route|rule"
_LOOKS = {
    **dict.fromkeys(("cat", "cut", "echo", "grep", "head", "ls", "tail", "true", "wc"), r"(?s).*"),
    "ip": rf"{_IP_FLAGS} (?:(?:{_IP_OBJECTS})(?: (?:show|list){_REST})?|route get{_REST})",
    "iptables": r"(?: -t (?:filter|nat|mangle|raw)| -[nv]*[LS][nv]*(?: [A-Z]+)?| -[nv]+| --line-numbers)+",
    "iptables-save": "",
    "nft": rf"(?: -[ajns])* list{_REST}",
    "sysctl": r"(?: -[aen])*(?: net\.[\w.-]+)*",
    "bridge": rf"(?: -[djs])* (?:link|fdb|vlan)(?: show{_REST})?",
    "tc": rf"(?: -[djs])* (?:qdisc|class|filter)(?: show{_REST})?",
}
# Those that ask a daemon and tell it nothing. A word that begins with a dash could start another command.
_WORDS = r"(?: [\w./:][\w./:,=-]*)*"
_SHOW = r"sh(?:ow?)?(?: +(?!-)[!-~]+)*"  # FRR's, which may have a pattern, or `| include`
_FORMAT = r"(?: (?:--(?:all|failed|full|no-legend|no-pager|plain|quiet|(?:state|type)=[\w,-]+)|-[alq]))*"
_LOOKING_VERBS = "status|show|is-active|is-enabled|is-failed|list-units|list-unit-files"
_QUESTIONS = {
    "vtysh": rf"(?: -d \w+)?(?: -c {_SHOW})+",
    "ovs-vsctl": rf" (?:show|get|find|list|(?:list|get)-[a-z-]+){_WORDS}",
    "ovs-ofctl": rf"(?: -O ?[\w,]+| --(?:no-)?(?:names|stats))* (?:show|dump-[a-z-]+){_WORDS}",
    "ovs-appctl": rf" (?:[a-z-]+/(?:show|dump-flows)|ofproto/trace){_WORDS}",
    "systemctl": rf"{_FORMAT}(?: (?:{_LOOKING_VERBS}){_FORMAT}{_WORDS}{_FORMAT})?",
}
_SENDERS = ("fping", "mtr", "ping", "tracepath", "traceroute")
# They only send too, but a file in /etc can make them load code, as OpenSSL's does.
_SENDERS_WITH_SETTINGS = ("dig", "host", "nslookup")
# With none of the flags that name a file.
_IPERF = {"iperf3": r"(?: (?:-[46JRu]+|-[46JRu]*[MOPbcfiklnptw] ?[\w.:/][\w.:/-]*|--bidir))+"}
_LISTERS = ("pgrep", "pidof", "ps", "pstree", "top")  # `system/processes` asks the service manager for them
_FILTER = """
    -A -C -D -F -I -L -P -R -S -d -i -j -m -o -p -s --ctstate --dport --length --reject-with --sport ACCEPT
    DROP REJECT INPUT FORWARD OUTPUT RELATED,ESTABLISHED ESTABLISHED,RELATED conntrack icmp length tcp udp
    lo -t mangle nat raw PREROUTING POSTROUTING MARK --set-mark DNAT SNAT --to CT --notrack *filter :INPUT
    :FORWARD :OUTPUT COMMIT
"""
_NFT = """
    add delete flush insert ruleset table chain rule handle inet filter input forward output type hook
    priority policy ip saddr daddr protocol length >= iifname oifname lo icmp tcp udp dport sport ct state
    established,related counter accept drop reject { } netdev ingress device bridge ether
"""
_IP = """
    add del delete replace flush set addr address link neigh route rule dev via metric table main default
    blackhole unreachable prohibit pref from to all lookup up down mtu arp on off master nomaster lladdr nud
    permanent lo proto protocol kernel scope src local fwmark type bridge mcast_snooping
"""
_WRITES = {
    "ip": frozenset(_IP.split()),
    "nft": frozenset(_NFT.split()),
    "bridge": frozenset(
        ("link", "set", "dev", "isolated", "on", "off", "fdb", "replace", "del", "master", "static")
    ),
    **dict.fromkeys(("iptables", "iptables-restore"), frozenset(_FILTER.split())),
}
_SETTING = re.compile(
    r"-[qw]+|net\.ipv4\.(?:ip_forward|ip_default_ttl|icmp_echo_ignore_all|conf\.[\w-]+\.(?:forwarding|rp_filter))=\d+"
)


def _simple_commands(command: str) -> list[list[str]] | None:
    found: list[list[str]] = [[]]
    at, command = 0, command.strip(" \t\n")
    while at < len(command):
        if not (token := _TOKEN.match(command, at)):
            return None
        if token["gap"]:
            found.append([])
        elif word := token["word"]:
            found[-1].append(word[1:-1] if word[0] in "'\"" else word)
        at = token.end()
    return [words for words in found if words]


def _is_device(word: str, interfaces: Collection[str]) -> bool:
    """An interface could be named like a keyword, but none that sets a timer ends in a digit."""
    return word[-1:].isdigit() and (word in interfaces or word.rstrip("0123456789") == "br")


def _writes_plainly(program: str, words: Sequence[str], interfaces: Collection[str]) -> bool:
    if program == "nft":  # it joins its arguments, and splits them again
        words = _TABLE.sub(r"\1", " ".join(words)).replace(";", " ").replace('"', " ").split()
    known = _WRITES[program]
    return all(w in known or _VALUE.fullmatch(w) or _is_device(w, interfaces) for w in words)


def _fits(patterns: Mapping[str, str], program: str, words: Sequence[str]) -> bool:
    if program == "systemctl" and any(" " in word for word in words):  # it could pass for two
        return False
    arguments = "".join(f" {word}" for word in words)
    return program in patterns and bool(re.fullmatch(patterns[program], arguments, re.ASCII))


def _looks(words: Sequence[str]) -> bool:
    return _fits(_LOOKS, words[0], words[1:]) or _fits(_QUESTIONS, words[0], words[1:])


def is_look(words: Sequence[str]) -> bool:
    """Whether a running program with these arguments tells the node's daemons nothing."""
    return words[0] in _LISTERS or _looks(words)


def writes_nothing(command: str, tools: Collection[str], given: bytes = b"") -> bool:
    """Whether it only looks, sends test traffic or calls `tools`, if its programs are the system's own.

    `given` is its input, from which no plain command takes orders.
    """
    if command.strip() == "vtysh" and given:
        lines = (line.strip(" ") for line in given.decode(errors="replace").split("\n"))
        return all(re.fullmatch(_SHOW, line) for line in lines if line)
    commands = _simple_commands(command) if len(command) <= _LONGEST else None
    return commands is not None and all(
        w[0] in (*tools, *_SENDERS) or _looks(w) or _fits(_IPERF, w[0], w[1:]) for w in commands
    )


def _effect(program: str, words: Sequence[str], interfaces: Collection[str]) -> Effect:
    if _fits(_LOOKS, program, words):
        return Effect.NONE
    if program == "sysctl":
        is_plain = all(map(_SETTING.fullmatch, words))
    else:
        is_plain = program in ("bridge", "ip", "iptables", "nft") and _writes_plainly(
            program, words, interfaces
        )
    sends = program in _SENDERS or program in _SENDERS_WITH_SETTINGS
    return Effect.AT_ONCE if is_plain or sends else Effect.UNKNOWN


def may_make_a_twin(command: str) -> bool:
    """Of a plain write, whether two machines could answer to one address afterwards, IP or MAC."""
    return bool(re.search(r"\b(addr|address|local|master)\b", command))


def effect(command: str, interfaces: Collection[str], tools: Collection[str] = ()) -> Effect:
    """`tools` are answered outside the lab, and so leave it as it is."""
    if len(command) > _LONGEST:
        return Effect.UNKNOWN
    if ruleset := _RULESET.fullmatch(command):
        is_plain = _writes_plainly(command.partition(" ")[0], ruleset[1].split(), interfaces)
        return Effect.AT_ONCE if is_plain else Effect.UNKNOWN
    if (commands := _simple_commands(command)) is None:
        return Effect.UNKNOWN
    effects = (_effect(program, words, interfaces) for program, *words in commands if program not in tools)
    return max(effects, default=Effect.NONE)
