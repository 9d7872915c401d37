"""The programs that stand in for the system's own, where those would give a false answer in a jail."""

import shlex
from importlib.resources import files

# Read now, since a sandbox cannot see the package.
TEXTS = {file.name: file.read_text() for file in (files("arena.lab") / "system").iterdir()}
IPTABLES = ("iptables", "iptables-restore", "iptables-save", "ip6tables", "ip6tables-save")
IPERF_SERVER = "iperf3-server"  # the call with which `system/iperf3` asks the lab for one

_BY_HAND = "use `ip link`, `ip address` and `ip route`"
_REFUSALS = {
    # Their rules would escape a reload, and the watch for changes.
    " ".join(name.replace("tables", "tables-legacy") for name in IPTABLES): (
        "this machine's iptables uses nf_tables"
    ),
    "dmesg": (
        "this machine has no kernel log, so a LOG rule's lines go nowhere. Read its counter with"
        " `iptables -nvL`, or use `-j NFLOG --nflog-group 1` (nft: `log group 1`)"
        " and `timeout 3 tcpdump -nli nflog:1`"
    ),
    "ifup ifdown ifquery ifreload netplan networkctl nmcli": _BY_HAND,
    "ufw firewall-cmd": "use `iptables` and `nft`",
    "dhclient dhcpcd": "to try DHCP, use `busybox udhcpc -nqs show-lease -i IF`",
    "resolvectl resolvconf systemd-resolve": "read /etc/resolv.conf, and use `getent hosts NAME`",
    "hostnamectl": "use `hostname`",
    "timedatectl": "use `date`",
    "uptime w": "the machines share one kernel, so none has an uptime or a load of its own; use `date`",
    "busctl loginctl runlevel systemd-analyze systemd-cgls update-rc.d watchfrr.sh": "use `systemctl`",
    "at crontab systemd-run": "nothing that a step starts outlives it, so run the command itself",
    "halt init poweroff shutdown telinit": "a machine that boots from files takes `reboot`",
}
_REFUSING = "\n".join(
    [
        "#!/bin/sh\ncase ${0##*/} in",
        *(f"{names.replace(' ', '|')}) why={shlex.quote(why)} ;;" for names, why in _REFUSALS.items()),
        'esac\necho "${0##*/}: not available; $why" >&2\nexit 1\n',
    ]
)
# Agents type it from habit. They are root already, and the real one cannot work in the jail.
_SUDO = '#!/bin/sh\nwhile case $1 in -[EHnS-]) ;; *) false; esac; do shift; done\nexec env -- "$@"\n'

# By their paths below /usr/local.
SCRIPTS = {
    **{f"lib/units/{name}": TEXTS[name] for name in ("asking", "boot", "client", "init", "processes")},
    **{f"lib/units/{name}": TEXTS[name] for name in ("iperf3", "mtr")},
    **{f"sbin/{name}": TEXTS[name] for name in ("journalctl", "service", "show-lease", "systemctl")},
    f"lib/units/{IPERF_SERVER}": TEXTS["call"],
    "lib/units/cover": '#!/bin/sh\nexec "/usr/local/sbin/${0##*/}" "$@"\n',
    "lib/units/refuse": _REFUSING,
    "sbin/sudo": _SUDO,
}
# Commands, each with the script that it is a link to.
LINKS = {
    **{name: "lib/units/refuse" for names in _REFUSALS for name in names.split()},
    **dict.fromkeys(("frr-reload", "frrinit.sh", "invoke-rc.d", "ovs-ctl"), "sbin/service"),
}
# The same, for those that go on to run the system's own, and so are there only if it is.
WRAPPERS = {
    **dict.fromkeys(
        ("fuser", "killall", "lsof", "netstat", "pgrep", "pidof", "pkill", "ps", "pstree", "ss", "top"),
        "lib/units/processes",
    ),
    **dict.fromkeys(
        ("ovs-appctl", "ovs-dpctl", "ovs-ofctl", "ovs-vsctl", "ovsdb-client", "vtysh"), "lib/units/client"
    ),
    "iperf3": "lib/units/iperf3",
    "mtr": "lib/units/mtr",
}
# Files that people run by their whole paths. Each mount slows every step, so only a lab with the unit has it.
_MANAGERS = ("usr/bin/journalctl", "usr/bin/systemctl", "usr/sbin/service")
_OF_UNITS = {
    "frr": ("usr/lib/frr/frr-reload", "usr/lib/frr/frrinit.sh", "usr/lib/frr/watchfrr.sh"),
    "openvswitch-switch": ("usr/share/openvswitch/scripts/ovs-ctl",),
}


def covered(units: set[str]) -> list[str]:
    return [*_MANAGERS * bool(units), *(path for unit in units for path in _OF_UNITS.get(unit, ()))]


def with_ssh(monitor: str) -> dict[str, str]:
    """What a network with a monitoring host has besides, by the paths below /usr/local."""
    return {**{f"sbin/{name}": TEXTS["ssh"] for name in ("ssh", "scp", "sftp")}, "lib/units/monitor": monitor}


def init_script(unit: str) -> tuple[str, str]:
    """With its path below /etc."""
    return f"init.d/{unit}", f'#!/bin/sh\nexec service {unit} "$@"\n'
