"""One router's configuration, in the manner of the team that set it up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network

from arena.topologies.model.firewall import Backend
from arena.topologies.model.frr_conf import PROFILE, UNICAST, Config
from arena.topologies.model.network import End
from arena.topologies.production.builder import Machine
from arena.topologies.production.habits import Style
from arena.topologies.production.wan.ruleset import Ruleset

# A policy is complete before a session uses it, and OSPF starts once its interfaces have their keys.
_ORDER = ("route-map", "router isis", "interface", "router ospf", "router bgp")


@dataclass(frozen=True)
class Team:
    style: Style
    backend: Backend
    uses_groups: bool  # of BGP peers
    shares_policy: bool  # one route-map for all sites, and a prefix-list for each, or else the reverse
    description: str  # of an interface, with a place for the far end and one for the circuit's number


class Router:
    def __init__(self, machine: Machine, team: Team) -> None:
        self.machine, self.team, self.name = machine, team, machine.name
        self.style, self.frr, self.setup = team.style, machine.frr, machine.setup
        self.lists: dict[str, list[str]] = {}  # of prefixes, by purpose. They may grow until `finish`.
        self.ruleset = Ruleset(team.backend)
        self.peers: list[str] = []
        self._named: dict[tuple[str, str], str] = {}

    def address(self, end: End) -> str:
        return next(port.ip for port in self.machine.interfaces if port.name == end.interface)

    def interface(self, name: str) -> list[str]:
        return self.frr[f"interface {name}",]

    def sysctl(self, key: str, value: int) -> None:
        self.setup.append(f"sysctl -w net.ipv4.{key}={value}")

    def aggregate(self, block: IPv4Network | str) -> None:
        """Left to itself, FRR picks the origin by the order in which the routes came, and it outranks MED."""
        self.unicast.append(f"aggregate-address {block} origin igp")

    def prefix_list(self, purpose: str, entries: Iterable[str] = ()) -> str:
        """Returns its name. An entry that says neither "permit" nor "deny" permits."""
        spelled = (each if each[0].isalpha() else f"permit {each}" for each in entries)
        self.lists.setdefault(purpose, []).extend(spelled)
        return self.style.name(self.style.prefixes[0], purpose)

    def match_prefixes(self, purpose: str, entries: Iterable[str] = ()) -> str:
        return f"match ip address prefix-list {self.prefix_list(purpose, entries)}"

    def match_community(self, purpose: str, *communities: str) -> str:
        if ("community", purpose) not in self._named:
            self._named["community", purpose] = self.style.community_list(self.frr, purpose, communities)
        return f"match community {self._named['community', purpose]}"

    def path_list(self, purpose: str, pattern: str) -> str:
        name = self.style.name("as", purpose)
        if (line := f"bgp as-path access-list {name} seq 5 permit {pattern}") not in self.frr[()]:
            self.frr[()].append(line)
        return name

    def route_map(self, purpose: str, *clauses: Sequence[str]) -> str:
        return self.style.route_map(self.frr, purpose, clauses)

    @property
    def bgp(self) -> list[str]:
        section = (f"router bgp {self.machine.asn}",)
        if section not in self.frr:
            self.frr[()].append("no ip nht resolve-via-default")  # whose default differs among FRR's versions
            # With these, no choice of a path depends on the order of arrival or on a hash.
            self.frr[section] = [
                f"bgp router-id {self.machine.loopback}",
                "bgp deterministic-med",
                "bgp bestpath compare-routerid",
                "timers bgp 30 90",
            ]
            self.frr[*section, UNICAST] = ["maximum-paths 1", "maximum-paths ibgp 1"]
        return self.frr[section]

    @property
    def unicast(self) -> list[str]:
        assert self.bgp
        return self.frr[f"router bgp {self.machine.asn}", UNICAST]

    def neighbour(
        self, address: str, about: str, session: Sequence[str], policy: Sequence[str], group: str = ""
    ) -> None:
        """`session` and `policy` are what follows the address, outside and inside the address family."""
        self.peers.append(address)
        holder = self.style.name(group) if group and self.team.uses_groups else address
        if holder != address and f"neighbor {holder} peer-group" in self.bgp:
            session = policy = ()
        else:
            session = [*["peer-group"] * (holder != address), *session, "timers connect 30"]
        self.bgp.extend(f"neighbor {holder} {words}" for words in session)
        if holder != address:
            self.bgp.append(f"neighbor {address} peer-group {holder}")
        self.bgp.append(f"neighbor {address} description {about}")
        self.unicast.extend(f"neighbor {holder} {words}" for words in policy)

    def finish(self) -> None:
        if self.ruleset.chains:
            self.machine.rulesets[self.ruleset.backend] = self.ruleset.render()
        if not self.frr:
            return
        for purpose, entries in self.lists.items():
            self.style.prefix_list(self.frr, purpose, entries)
        ordered = Config()
        ordered[()] = [f"frr defaults {PROFILE}", *self.frr.pop((), [])]
        for start in _ORDER:
            ordered.update({key: body for key, body in self.frr.items() if key[0].startswith(start)})
        self.machine.frr = ordered
