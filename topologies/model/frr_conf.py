"""A router's frr.conf as data: the lines of each section, by the commands that enter that section."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Self

from arena.topologies.model.network import Node

PATH = "/etc/frr/frr.conf"
DAEMONS = "/etc/frr/daemons"
# Lines that were typed and never saved. FRR's first start takes them after its file, and removes this one.
UNSAVED = "/etc/frr/unsaved.conf"
TIE_BREAKS = "/etc/frr/tie-breaks.conf"  # which every start takes after its files
OSPF = ("router ospf",)  # a section
UNICAST = "address-family ipv4 unicast"
PROFILE = "traditional"  # of defaults, as the packages set it
Section = tuple[str, ...]

_OPENERS = ("interface ", "router ", "route-map ", "address-family ", "vni ")
_CLOSERS = {"address-family": "exit-address-family", "vni": "exit-vni"}
_SWITCHED = ("bgp", "ospf")  # the file names these even if they are off
OUTER = r"(interface|router|route-map|vrf|key chain|line|bfd|pbr-map)( |$)"
INNER = r"(address-family|vni) "
_LISTS = r"(ip|ipv6) prefix-list|bgp ([\w-]+-list|as-path)|access-list"
OF_THE_SHELL = r"hostname|frr|log|debug|service|password|enable|end"
_GLOBAL = re.compile(rf"(no )?({_LISTS}|(ip|ipv6) (route|protocol|nht|forwarding)|{OF_THE_SHELL})( |$)")


def conf_files(files: Mapping[str, str]) -> dict[str, str]:
    """Those of a node's that FRR reads: frr.conf, or else one for each daemon."""
    if PATH in files:
        return {PATH: files[PATH]}
    return {
        path: text
        for path, text in files.items()
        if re.fullmatch(r"/etc/frr/(zebra|\w+d)\.conf", path) and path != UNSAVED
    }


def sections(text: str) -> Iterator[tuple[Section, str]]:
    """Of a file as anyone may write it. An opener comes as a line of the section around it."""
    section: Section = ()
    for line in (" ".join(each.split()) for each in text.splitlines()):
        if not line or line[0] in "!#":
            continue
        if line.startswith("exit"):
            section = section[:-1]
            continue
        is_nested = section and re.match(r"route-map \S+ (in|out)\b|interface \S+ \S|vrf \S+ \S", line)
        if (opens := bool(re.match(OUTER, line)) and not is_nested) or _GLOBAL.match(line):
            section = ()
        elif opens := bool(re.match(INNER, line)):
            section = section[: 1 if line.startswith("address-family") else 2]
        yield section, line
        section += (line,) * bool(opens)


class Config(defaultdict[Section, list[str]]):
    def __init__(self) -> None:
        super().__init__(list)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Only what `render` wrote."""
        config = cls()
        section: Section = ()
        for line in map(str.strip, text.splitlines()):
            if line.startswith("exit"):
                section = section[:-1]
            elif line.startswith(_OPENERS):
                config.setdefault(section := (*section, line), [])
            elif line != "!":
                config[section].append(line)
        return config

    def _block(self, section: Section) -> list[str]:
        inner = [
            each for each, body in self.items() if each[:-1] == section and (body or each[-1] != UNICAST)
        ]
        body = [*self[section], *(line for each in inner for line in self._block(each))]
        return [section[-1], *(f" {line}" for line in body), _CLOSERS.get(section[-1].split()[0], "exit")]

    def render(self) -> str:
        blocks = [[*self._block(section), "!"] for section in list(self) if len(section) == 1]
        return "\n".join([*self.get((), []), "!", *(line for block in blocks for line in block)]) + "\n"

    def find(self, section: Section, start: str) -> str | None:
        return next((line for line in self.get(section, []) if line.startswith(start)), None)


def files(config: Config) -> dict[str, str]:
    sections = {section[0].split()[1] for section in config if section and section[0].startswith("router ")}
    sections |= {"vrrp" for body in config.values() for line in body if line.startswith("vrrp ")}
    names = (*_SWITCHED, *sorted(sections.difference(_SWITCHED)))
    switches = "".join(f"{name}d={'yes' if name in sections else 'no'}\n" for name in names)
    return {PATH: config.render(), DAEMONS: f'{switches}frr_profile="{PROFILE}"\n'}


def with_one_path(node: Node) -> Node:
    """Among equal paths, zebra then takes the first. The kernel's choice would differ from boot to boot."""
    if DAEMONS not in node.files:
        return node
    switches = f'{node.files[DAEMONS]}zebra_options="--ecmp 1"\n'
    return node.model_copy(update={"files": node.files | {DAEMONS: switches}})


def config_of(router: Node) -> Config:
    if not router.is_scripted:
        return Config.parse(router.files.get(PATH, ""))
    config = Config()
    for section, line in (each for text in conf_files(router.files).values() for each in sections(text)):
        config[section].append(line)
    return config


def vtysh(*lines: str) -> str:
    return "vtysh " + " ".join(f"-c {shlex.quote(line)}" for line in ("configure terminal", *lines))
