"""Writes one router's BGP configuration, in the manner of the team that set it up."""

from collections.abc import Iterable, Sequence

from arena.topologies.model.frr_conf import UNICAST
from arena.topologies.production.fabric.plan import ABUSERS, Plan, Port, Router, Tag
from arena.topologies.production.habits import leave_leftovers, padded

EVPN = "address-family l2vpn evpn"
_MARTIANS = ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "240.0.0.0/4")
_HARMLESS = (
    *("bgp log-neighbor-changes", "bgp default show-hostname", "bgp default show-nexthop-hostname"),
    *("no bgp client-to-client reflection", "write-quanta 32", "read-quanta 5", "bgp always-compare-med"),
)


class Speaker:
    """Lists and maps are written as they are asked for, and the sessions last, by `finish`. So no session can
    come up under half of its policy while FRR reads the file.
    """

    def __init__(self, plan: Plan, router: Router) -> None:
        self.plan, self.rng, self.habit = plan, plan.rng, router.habit
        self._machine, self._config, self._style = router.machine, router.machine.frr, router.habit.style
        self._names: dict[tuple[str, str], str] = {}
        self.unicast: list[str] = []
        self.evpn: list[str] = []
        self.vnis: dict[int, list[str]] = {}
        self._sessions: list[str] = []
        # The kernel takes a link that goes down out of its group, and FRR 8.4 may never put it back.
        self._config[()].insert(0, "no zebra nexthop kernel enable")
        for port in sorted((*router.up, *router.down)):
            self.describe(port.name, port.peer.name)

    def describe(self, interface: str, far_end: str) -> None:
        """Some are missing, and some date from before a cable was moved."""
        if self.rng.random() < 0.06:
            far_end = f"{self.rng.choice(self.plan.leaves).name}-old"
        if self.rng.random() < 0.85:
            text = (
                f"to {far_end}" if self.habit.has_groups else f"{far_end} patch {self.rng.randint(100, 999)}"
            )
            self._config[f"interface {interface}",] = [f"description {text}"]

    def prefix_list(self, purpose: str, prefixes: Iterable[str], history: int = 0) -> str:
        """It permits these, which may have `ge` and `le`, among about `history` that are gone."""
        if ("prefix", purpose) not in self._names:
            mixed = padded(list(prefixes), self.plan.history(purpose, history) if history else (), self.rng)
            entries = (f"permit {each}" for each in mixed)
            self._names["prefix", purpose] = self._style.prefix_list(self._config, purpose, entries)
        return self._names["prefix", purpose]

    def within(self, purpose: str, prefixes: Iterable[str], history: int = 0) -> str:
        return f"match ip address prefix-list {self.prefix_list(purpose, prefixes, history)}"

    def unwanted(self, history: int) -> list[str]:
        """A clause that refuses what nobody should announce."""
        prefixes = (*_MARTIANS, *self.plan.history("hijacked", history, ABUSERS))
        return ["deny", self.within("bogons", (f"{each} le 32" for each in prefixes))]

    def tagged(self, *tags: Tag, purpose: str = "") -> str:
        """Matches a route with any of them."""
        if ("community", purpose := purpose or tags[0]) not in self._names:
            values = (self.plan.tags[tag] for tag in tags)
            self._names["community", purpose] = self._style.community_list(self._config, purpose, values)
        return f"match community {self._names['community', purpose]}"

    def tagging(self, *tags: Tag) -> str:
        values = sorted((self.plan.tags[tag] for tag in tags), key=lambda text: (len(text), text))
        return f"set community {' '.join(values)}"

    def _list(self, kind: str, purpose: str, patterns: Iterable[str]) -> str:
        if (kind, purpose) not in self._names:
            name = self._names[kind, purpose] = self._style.name(purpose)
            numbered = enumerate(patterns, start=1)
            self._config[()] += [f"bgp {kind} {name} seq {5 * n} permit {each}" for n, each in numbered]
        return self._names[kind, purpose]

    def path_list(self, purpose: str, *patterns: str) -> str:
        return self._list("as-path access-list", f"as-{purpose}", patterns)

    def targeted(self, purpose: str, patterns: Iterable[str]) -> str:
        """Matches a route whose route targets fit any of them."""
        return f"match extcommunity {self._list('extcommunity-list expanded', f'rt-{purpose}', patterns)}"

    def route_map(self, purpose: str, *clauses: Sequence[str]) -> str:
        return self._style.route_map(self._config, purpose, filter(None, clauses))

    def policy(self, purpose: str, direction: str, *clauses: Sequence[str]) -> str:
        """As the end of a neighbour's line. An empty clause is left out."""
        return f"route-map {self.route_map(f'{purpose}-{direction}', *clauses)} {direction}"

    def open_policy(self, purpose: str, *directions: str) -> list[str]:
        """Where nothing is to be filtered, a router that requires a policy still needs one."""
        needed = directions if self.habit.requires_policy else ()
        return [self.policy(purpose, direction, ["permit"]) for direction in needed]

    def limit(self, expected: int) -> str:
        return f"maximum-prefix {expected + max(2, expected // 4) + self.rng.randint(0, 4)}"

    def peers(
        self,
        purpose: str,
        ports: Sequence[Port],
        unicast: Sequence[str],
        evpn: Sequence[str] | None = None,
        general: Sequence[str] = (),
    ) -> None:
        """Each line is given without its "neighbor NAME". With `evpn` that family is on too."""
        ports, habit = sorted(ports), self.habit
        group = self._style.name(purpose) if habit.has_groups and not ports[0].address else None
        passwords = {port.password for port in ports}
        shared = passwords.pop() if group and len(passwords) == 1 else None
        if group:
            self._sessions += [f"neighbor {group} peer-group", f"neighbor {group} remote-as external"]
            self._sessions += [f"neighbor {group} password {shared}"] * bool(shared)
        for port in ports:
            name, asn = port.address or port.name, port.peer.asn if habit.names_each_as else "external"
            joining = f"peer-group {group}" if group else f"remote-as {asn}"
            self._sessions.append(f"neighbor {name} {'interface ' * (not port.address)}{joining}")
            self._sessions += [f"neighbor {name} description {port.peer.name}"] * (self.rng.random() < 0.7)
            self._sessions += [f"neighbor {name} password {port.password}"] * (port.password != shared)
        unicast = [*["activate"] * habit.activates, *unicast]
        for name in [group] if group else [port.address or port.name for port in ports]:
            own = ["soft-reconfiguration inbound"] * (self.rng.random() < 0.4)
            self._sessions += [f"neighbor {name} {line}" for line in general]
            self.unicast += [f"neighbor {name} {line}" for line in (*own, *unicast)]
            self.evpn += [f"neighbor {name} {line}" for line in (() if evpn is None else ("activate", *evpn))]

    def announce_loopback(self) -> None:
        tag = self.route_map("tag-loopback", ["permit", self.tagging("loopback")])
        self.unicast.append(f"network {self._machine.loopback}/32 route-map {tag}")

    def finish(self) -> None:
        machine, habit, rng = self._machine, self.habit, self.rng
        leave_leftovers(self._config, self._style, self.plan.retired, rng)
        bgp = f"router bgp {machine.asn}"
        lines = [
            f"bgp router-id {machine.loopback}",
            *rng.sample(_HARMLESS, rng.randint(0, 2)),
            *["no bgp ebgp-requires-policy"] * (not habit.requires_policy),
            *["no bgp default ipv4-unicast"] * habit.activates,
            # Without these two, the oldest of equal paths would win.
            "bgp deterministic-med",
            "bgp bestpath compare-routerid",
            "bgp bestpath as-path multipath-relax",
        ]
        self._config[bgp,] = [*lines, *self._sessions]
        paths = [f"maximum-paths {rng.choice((4, 8, 16, 32))}"] * (rng.random() < 0.6)
        self._config[bgp, UNICAST] = [*self.unicast, *paths]
        if self.evpn:
            self._config[bgp, EVPN] = self.evpn
        for vni, targets in self.vnis.items():
            self._config[bgp, EVPN, f"vni {vni}"] = targets
