"""Sends the trials of an audit."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.requests import addressing, undoing
from arena.lab.probe import frames
from arena.lab.probe.flows import Exchanges, Manner
from arena.lab.probe.links import CableTester
from arena.lab.probe.listener import Listener
from arena.lab.probe.nonces import nonces
from arena.lab.probe.responders import family_of, servers_of
from arena.lab.probe.sweep import AT_ONCE, ports_for
from arena.lab.settle.in_flight import Quiet
from arena.topologies.model.network import End, Network
from arena.topologies.model.paths import Paths
from arena.topologies.model.trials import Outcome, Reach, Trial


class Auditor:
    def __init__(
        self,
        plan: Network,
        namespaces: Mapping[str, Namespace],
        indexes: Mapping[str, Mapping[str, int]],
        cables: CableTester,
        quiet: Quiet,
    ) -> None:
        self._plan, self._namespaces, self._indexes = plan, namespaces, indexes
        self._cables, self._quiet = cables, quiet
        self._paths, self._listener, self._nonces = Paths(plan), Listener(quiet), nonces()
        self._macs: dict[End, bytes] = {}

    def attempt(self, exchanges: Exchanges, number: int, trial: Trial) -> Outcome:
        if trial.expected == "blocked" and (way := self._way_out(trial)):
            return self._intrude(number, trial, *way)
        if trial.protocol == "gre":  # no program sends it
            return Outcome(Reach.NOWHERE)
        if trial.is_cold:
            self._forget(trial.dst)
        manner = Manner(source_port=trial.source_port, source=trial.visitor, by_dns=True)
        with self._visited(trial):
            reach = exchanges.attempt(number, trial.flow, manner)
        outcome = Outcome(reach, exchanges.seen_as, self._sent_from(trial))
        if trial.bystander:  # the first one has taught the switches where both ends are
            before = self._namespaces[trial.bystander].bytes_received()
            exchanges.attempt(number, trial.flow, manner)
            self._quiet.wait()
            heard = self._namespaces[trial.bystander].bytes_received() - before
            return outcome._replace(overheard=heard >= trial.size)
        return outcome

    def _forget(self, host: str) -> None:
        """Its own requests teach its gateway where it is, even if it answers none."""
        gateway = self._paths.owners.get(str(self._plan[host].gateway))
        for name in (host, *([gateway[0].name] if gateway else [])):
            self._namespaces[name].forget_neighbours()

    def _target(self, trial: Trial) -> str:
        port = self._plan[trial.dst].interfaces[0]
        return port.ip6 if trial.ipv6 else trial.at or port.ip

    def _sent_from(self, trial: Trial) -> str | None:
        """The address that the source's own routes choose, before any NAT."""
        if trial.ipv6 or trial.visitor or trial.is_by_name:
            return None
        with self._namespaces[trial.src].open_socket(socket.SOCK_DGRAM) as asker, suppress(OSError):
            asker.connect((self._target(trial), trial.port or 9))
            return str(asker.getsockname()[0])
        return None

    @contextmanager
    def _visited(self, trial: Trial) -> Iterator[None]:
        """The source has the visitor's address too, as another machine on its LAN would."""
        index = self._indexes[trial.src].get(self._plan[trial.src].interfaces[0].name)
        netlink, is_added = self._namespaces[trial.src].netlink, False
        if trial.visitor and index:
            request = addressing(f"{trial.visitor}/32", index)
            with suppress(ValueError):  # its interface is gone, or has that address already
                netlink.apply([request])
                is_added = True
        try:
            yield
        finally:
            if is_added:
                netlink.apply([undoing(request)])

    def _way_out(self, trial: Trial) -> tuple[End, End] | None:
        """The source's interface and its planned next hop's, if it is a host and both are on cables."""
        source = self._plan[trial.src]
        if source.is_scripted and trial.ipv6:  # its routes for that are not known
            return None
        hop = self._paths.toward(source, trial.at or self._plan[trial.dst].ip)
        if source.kind != "host" or not hop or not (hop.out.is_cabled and hop.next_in.is_cabled):
            return None
        return End(node=trial.src, interface=hop.out.name), End(
            node=hop.next_node.name, interface=hop.next_in.name
        )

    def _mac(self, end: End) -> bytes:
        if end not in self._macs:
            link = self._namespaces[end.node].netlink.link(self._indexes[end.node][end.interface])
            self._macs[end] = link[1] if link else bytes(6)
        return self._macs[end]

    def _intrude(self, number: int, trial: Trial, near: End, far: End) -> Outcome:
        """As a source would that does not keep to its own firewall."""
        port, nonce = self._plan[trial.src].interface(near.interface), next(self._nonces)
        source = port.ip6 if trial.ipv6 else trial.visitor or port.ip
        macs = self._mac(far) + self._mac(near)
        tries = [trial]
        if trial.port:
            ports = ports_for(self._plan, trial.flow, trial.source_port or frames.USUAL_SOURCE_PORT)
            tries = [trial._replace(source_port=each) for each in ports]
        label, target, arrived, has_left = number % 0xFFFF + 1, self._target(trial), False, False
        packets = [frames.frame(each, label, nonce, macs, source, target) for each in tries]
        with ExitStack() as stack:
            # A raw socket gets what is past the firewall, whether or not anything listens.
            kind = socket.SOCK_RAW, frames.number_of(trial), family_of(trial.flow)
            spaces = (self._namespaces[name] for name in servers_of(self._plan, trial.flow))
            watchers = [stack.enter_context(space.open_socket(*kind)) for space in spaces]
            for start in range(0, len(packets), AT_ONCE):
                has_left |= self._cables.sends(near, *packets[start : start + AT_ONCE])
                arrived = arrived or any(
                    self._listener.expect(partial(watcher.recv, 2048), lambda got: nonce in got)
                    for watcher in watchers
                )
                self._quiet.wait()
        if arrived:
            return Outcome(Reach.ARRIVED)
        return Outcome(Reach.NOWHERE, held_back=not has_left and self._cables.sends(near))
