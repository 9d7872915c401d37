"""One round of measurement: let the network settle, then try every flow and link from cold caches."""

import itertools
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar, TypeVarTuple

from arena.errors import ArenaError
from arena.lab.daemons.supervisor import Daemons
from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.netlink import DeviceEvents
from arena.lab.kernel.shutting import shut
from arena.lab.limits import SETTLE_SECONDS
from arena.lab.messages import Failures
from arena.lab.network.emulation import Emulation
from arena.lab.probe.audit import Auditor
from arena.lab.probe.flows import USUAL, Exchanges, Manner
from arena.lab.probe.links import CableTester
from arena.lab.probe.loads import Loads
from arena.lab.probe.responders import Services
from arena.lab.probe.ways import Ways
from arena.lab.sandbox.jail import Jail
from arena.lab.settle import neighbour_lock
from arena.lab.settle.in_flight import Crowded, Disturbed, Overwhelmed, Quiet
from arena.protocol import Flow
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import End, Network
from arena.topologies.model.trials import Outcome, Reach, Trial

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_PATIENCE_SECONDS = 120
_MOST_ROUNDS = 8
_CLIENT_PORTS, _PORTS_OF_RULES_1, _PORTS_USED = range(32_768, 61_000), range(20_000, 32_000), 4000
_TRIALS_AT_ONCE = 150  # and then neighbours are forgotten
_NEIGHBOURS_IN_ONE_GO, _NEIGHBOURS_AT_ONCE = 350, 150  # pairs


def _breaks(network: Network, flows: Sequence[tuple[int, Flow]]) -> dict[int, set[str]]:
    """The flows after which a large round forgets neighbours, each with the machines that have some.

    All namespaces share one table, of 1,024 entries by default. These follow from the task alone, since a
    verdict may depend on what a machine has learned.
    """
    subnets = {node.name: node.interfaces[0].subnet for node in network.nodes if node.interfaces[0].address}
    routers = {node.name for node in network.of_kind("router")}
    alone = {node.name: frozenset([node.name]) for node in network.nodes}
    breaks: dict[int, set[str]] = {}
    ever: set[frozenset[str]] = set()
    known: set[frozenset[str]] = set()  # two hosts, or one and its gateway: two entries each
    for number, flow in flows:
        if subnets.get(flow.src) == subnets.get(flow.dst):
            known.add(frozenset((flow.src, flow.dst)))
        else:
            known.update((alone[flow.src], alone[flow.dst]))
        if len(known) >= _NEIGHBOURS_AT_ONCE:
            breaks[number], ever, known = routers.union(*known), ever | known, set()
    return breaks if len(ever | known) > _NEIGHBOURS_IN_ONE_GO else {}


