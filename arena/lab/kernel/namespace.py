"""One node's network namespace, and the handles that the lab keeps in it."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from io import FileIO
from pathlib import Path

from arena.errors import TaskError
from arena.lab.kernel import linux
from arena.lab.kernel.netlink import Device, Netlink

# A new namespace copies these from the host, whose settings must not reach a verdict.
_INHERITED = (
    *("accept_local", "accept_source_route", "arp_accept", "arp_announce", "arp_filter", "arp_ignore"),
    *("arp_notify", "forwarding", "ignore_routes_with_linkdown", "log_martians", "promote_secondaries"),
    *("proxy_arp", "proxy_arp_pvlan", "route_localnet", "rp_filter", "src_valid_mark"),
    *("accept_redirects", "send_redirects"),  # redirects are rationed by the clock
)
_BASELINE = {
    **{f"net.ipv4.conf.{scope}.{key}": 0 for scope in ("all", "default") for key in _INHERITED},
    "net.bridge.bridge-nf-call-iptables": 0,  # only some kernels would filter bridged frames
    "net.bridge.bridge-nf-call-arptables": 0,
    "net.ipv6.conf.default.disable_ipv6": 1,  # it would chatter on every link
    "net.ipv4.tcp_max_tw_buckets": 0,  # a closed connection must not hold a port into the next round
}


def _open_sysctl(key: str, mode: str) -> FileIO:
    return FileIO(f"/proc/sys/{key.replace('.', '/')}", mode)


@cache
def _departures_from_baseline() -> dict[str, int]:
    """Read in the first fresh namespace; the others start the same."""
    wanted = {}
    for key, value in _BASELINE.items():
        with suppress(FileNotFoundError), _open_sysctl(key, "r") as file:
            if int(file.read(32)) != value:
                wanted[key] = value
    return wanted


@cache
def _home() -> int:
    return os.open("/proc/self/ns/net", os.O_RDONLY)


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name
        self.has_ipv6 = False
        self.devices: dict[int, Device] = {}
        home = _home()
        linux.unshare(linux.CLONE_NEWNET)
        try:
            self.descriptor = os.open("/proc/self/ns/net", os.O_RDONLY)
            self.netlink = Netlink()
            self._route_flush = os.open("/proc/sys/net/ipv4/route/flush", os.O_WRONLY)
            self._ignores_pings = os.open("/proc/sys/net/ipv4/icmp_echo_ignore_all", os.O_RDWR)
            self._counters = os.open("/proc/self/net/dev", os.O_RDONLY)
            self.set_sysctls(_departures_from_baseline())
        finally:
            linux.enter_network(home)

    @contextmanager
    def entered(self) -> Iterator[None]:
        linux.enter_network(self.descriptor)
        try:
            yield
        finally:
            linux.enter_network(_home())

    def open_socket(self, kind: int, protocol: int = 0, family: int = socket.AF_INET) -> socket.socket:
        with self.entered():
            return socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)

    def set_sysctls(self, values: Mapping[str, int]) -> None:
        with self.entered():
            for key, value in values.items():
                try:
                    with _open_sysctl(key, "r+") as file:
                        file.write(b"%d" % value)
                except OSError as error:
                    raise TaskError(f"{self.name} cannot set {key}: {error.strerror}") from None

    def settings(self, below: str) -> dict[str, str]:
        """The sysctls that an agent could write, by their paths below /proc/sys."""
        found = {}
        with self.entered():
            for folder, _, names in os.walk(f"/proc/sys/{below}"):
                for path in (f"{folder}/{name}" for name in names):
                    with suppress(OSError), FileIO(path, "r+") as file:
                        found[path.removeprefix("/proc/sys/")] = (
                            file.read(4096).decode(errors="replace").strip()
                        )
        return found

    def netlink_ports(self) -> set[int]:
        """Of the open sockets through which routes and the like can be written."""
        with self.entered():
            rows = [line.split() for line in Path("/proc/self/net/netlink").read_bytes().splitlines()[1:]]
        return {int(row[2]) for row in rows if int(row[1]) == socket.NETLINK_ROUTE} - {0}

    def forget_neighbours(self) -> None:
        self.netlink.forget_neighbours(socket.AF_INET)
        if self.has_ipv6:
            self.netlink.forget_neighbours(socket.AF_INET6)

    def cool(self) -> None:
        """Empty every cache: a warm one hides damage, and a pending ARP request hides a repair."""
        self.forget_neighbours()
        if any(device.learns for device in self.devices.values()):
            self.netlink.forget_neighbours(socket.AF_BRIDGE)
        if self.has_ipv6:
            self.netlink.forget_path_mtus6()
        self.netlink.forget_connections()
        os.pwrite(self._route_flush, b"1", 0)  # learned path MTUs

    def ignores_pings6(self) -> bool:
        with self.entered(), _open_sysctl("net.ipv6.icmp.echo_ignore_all", "r") as file:
            return int(file.read(16)) != 0

    def ignores_pings(self) -> bool:
        return int(os.pread(self._ignores_pings, 16, 0)) != 0

    def ignore_pings(self, ignores: bool) -> None:
        os.pwrite(self._ignores_pings, b"%d" % ignores, 0)

    def icmp_failures(self) -> int:
        """How many ICMP messages the kernel has had no room to send."""
        with self.entered():
            rows = [line.split() for line in Path("/proc/self/net/snmp").read_bytes().splitlines()]
            rows6 = Path("/proc/self/net/snmp6").read_bytes().split() if self.has_ipv6 else []
        names, values = (row for row in rows if row[0] == b"Icmp:")
        failures6 = int(rows6[rows6.index(b"Icmp6OutErrors") + 1]) if rows6 else 0
        return int(values[names.index(b"OutErrors")]) + failures6

    def _count(self, column: int) -> int:
        rows = linux.reread(self._counters).split(b"\n")[2:-1]
        return sum(int(row.rpartition(b":")[2].split()[column]) for row in rows)

    def packets_by_port(self) -> dict[str, int]:
        """Sent and received."""
        rows = (row.rpartition(b":") for row in linux.reread(self._counters).split(b"\n")[2:-1])
        return {os.fsdecode(name.strip()): sum(map(int, counts.split()[1:10:8])) for name, _, counts in rows}

    def packets_sent(self) -> int:
        return self._count(9)

    def bytes_received(self) -> int:
        return self._count(0)
