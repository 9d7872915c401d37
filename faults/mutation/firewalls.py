"""Rulesets as `nft -f` and `iptables-restore` take them. A file is edited, and then loaded."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from arena.faults.mutation.lines import Language, Line, Section, in_order
from arena.topologies.model.network import Node

_NFT_ACTION = re.compile(
    r"\b(accept|drop|reject|jump|goto|return|[sd]nat|masquerade|notrack|mark set|maxseg)\b"
)
# Each rule becomes 0 if its counter stands at that, or else 1, since a command's output is limited.
_COUNTED = r"/^\s*type /d; /^\s*(\}|(table|chain|set) .*\{)$/b; s/.* packets 0 .*/0/; t; s/\S.*/1/"


def _nft_sections(text: str) -> Iterator[tuple[Section, str]]:
    section: Section = ()
    for line in map(str.strip, text.splitlines()):
        if line.endswith("{"):
            section += (line,)
        elif line == "}":
            section = section[:-1]
        elif len(section) > 1 and line and not line.startswith("#"):
            yield section, line


def _unmatched(
    rules: Iterable[tuple[object, Line]], counted: Iterable[tuple[object, bool]]
) -> Iterator[Line]:
    """Both come with their chains. The kernel spells a rule its own way, so it is known by its place."""
    written, running = defaultdict(list), defaultdict(list)
    for chain, line in rules:
        written[chain].append(line)
    for chain, is_idle in counted:
        running[chain].append(is_idle)
    for chain, lines in written.items():
        if len(lines) == len(running[chain]):
            yield from (line for line, is_idle in zip(lines, running[chain], strict=True) if is_idle)


class Nftables(Language):
    name, is_ordered, indent = "nftables", True, "    "

    def read(self, node: Node) -> Iterator[Line]:
        for path, text in node.files.items():
            # A user's file may only add its rules, so that loading it again would remove none.
            replaces = not node.is_scripted or re.search(
                r"^[ \t]*(flush ruleset|delete table)", text, re.MULTILINE
            )
            if replaces and re.search(r"^[ \t]*table .*{\s*$", text, re.MULTILINE):
                lines = in_order(self, node, path, _nft_sections(text))
                yield from (
                    each for each in lines if not re.match(r"(type|flags) (?!.*policy)|auto-merge", each.text)
                )

    def subject(self, line: Line) -> str:
        return f"nftables {line.section[1].rstrip(' {')}"

    def shape(self, line: Line) -> str:
        if not line.section[1].startswith("chain "):
            return "set element"
        actions = _NFT_ACTION.findall(line.text.partition(" comment ")[0])
        return "chain policy" if line.text.startswith("type ") else f"rule {' '.join(actions[-1:])}".strip()

    def can_go(self, line: Line) -> bool:
        return self.shape(line).startswith("rule")

    def end_of(self, opener: str) -> str:
        return r"^\}" if opener.startswith("table ") else r"^\s*\}\s*$"

    def listing(self, line: Line) -> str:
        (_, *table), (sort, name) = (opener.rstrip(" {").split() for opener in line.section[:2])
        return shlex.join(["nft", "-s", "list", sort, *table, name])

    def unmatched(self, lines: Sequence[Line], run: Callable[[str], str]) -> Iterator[Line]:
        text = run(f"nft -t list ruleset | sed -E {shlex.quote(_COUNTED)}")
        counted = ((section, line == "0") for section, line in _nft_sections(text))
        return _unmatched(((line.section, line) for line in lines if self.can_go(line)), counted)

    def loading(self, path: str) -> str:
        return shlex.join(["nft", "-f", path])


def _iptables_sections(text: str) -> Iterator[tuple[Section, str]]:
    table = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("*"):
            table = line
        elif line.startswith("-A ") or re.match(r":\S+ (ACCEPT|DROP)", line):
            yield (table,), line


class Iptables(Language):
    name, is_ordered, indent = "iptables", True, ""

    def read(self, node: Node) -> Iterator[Line]:
        for path, text in node.files.items():
            if re.search(r"^\*(filter|nat|mangle|raw)\s*$", text, re.MULTILINE):
                last: dict[Section, str] = {}
                declared = dict(re.findall(r"(?ms)^(\*\w+).*?^(:[^\n]*)\n(?!:)", text))
                for line in in_order(self, node, path, _iptables_sections(text)):
                    # A table's first rule comes after the last of its chains.
                    yield line._replace(after=last.get(line.section) or declared.get(line.section[0]))
                    last |= {line.section: line.text} if line.text.startswith("-A") else {}

    def _chain(self, line: Line) -> str:
        return line.text.removeprefix("-A ").removeprefix(":").split()[0]

    def subject(self, line: Line) -> str:
        return f"iptables chain {self._chain(line)}"

    def shape(self, line: Line) -> str:
        if line.text.startswith(":"):
            return "chain policy"
        target = "".join(re.findall(r" -[jg] (\S+)", line.text)[:1]).lower()
        target = {"mark": "mark set", "tcpmss": "maxseg", "log": "", "nflog": ""}.get(target, target)
        return f"rule {target if not target or _NFT_ACTION.fullmatch(target) else 'jump'}".strip()

    def can_go(self, line: Line) -> bool:
        return line.text.startswith("-A")

    def end_of(self, opener: str) -> str:
        return "^COMMIT"

    def listing(self, line: Line) -> str:
        return shlex.join(["iptables", "-t", line.section[0][1:], "-S", self._chain(line)])

    def unmatched(self, lines: Sequence[Line], run: Callable[[str], str]) -> Iterator[Line]:
        counted, table = [], ""
        for words in map(str.split, run("iptables-save -c | cut -d ' ' -f 1-3").splitlines()):
            table = words[0] if words[0].startswith("*") else table
            counted += [((table, words[2]), words[0] == "[0:0]")] if words[1:2] == ["-A"] else []
        rules = (((line.section[0], self._chain(line)), line) for line in lines if self.can_go(line))
        return _unmatched(rules, counted)

    def loading(self, path: str) -> str:
        return shlex.join(["iptables-restore", path])
