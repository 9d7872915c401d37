"""FRR's configuration: frr.conf or a file for each daemon, indented or not."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from arena.faults.mutation import words
from arena.faults.mutation.lines import Edit, Language, Line, Section, in_order, whole
from arena.topologies.model.frr_conf import INNER, OF_THE_SHELL, OUTER, UNSAVED, conf_files, sections, vtysh
from arena.topologies.model.network import Node

_IDLE = re.compile(rf"(no )?({OF_THE_SHELL})( |$)|.*\b(description|remark) ")
_LIST = re.compile(r"(?:ip|ipv6|bgp) \S+-list (?:standard |expanded )?\S+|(?:bgp as-path )?access-list \S+")
# Taking such a line back takes all the others about the same thing with it.
_DEFINES = re.compile(r"(neighbor \S+) (?:remote-as|interface|peer-group)\b|(vrrp \d+)(?: version \d)?$")
# FRR takes these back only if their values are left out.
_WITHOUT_VALUE = re.compile(
    r"^(maximum-paths(?: ibgp)?|vrrp \d+ (?:priority|adv\S+)|set as-path prepend) [\d ]+$"
)


def _negated(text: str) -> str:
    text = _WITHOUT_VALUE.sub(r"\1", text)
    return text.removeprefix("no ") if text.startswith("no ") else f"no {text}"


class Frr(Language):
    name = "FRR"

    def read(self, node: Node) -> Iterator[Line]:
        for path, text in conf_files(node.files).items():
            found = list(sections(text))
            bodies = defaultdict(list)
            for section, line in found:
                bodies[section].append(line)
            plain = ((s, line) for s, line in found if (*s, line) not in bodies)
            for each in in_order(self, node, path, plain):
                if not _IDLE.match(each.text) and not re.match(f"{OUTER}|{INNER}", each.text):
                    yield each
            for section, line in found:
                if not section and line.startswith("route-map "):
                    yield Line(node.name, self, path, (), line, body=tuple(bodies.get((line,), ())))

    def subject(self, line: Line) -> str:
        opener = line.section[0] if line.section else line.text
        if opener.startswith("route-map "):
            return " ".join(opener.split()[:2])
        if found := re.match(r"(?:no )?(neighbor \S+)", line.text) or (
            not line.section and _LIST.match(opener)
        ):
            return found[found.lastindex or 0]
        return opener if line.section else " ".join(opener.removeprefix("no ").split()[:2])

    def shape(self, line: Line) -> str:
        is_evpn = any("evpn" in opener for opener in line.section)
        return "evpn " * is_evpn + words.shape(line.text)

    def dependents(self, line: Line, lines: Sequence[Line]) -> list[Line]:
        if not (found := _DEFINES.match(line.text)):
            return []
        own = (each for each in lines if each.section[:1] == line.section[:1] and each.text != line.text)
        return [
            each for each in own if f"{each.text.removeprefix('no ')} ".startswith(f"{found[1] or found[2]} ")
        ]

    def can_go(self, line: Line) -> bool:
        """A group's members would go with it, and two routers at the default priority would race."""
        return not re.fullmatch(r"neighbor \S+ peer-group|vrrp \d+ priority \d+", line.text)

    def end_of(self, opener: str) -> str:
        if opener.startswith("vni "):
            return r"^\s*(exit|vni )"
        inner = r"|^\s*(exit-address-family|address-family )" * opener.startswith("address-family ")
        return rf"^{OUTER}|^exit$" + inner

    def listing(self, line: Line) -> str:
        subject = self.subject(line)
        if line.section[:1] == (subject,) or subject.startswith("route-map "):
            picking = ["sed", "-En", f"/^{subject}( |$)/,/^exit$/p"]
        else:
            picking = ["grep", "-wF", subject]
        return f"vtysh -c 'show running-config' | {shlex.join(picking)}"

    def script(self, edit: Edit) -> str:
        was, now = edit
        if was and not now and was.body is not None:
            opener = whole(was.text)
            return rf"{opener},/^!|^{OUTER}/{{{opener}d;/^{OUTER}/!d}}"
        return super().script(edit)

    def _typed(
        self, edit: Edit, gone: Sequence[Line], lines: Sequence[Line]
    ) -> Iterator[tuple[Section, str]]:
        was, now = edit
        is_overwritten = was and now and was.text.rpartition(" ")[0].endswith("remote-as")
        if was and not is_overwritten:
            defined = _DEFINES.match(was.text)
            yield was.section, f"no {defined[1] or defined[2]}" if defined else _negated(was.text)
        if now:
            yield now.section, now.text
            yield from (((now.text,), text) for text in now.body or ())
            lost = self.dependents(was, lines) if was and not is_overwritten else ()
            yield from ((each.section, each.text) for each in lost if each not in gone)

    def applying(self, edits: Sequence[Edit], lines: Sequence[Line]) -> str:
        gone = [edit.was for edit in edits if edit.was]
        along = {each for line in gone for each in self.dependents(line, lines)}
        # What defines a thing is typed before the rest, which goes by itself when that is taken back.
        in_turn = sorted(edits, key=lambda edit: not _DEFINES.match(edit.line.text))
        needed = (e for e in in_turn if e.now or e.was not in along or _DEFINES.match(e.line.text))
        typed: list[str] = []
        at: Section = ()
        for section, text in dict.fromkeys(
            each for edit in needed for each in self._typed(edit, gone, lines)
        ):
            if section != at:
                typed += ["exit"] * len(at) + list(section)
            typed.append(text)
            at = (text,) if not section and text.startswith("route-map ") else section
        has_bgp = any(each.section[:1] and each.section[0].startswith("router bgp") for each in lines)
        # Not every change of policy makes FRR look at its routes again.
        is_policy = any(not edit.line.section or edit.line.subject.startswith("route-map ") for edit in edits)
        return vtysh(*typed, *["end", "clear bgp * soft"] * (has_bgp and is_policy))

    def guard(self, edit: Edit) -> str:
        finding = f"{self.listing(edit.line)} | sed 's/^ *//' | grep -qxF {shlex.quote(edit.line.text)}"
        return finding if edit.was else f"! {finding}"

    def resetting(self, edits: Sequence[Edit], node: Node) -> str:
        unsaved = shlex.quote(node.files.get(UNSAVED, ""))
        return f"printf %s {unsaved} >{UNSAVED} && systemctl restart frr"

    def injecting(self, edits: Sequence[Edit], lines: Sequence[Line]) -> str:
        return (
            f"{self.saving(edits)} && if systemctl -q is-active frr; then {self.applying(edits, lines)}; fi"
        )
