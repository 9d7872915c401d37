"""The states of the network inside one step, each measured once."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from arena.lab.lapse.expiry import Expiry
from arena.lab.limits import DAEMON_SECONDS, PROBES_IN_A_STEP
from arena.lab.messages import Failures, Inside
from arena.lab.probe.round import Probe
from arena.lab.step import processes
from arena.lab.step.writes import Writes

_TOO_OFTEN = f"the command changed the network and then waited {PROBES_IN_A_STEP} times"
_OVERWHELMED = "the network was overwhelmed while the command waited"


class Readings(ExitStack):
    """Make one just before the command. `measure` takes a round of `probe`."""

    def __init__(
        self, command: str, writes: Writes, expiry: Expiry, probe: Probe, measure: Callable[[], Failures]
    ) -> None:
        super().__init__()
        self.writes, self.namespace = writes, expiry.place.namespace
        self._said, self._expiry, self._measure = command, expiry, measure
        self._machine, self._daemons = self.namespace.name, probe.daemons
        self.manager = self._daemons.managers.get(self._machine) if self._daemons else None
        self.reason = ""  # for ending the command
        self._kept: list[Failures] = []
        self._taken = 0
        self._latest: list[
            Failures
        ] = []  # the network as it stands, then without its sessions that were reset
        self._sample: list[Failures] = []
        self._is_kept = True
        self._has_talked = self._has_rebooted = False
        self._configuration: dict[str, object] | None = None
        self._was_configured = False
        self._sessions = self._read_sessions()
        if self.manager:
            self._units = self.manager.state()
            self.manager.hold_starts(True)
            self.callback(self.manager.hold_starts, False)

    def _read_sessions(self) -> dict[str, object]:
        return self._daemons.sessions(self._machine) if self._daemons and self.manager else {}

    def _read_configuration(self) -> dict[str, object]:
        assert self._daemons
        return self._daemons.settings(self._machine, self._expiry.place.look)

    def note_talk(self, words: Sequence[str]) -> None:
        """A program is about to tell a daemon something, or may have."""
        self._has_talked = True
        self._said += f"\n{' '.join(words)}" * (len(self._said) < 2**20)
        if self._configuration is None:  # only now, since it can take longer than the step
            self._configuration = self._read_configuration()

    @contextmanager
    def rebooting(self) -> Iterator[None]:
        """What a machine does while it boots is one change."""
        if self.manager:
            self.manager.hold_starts(False)
        yield
        self._has_rebooted = True
        if self.manager:
            self.manager.hold_starts(True)

    def daemons_sleep(self) -> bool:
        assert self.manager
        root = self.manager.prisoner.process.pid
        return processes.are_blocked(root, processes.threads_below(root))

    def is_stale(self) -> bool:
        """Whether the network may have changed since it was last measured."""
        return self.writes.are_new() or self._has_talked or self._has_rebooted or self._expiry.has_run_out()

    def _reset_sessions(self) -> list[str]:
        """Asked before the protocols are waited for, so that no time-out can pass for a reset."""
        if not self._daemons or not self._sessions:
            return []
        deadline = time.monotonic() + DAEMON_SECONDS
        while not self.daemons_sleep() and time.monotonic() < deadline:  # they have yet to hear of it
            time.sleep(0.001)
        return self._daemons.reset_since(self._machine, self._sessions, self._said)

    def _without(self, reset: Sequence[str]) -> list[Failures]:
        """The network as it was while those sessions were down. One that is still down shows by itself."""
        if not self._daemons or not (back := [name for name in reset if name in self._read_sessions()]):
            return []
        with self._daemons.suspended(self._machine, back):
            found = self._measure()
        self._measure()  # until they are back
        return [found]

    def _note_configuration(self) -> None:
        if self._has_talked and not self._was_configured:
            self._was_configured = self._read_configuration() != self._configuration

    def take(self) -> None:
        """With the command stopped."""
        self._note_configuration()
        reset = self._reset_sessions()
        with self._expiry.paused(self.writes.events):
            self._latest = [self._measure()]
            self._latest += self._without(reset)
        self.writes.start_afresh()
        self._sessions = self._read_sessions()
        self._is_kept = self._has_talked = self._has_rebooted = False
        self._taken += 1
        if self._latest[0].overwhelmed or self._taken >= PROBES_IN_A_STEP:
            self.reason = _OVERWHELMED if self._latest[0].overwhelmed else _TOO_OFTEN
        self._kept += self._latest[1:]

    def keep(self) -> None:
        """The latest reading is of a state that has stood."""
        if not self._is_kept:
            self._kept.append(self._latest[0])
        self._is_kept = True

    def sample(self) -> None:
        self._sample = self._latest[:1]

    def keep_what_stood(self) -> None:
        """Since the sample."""
        if self._sample == self._latest[:1]:
            self.keep()
        elif self._sample:
            old, new = self._sample[0], self._latest[0]
            shared = sorted({*old.violated} & {*new.violated}), sorted({*old.dead} & {*new.dead})
            self._kept.append(Failures(*shared))

    def finish(self) -> Inside:
        """Once the command has ended."""
        while self.manager and (units := self.manager.state()) != self._units:
            self.note_talk(())
            self._was_configured = True
            if units is not None:
                break
            self.take()  # a restart that the command has not waited for
            self.keep()
            self.manager.release()
        self._has_talked = self._configuration is not None  # a client may have had a last word
        self._note_configuration()
        reset = self._reset_sessions() if self.is_stale() else []
        wrote = self._was_configured or self.writes.were_any()
        if reset or self._kept:
            with self._expiry.paused(list(self.writes.events)):
                last = self._measure()
                self._kept = self._kept[: -1 if self._kept[-1:] == [last] else None] + self._without(reset)
        lapsed: tuple[str, ...] = ()
        if wrote or self._has_talked:
            before, lapsed = self._expiry.end(self.writes.events, self._measure)
            self._kept += before
        wrote |= bool(lapsed)
        has_stirred = wrote or self._has_talked or self._has_rebooted or bool(reset or self._taken)
        return Inside(wrote, self._kept, lapsed, has_stirred, self._taken)
