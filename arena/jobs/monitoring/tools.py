"""`mesh`, `logs` and `changes`. They are answered outside the lab, from the records and the last reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from arena.lab.client import Arguments, Lab, Tool
from arena.lab.messages import Answer
from arena.records import Records
from arena.topologies.model.network import Network

_LOG = "/var/log/frr/frr.log"
_MOST_LINES = 200  # of one router
_TIME = "%Y/%m/%d %H:%M:%S"  # as FRR writes it
FIRST_CHANGE = 101


class Monitor:
    def __init__(self, records: Records, network: Network) -> None:
        self._records, self._network = records, network
        self.begin()
        self._failing: set[str] = set()
        self._lab: Lab | None = None
        self._booted: dict[str, int] = {}  # the length of each router's log when the work on that lab began
        self._live: dict[str, bytes] = {}
        self._noted: list[tuple[str, str, str]] = []
        listings = {"mesh": self._mesh, "logs": self._logs, "changes": self._changes}
        self.tools = {name: self._tool(name, listing) for name, listing in listings.items()}

    def begin(self) -> None:
        """The history leads up to this moment."""
        self._began = datetime.now(UTC)
        self._changed = [(self._when(change.ago, self._began), change) for change in self._records.changes]

    def refresh(self, lab: Lab) -> None:
        """Collects the routers' logs. What they wrote while they first started is left out."""
        logs = lab.read(_LOG) if self._network.has_daemons else {}
        if lab is not self._lab:
            self._lab, self._booted = lab, {name: len(text) for name, text in logs.items()}
        ours = (name for name in logs if not self._network[name].is_foreign)
        self._live = {name: logs[name][self._booted.get(name, 0) :] for name in ours}

    def add(self, later: Records) -> None:
        """Its changes, as made just now."""
        self._changed += [(self._when(0, datetime.now(UTC)), change) for change in later.changes]

    def note(self, machine: str, text: str) -> None:
        self._noted.append((datetime.now(UTC).strftime(_TIME), machine, text))

    def _tool(self, name: str, listing: Callable[[], Iterable[tuple[Sequence[str], str]]]) -> Tool:
        """`listing` gives each line with the machines that it is about."""

        def answer(words: Arguments) -> Answer:
            self._failing = set(words.evidence.failing)
            if words.machine != self._network.monitor:
                return Answer(1, f"{name}: only {self._network.monitor} has it\n")
            if not self._network.by_name.keys() >= set(words):
                return Answer(2, f"usage: {name} [MACHINE...]\n")
            lines = (line for about, line in listing() if not words or not set(words).isdisjoint(about))
            return Answer(0, "".join(f"{line}\n" for line in lines))

        return answer

    @staticmethod
    def _when(ago: int, now: datetime) -> str:
        return (now - timedelta(minutes=ago)).strftime(_TIME)

    def _mesh(self) -> Iterator[tuple[Sequence[str], str]]:
        for flow in self._records.mesh:
            yield flow.split(), f"{'LOSS' if flow in self._failing else 'ok  '} {flow}"

    def _logs(self) -> Iterator[tuple[Sequence[str], str]]:
        lines = [
            (self._when(each.ago, self._began), each.machine, each.text) for each in self._records.logs
        ] + self._noted
        for name, text in self._live.items():
            recent = text.decode(errors="replace").splitlines()[-_MOST_LINES:]
            lines += [(line[:19], name, line[20:300]) for line in recent if line[:4].isdigit()]
        for line in sorted(lines, key=lambda line: line[0]):
            yield line[1:2], " ".join(line)

    def _changes(self) -> Iterator[tuple[Sequence[str], str]]:
        for number, (when, each) in enumerate(self._changed, start=FIRST_CHANGE):
            touched = "; ".join(f"{machine} {what}" for machine, what in each.touched)
            yield (
                [name for name, _ in each.touched],
                f"#{number} {when[:-3]} {each.by}: {touched} ({each.reason})",
            )
