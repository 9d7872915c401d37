"""A router's frr.conf as data: the lines of each section, by the commands that enter that section."""

import shlex
from collections import defaultdict
from typing import Self

from arena.topologies.model.network import Node

PATH = "/etc/frr/frr.conf"
DAEMONS = "/etc/frr/daemons"
UNICAST = "address-family ipv4 unicast"
PROFILE = "traditional"  # of defaults, as the packages set it
Section = tuple[str, ...]

_OPENERS = ("interface ", "router ", "route-map ", "address-family ")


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

    def render(self) -> str:
        lines = [*self.get((), []), "!"]
        for section, body in self.items():
            if len(section) == 1:
                lines += [*section, *(f" {line}" for line in body)]
                if inner := self.get((*section, UNICAST)):
                    lines += [f" {UNICAST}", *(f"  {line}" for line in inner), " exit-address-family"]
                lines += ["exit", "!"]
        return "\n".join(lines) + "\n"

    def find(self, section: Section, start: str) -> str | None:
        return next((line for line in self.get(section, []) if line.startswith(start)), None)


def files(config: Config) -> dict[str, str]:
    sections = {section[0].split()[1] for section in config if section and section[0].startswith("router ")}
    switches = "".join(f"{name}d={'yes' if name in sections else 'no'}\n" for name in ("bgp", "ospf"))
    return {PATH: config.render(), DAEMONS: f'{switches}frr_profile="{PROFILE}"\n'}


def config_of(router: Node) -> Config:
    return Config.parse(router.files.get(PATH, ""))


def vtysh(*lines: str) -> str:
    return "vtysh " + " ".join(f"-c {shlex.quote(line)}" for line in ("configure terminal", *lines))
