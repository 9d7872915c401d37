"""What this machine's kernel and tools can do, found by trying each thing in a lab."""

import re
import shutil
import threading
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from arena.errors import ArenaError
from arena.lab.client import Lab
from arena.lab.daemons.base import DAEMONS
from arena.lab.host import packages
from arena.lab.sandbox.rootfs import ENVIRONMENT
from arena.protocol import Command
from arena.topologies.designs import netarena

# Each program that the lab or a fault runs, and the Debian package that has it.
REQUIRED_TOOLS = {
    "bash": "bash",
    "bwrap": "bubblewrap",
    "ip": "iproute2",
    "bridge": "iproute2",
    "tc": "iproute2",
    "xtables-nft-multi": "iptables",
    "nft": "nftables",
    "sysctl": "procps",
    "tar": "tar",
}


class Feature(NamedTuple):
    module: str  # of the kernel
    trial: str
    required: bool = False  # healthy networks use it
    remedy: str | None = None  # if it is a program, and no module


class Failure(NamedTuple):
    exit_code: int
    said: str


_QDISC = "tc qdisc replace dev lo root"
_CHAIN = "nft 'add table {0} t; add chain {0} t c {{ type filter hook {1} priority 0; }}'"
FEATURES = {
    "iptables": Feature(
        "nft_compat xt_conntrack xt_length ipt_REJECT",
        "iptables -A FORWARD -m conntrack --ctstate INVALID -m length --length 1 -j REJECT",
        required=True,
    ),
    "nftables": Feature(
        "nf_tables nft_ct nft_reject_inet",
        _CHAIN.format("inet", "forward") + " && nft add rule inet t c ct state invalid counter reject",
        required=True,
    ),
    "fifo": Feature("CONFIG_NET_SCH_FIFO", f"{_QDISC} pfifo limit 9", required=True),
    "policy-routing": Feature("CONFIG_IP_MULTIPLE_TABLES", "ip rule add to 192.0.2.1 table 9", required=True),
    "packet-marks": Feature("xt_mark", "iptables -t mangle -A FORWARD -j MARK --set-mark 1"),
    "nat": Feature("xt_nat nft_chain_nat", "iptables -t nat -A OUTPUT -d 192.0.2.1 -j DNAT --to 192.0.2.2"),
    "notrack": Feature("xt_CT", "iptables -t raw -A OUTPUT -j CT --notrack"),
    "bridge-filter": Feature("CONFIG_NF_TABLES_BRIDGE", _CHAIN.format("bridge", "forward")),
    "ingress-filter": Feature("CONFIG_NF_TABLES_NETDEV", _CHAIN.format("netdev", "ingress device lo")),
    "tbf": Feature("sch_tbf", f"{_QDISC} tbf rate 1mbit burst 2000 limit 2000"),
    "htb": Feature(
        "sch_htb cls_u32", f"{_QDISC} handle 1: htb && tc filter add dev lo u32 match u32 0 0 flowid 1:1"
    ),
    "mirred": Feature(
        "sch_ingress cls_u32 act_mirred",
        "tc qdisc add dev lo ingress && "
        "tc filter add dev lo ingress u32 match u32 0 0 action mirred egress redirect dev r0-eth1",
    ),
    "netem": Feature("sch_netem", f"{_QDISC} netem delay 1ms"),
    "counting": Feature(
        "nft_numgen", _CHAIN.format("ip", "output") + " && nft add rule ip t c numgen inc mod 9 0"
    ),
    "wires": Feature(
        "nft_fwd_netdev nft_hash",
        _CHAIN.format("netdev", "ingress device lo")
        + " && nft add rule netdev t c ip saddr 192.0.2.1 jhash ip saddr mod 2 seed 1 0 fwd to r0-eth1",
    ),
    "ipsec": Feature("xfrm_user", "ip xfrm policy add dst 192.0.2.1/32 dir fwd action block"),
    "vxlan": Feature("vxlan", "ip link add vx type vxlan id 1 dstport 4789"),
    "macvlan": Feature("macvlan", "ip link add mv link r0-eth1 type macvlan"),
    "vlans": Feature(
        "8021q CONFIG_BRIDGE_VLAN_FILTERING",
        "ip link add v7 link r0-eth1 type vlan id 7 && ip link add vb type bridge vlan_filtering 1",
    ),
    "ipv6": Feature("ipv6", "test -e /proc/sys/net/ipv6"),
    **{unit: Feature("", daemon.trial, remedy=daemon.remedy) for unit, daemon in DAEMONS.items()},
}

# Some networks are built of these four. The other features of the kernel only add faults and traffic.
OF_NETWORKS = ("nat", "vxlan", "macvlan", "ipv6")
OPTIONAL = frozenset(
    name for name, each in FEATURES.items() if not (each.required or each.remedy or name in OF_NETWORKS)
)

# A line for each: its name, its exit code, and the start of its errors.
_TRY = r"""said=$( ({1}) 2>&1 >/dev/null); printf '%s %d %.300s\n' {0} $? "${{said//$'\n'/ }}";"""
_lock = threading.Lock()


def is_installed(tool: str) -> bool:
    return shutil.which(tool, path=ENVIRONMENT["PATH"]) is not None


@cache
def _try_all() -> dict[str, Failure]:
    if absent := sorted({package for tool, package in REQUIRED_TOOLS.items() if not is_installed(tool)}):
        raise ArenaError(f"system packages are missing; {packages.install(absent)}")
    script = "\n".join(_TRY.format(name, feature.trial) for name, feature in FEATURES.items())
    with Lab(*netarena.build(1, 1)) as lab:
        result = lab.run(Command(netarena.ROUTER, script))
    rows = re.findall(r"^(\S+) (\d+) (.*)", result.output, re.MULTILINE)
    if [name for name, _, _ in rows] != list(FEATURES):
        raise ArenaError(f"cannot run a command in a jail ({result.output.strip():.200}); run `arena doctor`")
    return {name: Failure(int(code), said.strip()) for name, code, said in rows if int(code)}


def failures() -> Mapping[str, Failure]:
    """How the trial of each missing feature ended."""
    with _lock:
        return _try_all()


def missing() -> frozenset[str]:
    return frozenset(failures())


def require_basics() -> None:
    if lacking := sorted(name for name in missing() if FEATURES[name].required):
        raise ArenaError(f"this machine lacks {', '.join(lacking)}; run `arena doctor` for the remedy")
