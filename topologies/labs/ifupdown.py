"""A lab's /etc/network/interfaces as the commands that ifupdown would run for it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from arena.errors import InputError

PATH = "/etc/network/interfaces"
_HOOKS = ("pre_up", "up", "post_up")
_KNOWN = (*_HOOKS, "address", "netmask", "gateway", "mtu", "bridge_ports", "vlan_raw_device")
_IDLE = re.compile(r"network|broadcast|dns_\w+|down|\w+_down|bridge_(fd|maxwait)")

_LONGEST_MASK = len("255.255.255.255")  # it is repeated for each address
Options = dict[str, list[str]]


def _stanzas(text: str, where: str) -> list[tuple[str, Options]]:
    found: list[tuple[str, Options]] = []
    for number, line in enumerate(text.split("\n"), start=1):
        key, _, value = " ".join(line.split()).partition(" ")
        if (
            not key
            or key.startswith(("#", "auto", "allow-", "source"))
            or _IDLE.fullmatch(key.replace("-", "_"))
        ):
            continue
        if key == "iface" and re.fullmatch(r"[\w.:-]{1,40}( inet6? (static|manual|loopback))?", value):
            found.append((value.split()[0].partition(":")[0], defaultdict(list)))
        elif key.replace("-", "_") in _KNOWN and found and (key != "netmask" or len(value) <= _LONGEST_MASK):
            found[-1][1][key.replace("-", "_")].append(value)
        else:
            raise InputError(
                f"{where}, line {number}: {line.strip()!r:.60} is not supported; use `ip` in a script"
            )
    return found


def _commands(name: str, options: Options) -> Iterator[str]:
    hooks = {key: [f"IFACE={name}; {line}" for line in options[key]] for key in _HOOKS}
    yield from hooks["pre_up"]
    if tagged := re.fullmatch(r"(.*)\.(\d+)|vlan(\d+)", name):
        parent = tagged[1] or "".join(options["vlan_raw_device"])
        adding = f"ip link add link {parent} name {name} type vlan id {tagged[2] or tagged[3]}"
        yield f"[ -e /sys/class/net/{name} ] || {adding}"
    if options["bridge_ports"]:
        yield f"ip link add name {name} type bridge"
        ports = " ".join(options["bridge_ports"]).split()
        yield from (f"ip link set {port} master {name}" for port in ports if port != "none")
    yield " ".join([f"ip link set {name} up", *(f"mtu {mtu}" for mtu in options["mtu"])])
    mask = "".join(f"/{each}" for each in options["netmask"][:1])
    yield from (f"ip address add {each}{mask * ('/' not in each)} dev {name}" for each in options["address"])
    yield from (f"ip route replace default via {gateway} dev {name}" for gateway in options["gateway"])
    yield from (*hooks["up"], *hooks["post_up"])


def script(text: str, where: str) -> str:
    """Every stanza is brought up. DHCP, and any option that would matter and is not known, is refused."""
    return "\n".join(line for stanza in _stanzas(text, where) for line in _commands(*stanza))
