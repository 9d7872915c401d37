"""What the lab needs to know of a daemon. Each is a subclass of `Daemon`, in a file of this folder."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from arena.errors import unknown
from arena.lab.clock.timekeeper import Clock
from arena.lab.host import packages
from arena.lab.kernel.namespace import Namespace
from arena.lab.lapse.base import Fleeting
from arena.lab.sandbox.jail import Jail
from arena.registry import Registry
from arena.topologies.model.network import Adjacency, Link, Network, Node

DAEMONS: Registry[type["Daemon"]] = Registry("arena.lab.daemons")


class Daemon:
    """One instance looks after all the nodes of a lab that run it. Only `unit` and `script` are required."""

    unit: ClassVar[str]  # as systemctl and `Node.units` name it
    # Bash for `system/init`. It sets `description` and `daemons`, in the order for stopping, and defines
    # `launch`, which fills `pids[$unit/DAEMON]`. One that a signal reloads names that daemon in `rereads`.
    # `reads_once` lists the files that only a restart makes it read. That is no harm if one has changed.
    script: ClassVar[str]
    trial = "true"  # succeeds on a machine that can run it
    remedy = "install it"
    brief = ""  # a Jinja template, which sees `inventory` and `limits`
    programs: ClassVar[Mapping[str, str]] = {}  # by their paths below /usr/local
    files: ClassVar[Mapping[str, str]] = {}  # below /etc on its nodes, added to what the lab puts there
    protocols: ClassVar[Mapping[str, str]] = {}  # of the adjacencies it judges, with the unit at the far end
    switch = ""  # what the brief calls a switch, if this daemon takes the Linux bridge's place
    # Its processes, if they never sleep and touch none of the probe's packets. All others are waited for.
    restless: tuple[str, ...] = ()
    on_clock = False  # its script starts those with the library that makes them keep the lab's time

    def __init_subclass__(cls) -> None:
        DAEMONS.add(cls.unit, cls)

    def __init__(
        self, network: Network, spaces: Mapping[str, Namespace], jails: Mapping[str, Jail], clock: Clock
    ) -> None:
        """`spaces` are those of all nodes, and `jails` those of the nodes that run it."""

    def configuration(self, machine: str, look: Callable[[str], str]) -> Mapping[str, object]:
        """What it runs with, by the names of its parts. A step that alters one has changed the network, so
        none may alter by itself, or by being read. `look` returns what a command prints on the node.
        """
        return {}

    def fleeting(self, machine: str, look: Callable[[str], str]) -> Iterable[Fleeting]:
        """What it holds there that would run out."""
        return ()

    def sessions(self, machine: str) -> Mapping[str, object]:
        """Those that are up there, by names that no other daemon uses, each with a mark for `reset_since`."""
        return {}

    def reset_since(self, machine: str, marks: Mapping[str, object], said: str) -> Iterable[str]:
        """Those that have dropped since `sessions` gave the marks. `said` is the text of the commands."""
        return ()

    @contextmanager
    def suspended(self, machine: str, sessions: Collection[str]) -> Iterator[None]:
        """Keeps down those of them that are its own."""
        yield

    def expect_command(self, machine: str) -> None:
        """One that may change something is about to run there. It may be any node."""

    def settle(self, rest: Callable[[], None]) -> None:
        """Before a round. `rest` returns when no daemon has work and no packet is on its way."""
        rest()

    def cool(self) -> None:
        """Empty its caches."""

    def has_moved(self) -> bool:
        """Since it settled, so that the round must be repeated."""
        return False

    def is_up(self, link: Link) -> bool:
        """Asked of every cable, and of the adjacencies of its `protocols`."""
        return True

    def adjacencies(self, plan: Network) -> Iterable[Adjacency]:
        """Those that are up, where none were planned. `plan` has the machines' addresses."""
        return ()

    def moving(self) -> Iterable[str]:
        """The machines that moved last, if it could not settle."""
        return ()


def install_hint(what: str, suite: str, package: str) -> str:
    """`package` is Debian's name for it, or several with spaces between."""
    in_a_clone = f", or in a clone `./scripts/setup --suite {suite}`" * packages.has_apt()
    return f"install {what}: {packages.install(package.split())}{in_a_clone}"


def daemons_of(*nodes: Node) -> list[type[Daemon]]:
    return [DAEMONS[unit] for unit in sorted({unit for node in nodes for unit in node.units})]


def check_daemons(network: Network) -> None:
    """Raises ValueError unless this arena has the network's units, and they speak its protocols."""
    for unit in (unit for node in network.nodes for unit in node.units if unit not in DAEMONS):
        raise unknown("unit", unit, DAEMONS, listed=True)
    ends = {name: (unit, far) for unit, daemon in DAEMONS.items() for name, far in daemon.protocols.items()}
    for each in network.adjacencies:
        if each.protocol not in ends:
            raise unknown("protocol", each.protocol, ends, listed=True)
        for end, unit in zip((each.a, each.b), ends[each.protocol], strict=True):
            if unit not in network[end.node].units:
                raise ValueError(f"{end.node} has an adjacency of {each.protocol}, so it must run {unit}")