class Probe:
    def __init__(self, emulation: Emulation, intent: Intent, jail_of: Callable[[str], Jail]) -> None:
        network = emulation.network
        self._jail_of, self._pass_carriers = jail_of, emulation.pass_carriers
        self.loads = Loads(network, emulation.namespaces)
        self._namespaces = emulation.namespaces
        self._links, self._adjacencies = network.links, network.adjacencies
        self._last: Failures | None = None
        self._is_crowded = self._has_owed = False
        self._indexes = emulation.indexes
        # Fixed for a network, so that verdicts repeat, but not the same for all, so that no rule can
        # single out the probe.
        macs = (port.mac for node in network.nodes for port in node.ports)
        ports = _CLIENT_PORTS if network.has_real_clients else _PORTS_OF_RULES_1
        first = ports.start + zlib.crc32(next(macs, "").encode()) % (len(ports) - _PORTS_USED)
        self._source_ports = range(first, first + _PORTS_USED)
        self._events = DeviceEvents(space.descriptor for space in self._namespaces.values())
        spaces = self._namespaces | {name: wire.namespace for name, wire in emulation.wires.items()}
        self._quiet = Quiet(list(spaces.values()))  # a packet in a wire is still on its way
        self._cables = CableTester(self._namespaces, emulation.indexes, self._quiet)
        self.services = Services(self._namespaces)
        self._ways = Ways(self._namespaces, emulation.indexes)
        self.aim(network, intent, network)
        jails = {node.name: jail_of(node.name) for node in network.nodes if node.units}
        self.daemons = Daemons(network, spaces, jails, self._quiet) if jails else None

    def aim(self, plan: Network, intent: Intent, former: Network) -> None:
        """`plan` has the same machines and cables, and the addresses at which flows must arrive. What must
        be blocked is tried at those of `former` too, which a machine keeps until it has moved.
        """
        self._network, self._former = plan, former
        addresses = ((node.name, node.interfaces[0].address) for node in former.nodes)
        self._moved = {name for name, old in addresses if old not in (None, plan[name].interfaces[0].address)}
        # Blocked flows go first, so that no other probe can have opened the way for them.
        flows = (*intent.flows, *(each.flow for each in plan.unlisted))
        # The unlisted ones go after all that are listed, whose caches they would warm.
        listed = len(intent.flows)
        self._flows = sorted(
            enumerate(flows), key=lambda each: (each[0] >= listed, each[1].expected != "blocked")
        )
        unlisted = enumerate(plan.unlisted, start=listed)
        self._manners = {n: Manner(lands=None if each.is_forwarded else each.at) for n, each in unlisted}
        self._breaks = _breaks(plan, self._flows)
        ways = ((way, flow) for way in intent.ways for flow in way.flows)
        self._way_flows = list(enumerate(ways, start=len(flows)))
        self._offered = (*flows, *intent.way_flows)
        self.services.offer(self._offered, plan)

    def measure(self, mutes: bool = False) -> Failures:
        """`mutes` spares the kernels' own replies to pings. No command may be running then, nothing in the
        network may count packets, and no two machines may answer to one address.
        """
        self._settle()
        try:
            if self.daemons:
                return self._converged(self.daemons)
            return self._undisturbed(
                partial(self._round, mutes=mutes and not (self._has_owed or self._moved))
            )
        except Overwhelmed:
            lost = [number for number, flow in self._flows if flow.expected == "reachable"]
            return Failures(
                sorted(lost), list(range(len(self._links) + len(self._adjacencies))), overwhelmed=True
            )

    def _converged(self, daemons: Daemons) -> Failures:
        """Most daemons send packets of their own, from any CPU, so a change counts once two rounds agree."""
        for _ in range(_MOST_ROUNDS):
            self._await_daemons(daemons)
            found = self._undisturbed(self._round)
            if not daemons.has_moved():
                found = found._replace(dead=sorted(daemons.down().union(found.dead)))
                before, self._last = self._last, found
                if found == before or daemons.stand_still:
                    return found
        raise Overwhelmed

    def _await_daemons(self, daemons: Daemons) -> None:
        def settle(attempt: int) -> None:
            self._cool()  # a pending ARP request would keep a switch from its controller
            daemons.settle()

        self._undisturbed(settle)
        self._settle()  # a daemon may have changed a device

    def _undisturbed(self, one_round: Callable[[int], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for attempt in itertools.count():
            try:
                with neighbour_lock.turn() if self._is_crowded else nullcontext():
                    return one_round(attempt)
            except Disturbed as why:
                self._is_crowded |= isinstance(why, Crowded)
                if time.monotonic() > deadline:
                    break
                # Uneven, so that labs which overflow a table together do not try again together.
                time.sleep(min(attempt + 1, 20) * 0.05 * (time.monotonic_ns() % 997) / 997)
        raise ArenaError(
            "the kernel keeps dropping packets for want of room; use fewer --workers, or raise "
            "net.ipv4.neigh.default.gc_thresh3, its twin in net.ipv6, and net.core.netdev_max_backlog"
        )

    def empty_queues(self) -> None:
        """After bulk traffic, whose backlog would crowd out the next round's packets."""
        self._settle()
        self._quiet.empty_queues()

    def _settle(self) -> None:
        self._pass_carriers()
        if self._events.have_come():
            self._await_devices(self._namespaces.values())
            self._quiet.find_shapers()

    def _await_devices(self, spaces: Iterable[Namespace]) -> None:
        deadline, pause = time.monotonic() + SETTLE_SECONDS, 0.0005
        waiting = list(spaces)
        self._pass_carriers()
        while waiting and time.monotonic() < deadline:
            for space in waiting:
                space.devices = space.netlink.devices()
            if waiting := [s for s in waiting if not all(d.settled for d in s.devices.values())]:
                time.sleep(pause := min(pause * 2, 0.1))

    def _exchanges(self, plan: Network, mutes: bool = False) -> Exchanges:
        return Exchanges(
            plan, self._namespaces, self._jail_of, self.services, self._quiet, self._source_ports, mutes
        )

    def _round(self, attempt: int, mutes: bool = False) -> Failures:
        dead = []
        self._cool()
        if self.daemons:
            self.daemons.cool()
        exchanges, formerly = self._exchanges(self._network, mutes), self._exchanges(self._former)
        try:
            with self._quiet.round(attempt), exchanges, formerly:
                with self.loads.counting():
                    violated = self._violated(exchanges, formerly, attempt)
                for number, (way, flow) in self._way_flows:
                    if not self._try(attempt, self._ways.holds, exchanges, way, flow):
                        violated.append(number)
                for number, link in enumerate(self._links):
                    if not self._try(attempt, self._cables.passes, link):
                        dead.append(number)
        finally:
            self._cool()
        if exchanges.pings.owes_a_reply:  # it might have taught a switch or a neighbour something
            self._has_owed = True
            return self._round(attempt)
        return Failures(sorted(violated), dead)

    def _violated(self, exchanges: Exchanges, formerly: Exchanges, attempt: int) -> list[int]:
        violated, answered, nowhere = [], Reach.ANSWERED, Reach.NOWHERE
        for number, flow in self._flows:
            wanted = answered if flow.expected == "reachable" else nowhere
            manner = self._manners.get(number, USUAL)
            reach = self._try(attempt, exchanges.attempt, number, flow, manner)
            if reach is wanted is nowhere and flow.dst in self._moved:
                reach = self._try(attempt, formerly.attempt, number, flow, manner)
            if reach is not wanted:
                violated.append(number)
            for name in self._breaks.get(number, ()):
                self._namespaces[name].forget_neighbours()
        return violated

    def audit(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Daemons may still be converging afterwards, if a cable was shut."""
        auditor = Auditor(self._network, self._namespaces, self._indexes, self._cables, self._quiet)
        found: dict[int, Outcome] = {}
        in_order = sorted(
            enumerate(trials), key=lambda item: (item[1].cut or (), item[1].expected != "blocked")
        )
        try:
            for cut, group in itertools.groupby(in_order, key=lambda item: item[1].cut):
                one_round = partial(self._audit_round, auditor, some := list(group))
                self.services.offer((trial.flow for _, trial in some), self._network)
                with suppress(Overwhelmed):  # then nothing counts as arrived
                    found |= self._without(cut, one_round) if cut else self._undisturbed(one_round)
        finally:
            self.services.offer(self._offered, self._network)
            self.services.restart()
        return [found.get(number, Outcome(Reach.NOWHERE)) for number in range(len(trials))]

    def _without(self, cut: tuple[str, str], one_round: Callable[[int], T]) -> T:
        far_end = dict(self._network.cable_ends())[End(node=cut[0], interface=cut[1])]
        near, far = ends = self._namespaces[cut[0]], self._namespaces[far_end.node]
        with shut(
            near.netlink, self._indexes[cut[0]][cut[1]], far.netlink, partial(self._await_devices, ends)
        ):
            if not self.daemons:
                return self._undisturbed(one_round)
            for _ in range(_MOST_ROUNDS):
                self._await_daemons(self.daemons)
                found = self._undisturbed(one_round)
                if not self.daemons.has_moved():
                    return found
        raise Overwhelmed

    def _audit_round(
        self, auditor: Auditor, trials: Sequence[tuple[int, Trial]], attempt: int
    ) -> dict[int, Outcome]:
        found = {}
        self.services.restart()
        # Emptying the caches sends errors for what waited in them, and those may have asked for a neighbour
        # over the cable that was shut before. Otherwise nothing has been sent since the last round.
        if self.daemons or trials[0][1].cut:
            self._cool()
        if self.daemons:
            self.daemons.cool()
        try:
            with (
                self._quiet.round(attempt),
                self._exchanges(self._network) as exchanges,
                self.loads.counting(),
            ):
                for count, (number, trial) in enumerate(trials, start=1):
                    found[number] = self._try(attempt, auditor.attempt, exchanges, number, trial)
                    for space in () if count % _TRIALS_AT_ONCE else self._namespaces.values():
                        space.forget_neighbours()
        finally:
            self._cool()
        return found

    def _try(self, attempt: int, test: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        result = test(*arguments)
        self._quiet.check_budget()
        # Drops that keep coming may be this network's own doing, and then no retry would be spared them.
        if attempt and self._quiet.has_dropped():
            self._cool()
            raise Overwhelmed if self._quiet.floods(partial(test, *arguments)) else Disturbed
        return result

    def _cool(self) -> None:
        self.services.restart()  # first, since ending a connection sends a packet
        for space in self._namespaces.values():
            space.cool()
