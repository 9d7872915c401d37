"""What Tab offers at the prompt. It knows only what the brief says, so it is no hint."""

import re
from collections.abc import Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from arena.lab.features import is_installed
from arena.topologies.model.network import BRIDGE, Network

_TOOLS = {
    "ip": "address link neighbour route rule",
    "ip address": "add del show",
    "ip link": "set show",
    "ip neighbour": "add del show",
    "ip route": "add del get replace show",
    "ip rule": "add del show",
    "bridge": "fdb link vlan",
    "nft": "delete list",
    "nft list": "ruleset",
    "sysctl": "net.ipv4.ip_forward net.ipv4.icmp_echo_ignore_all net.ipv4.conf.all.rp_filter",
    "tc": "class filter qdisc",
    "tc qdisc": "del show",
}
_PLAIN = "arping cat curl grep iptables iptables-save nc ping ss tcpdump tracepath traceroute"


class Completions(Completer):
    def __init__(self, network: Network, machine: str, words: Mapping[str, str]) -> None:
        self._network, self._machine, self._words = network, machine, words

    def _first_words(self, starts_line: bool, typed: str) -> dict[str, str]:
        tools = {name.split()[0]: "" for name in (*_TOOLS, *_PLAIN.split())}
        found = {name: "" for name in sorted(tools) if is_installed(name)}
        if starts_line:
            sign = "@" * typed.startswith("@")
            found |= {sign + node.name: node.kind for node in self._network.nodes} | dict(self._words)
        return found

    def _arguments(self, machine: str, words: list[str]) -> dict[str, str]:
        if words == ["finish"]:
            return {"fixed": "", "unresolved": ""}
        if following := _TOOLS.get(" ".join(words)):
            return dict.fromkeys(following.split(), "")
        here = self._network[machine]
        found = {port.name: port.address or "" for port in here.interfaces}
        if here.kind == "switch":
            found[BRIDGE] = "bridge"
        if words[-1] != "dev":
            found |= {node.name: node.ip for node in self._network.nodes if node.interfaces[0].address}
            ports = ((node, port) for node in self._network.nodes for port in node.interfaces)
            found |= {port.ip: f"{node.name} {port.name}" for node, port in ports if port.address}
        return found

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line, machine = document.text_before_cursor.lstrip(), self._machine
        addressed = re.match(r"@?(\S+)\s+", line)
        if addressed and addressed[1] in self._network.by_name:
            machine, rest = addressed[1], line[addressed.end() :]
        else:
            rest = line
        *words, typed = re.split(r"\s+", re.split(r"[;&|(\n]", rest)[-1].lstrip())
        offers = self._arguments(machine, words) if words else self._first_words(typed == line, typed)
        for text, about in offers.items():
            if text.startswith(typed):
                yield Completion(text, -len(typed), display_meta=about)
