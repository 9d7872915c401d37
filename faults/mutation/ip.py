"""What `ip`, `bridge` and `sysctl` have set on a machine. Nothing of it is saved."""

import re
from collections.abc import Iterator, Sequence

from arena.faults.mutation import words
from arena.faults.mutation.lines import Edit, Language, Line
from arena.topologies.model.network import MTU, Node

_ADDS = re.compile(r"(ip (?:-[46] )?(route|rule|addr|address|neigh)|bridge fdb) (add|append|replace) ")
_SETS = re.compile(r"ip link set (?:dev )?(\S+) (.*)")
_MAKES = re.compile(r"ip link add (?:link \S+ )?(?:name |dev )?(\S+)")
_SYSCTL = re.compile(r"sysctl (?:-\w+ )*(net\.\S+)=(\d+)$")
# Of a user's scripts. Its addresses and its plain routes are known from the node itself.
_STANDS_ALONE = re.compile(
    r"ip (link|rule|neigh|-6 route) |ip route .*(table|blackhole|::)|bridge fdb |sysctl "
)
_DEFAULTS = (
    (r"\bmtu \d+", f"mtu {MTU}"),
    (r"\bmaster \S+", "nomaster"),
    (r"\bup\b", "down"),
    (r"\bdown\b", "up"),
)


def _undoing(text: str) -> str | None:
    """None if that is not known."""
    if found := _ADDS.match(text):
        return f"{found[1]} del {text[found.end() :]}"
    if found := _SYSCTL.match(text):
        return f"sysctl -qw {found[1]}=0"
    if found := _MAKES.match(text):
        return f"ip link del {found[1]}"
    if found := _SETS.match(text):
        defaults = [default for setting, default in _DEFAULTS if re.search(setting, found[2])]
        return f"ip link set {found[1]} {' '.join(defaults)}" if defaults else None
    return None


def _device(text: str) -> str | None:
    found = _SETS.match(text) or _MAKES.match(text)
    return found[1] if found else None


class Ip(Language):
    name = "ip"

    def read(self, node: Node) -> Iterator[Line]:
        texts = [" ".join(line.split()) for line in node.setup.splitlines()]
        typed = (" ".join(line.split()) for script in node.scripts for line in script.text.splitlines())
        texts += filter(_STANDS_ALONE.match, typed)
        sized = {_device(text) for text in texts if " mtu " in text}
        texts += [f"ip link set {port.name} mtu {port.mtu}" for port in node.ports if port.name not in sized]
        texts += [f"ip route add {route}" for route in node.routes]
        texts += [f"ip rule add {rule}" for rule in node.rules]
        texts += [f"ip address add {alias}" for alias in node.aliases]
        texts += [f"sysctl -qw {key}={value}" for key, value in node.sysctls.items()]
        return (Line(node.name, self, "", (), text) for text in texts if re.fullmatch(r"[\w .:/=-]+", text))

    def subject(self, line: Line) -> str:
        if device := _device(line.text):
            return f"interface {device}"
        return "kernel settings" if line.text.startswith("sysctl") else " ".join(line.text.split()[:2])

    def shape(self, line: Line) -> str:
        if found := _SYSCTL.match(line.text):
            return f"sysctl {found[1].rpartition('.')[2]}"
        if made := re.search(r"^ip link add .*\btype (\w+)", line.text):
            return f"ip link add {made[1]}"
        return " ".join(
            words.shape(line.text).replace(" dev", "").split()[: 3 if _ADDS.match(line.text) else 4]
        )

    def can_go(self, line: Line) -> bool:
        is_usual = line.text.endswith((f"mtu {MTU}", "=0"))
        return bool(_undoing(line.text)) and not is_usual and not _MAKES.match(line.text)

    def can_change(self, line: Line) -> bool:
        return bool(_undoing(line.text))

    def listing(self, line: Line) -> str:
        if device := _device(line.text):
            return f"ip -d link show {device}"
        if found := _SYSCTL.match(line.text):
            return f"sysctl {found[1]}"
        return "ip route show table all proto boot" if " route " in line.text else self.subject(line)

    def applying(self, edits: Sequence[Edit], lines: Sequence[Line]) -> str:
        commands: list[str | None] = []
        for was, now in edits:
            is_overwritten = was and now and (_SYSCTL.match(now.text) or _SETS.match(now.text))
            commands += [_undoing(was.text)] if was and not is_overwritten else []
            commands += [now.text] if now else []
            if now and (made := _MAKES.match(now.text)):  # all that was set on it has gone with the old one
                own = (each.text for each in lines if each.language is self and not _MAKES.match(each.text))
                commands += [text for text in own if re.search(rf"[ .]{re.escape(made[1])}([ .]|$)", text)]
        return " && ".join(filter(None, commands))

    def guard(self, edit: Edit) -> str | None:
        """The kernel refuses to delete what is not there, and to add what is."""
        if found := edit.was and _SYSCTL.match(edit.was.text):
            return f"[[ $(sysctl -n {found[1]}) == {found[2]} ]]"
        if size := edit.was and re.search(r" mtu \d+", edit.was.text):
            return f"{self.listing(edit.line)} | grep -qw '{size[0].strip()}'"
        return "" if _ADDS.match(edit.line.text) else None

    def resetting(self, edits: Sequence[Edit], node: Node) -> str:
        lines = list(self.read(node))
        undoing = [_undoing(now.text) for _, now in edits if now]
        doing = [self.applying([Edit(None, was)], lines) for was, _ in edits if was]
        return "; ".join(filter(None, [*undoing, *doing]))
