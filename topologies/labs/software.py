"""What a lab's images and scripts would run, and what the arena runs in its place."""

import re
from collections import defaultdict
from collections.abc import Iterable

from arena.errors import InputError
from arena.topologies.files.parsed import some
from arena.topologies.labs import ifupdown
from arena.topologies.labs.written import Device
from arena.topologies.model.frr_conf import DAEMONS, conf_files

# Each with a word that its configuration has.
_DAEMONS = {
    "bgpd": "router bgp",
    "ospfd": "ospf",
    "ospf6d": "ospf6",
    "ripd": "router rip",
    "ripngd": "router ripng",
    "isisd": "router isis",
    "vrrpd": "vrrp ",
}
_OTHER_PROTOCOLS = re.compile(
    r"^[ \t]*(router (eigrp|babel|openfabric)|mpls ldp|pbr-map|ip nhrp)\b", re.MULTILINE
)
_IDLE_PROTOCOLS = {"BFD": r"^[ \t]*(\w.* )?bfd\b", "PIM": r"^[ \t]*ip(v6)? pim\b"}
_PLAIN = re.compile(
    r"kathara/(base|core|frr)|frr|alpine|busybox|debian|ubuntu|centos|fedora|rocky|alma|multitool|netshoot"
)
_FORWARDS_BY_ITSELF = re.compile(
    r"quagga|bird|gobgp|exabgp|openbgpd|rustybgp|holo|freertr|vyos|cumulus|/cx|sonic|srlinux|srsim|ceos|xrd"
    r"|crpd|routeros|openwrt|vrnetlab|cisco|juniper|nokia|arista|vpp|\bp4|bmv2|/sdn|\bpox|\bryu|onos|\bovs"
    r"|openvswitch|scion"
)
_VERBS = "(?:start|restart|reload|enable)"
_STARTS = re.compile(
    rf"(?:(?<=^)|(?<=[;&]))[ \t]*(?:sudo )?(?:systemctl (?:--now )?{_VERBS}(?: --now)? ([\w.@-]+)"
    rf"|(?:service |/etc/init\.d/)([\w.-]+) {_VERBS}|/usr/lib/(frr)/(?:frrinit\.sh {_VERBS}|docker-start))"
    r"[ \t]*(?:&[ \t]*$|(?=[;&#]|$))",
    re.MULTILINE,
)
_IFUP = re.compile(r"\bif(up|reload)( +[\w.-]+)+")
_ONLY_COMMENTS = re.compile(r"(\s|#[^\n]*(\n|$))*+")
_USES_IPV6 = re.compile(
    r"[0-9a-fA-F]{1,4}::|(:[0-9a-fA-F]{1,4}){7}/|ip -6 "
    r"|^[ \t]*neighbor \S+ interface|^router (ospf6|ripng)|extended-nexthop",
    re.MULTILINE,
)
_CONFIGURES = re.compile(r"/etc/(frr/(?!daemons)|network/)|.*\.sh$|/[^/]+$").match
_SERVED = {"apache2": 80, "httpd": 80, "nginx": 80, "lighttpd": 80, "ssh": 22, "sshd": 22}  # over TCP


def daemons_for(text: str) -> list[str]:
    """Those that a configuration has a use for."""
    return [daemon for daemon, word in _DAEMONS.items() if word in text]


def uses_ipv6(devices: Iterable[Device]) -> bool:
    """Where it is not used it stays off, since it would only chatter."""
    texts = (
        text
        for each in devices
        for text in (
            *(t for path, t in each.files.items() if _CONFIGURES(path)),
            *(s.text for s in each.scripts),
        )
    )
    return any(map(_USES_IPV6.search, texts))


class Software:
    """Fits one device after another, and collects what it has left out."""

    def __init__(self) -> None:
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)
        self.served: set[int] = set()

    @property
    def remarks(self) -> list[str]:
        return [text.format(some(list(names))) for text, names in self._notes.items()]

    def _check_image(self, name: str, device: Device) -> None:
        image = device.image.lower()
        if _FORWARDS_BY_ITSELF.search(image.partition(":")[0]) and "frr" not in image:
            raise InputError(
                f"{device.where}: {name} has the image {device.image:.80}, "
                "and only plain Linux and FRR can be run"
            )
        if image and not _PLAIN.search(image):
            shown = f"{name} ({device.image:.60})"
            self._notes["these run as plain Linux, without their images' programs: {}"][shown] = None

    def _started(self, name: str, device: Device, found: re.Match[str], is_last: bool) -> str:
        unit = (found[1] or found[2] or found[3]).removesuffix(".service")
        if unit in ("quagga", "zebra"):
            raise InputError(f"{device.where}: {name} starts Quagga, and only plain Linux and FRR can be run")
        if unit == "frr":
            device.runs_frr = True
            # If nothing follows, it starts with the other nodes' daemons, once the faults are in.
            is_idle = is_last and _ONLY_COMMENTS.fullmatch(found.string, found.end())
            return ":" if is_idle else "systemctl start frr"
        if unit == "networking" and ifupdown.PATH in device.files:
            return ":"
        self.served.update(filter(None, [_SERVED.get(unit)]))
        self._notes["these services are not started: {}"][f"{unit} on {name}"] = None
        return ":"

    def _check_frr(self, name: str, device: Device) -> None:
        texts = conf_files(device.files)
        for path, text in texts.items():
            if found := _OTHER_PROTOCOLS.search(text):
                raise InputError(f"{device.where}: {path} of {name} has `{found[1]}`, which cannot be run")
            for protocol in (
                each for each, line in _IDLE_PROTOCOLS.items() if re.search(line, text, re.MULTILINE)
            ):
                self._notes[f"{protocol} does not run on {{}}"][name] = None
        switches = device.files.get(DAEMONS, "")
        if not re.search(r"^[ \t]*frr_profile=", switches, re.MULTILINE):
            is_fast = any(
                re.search(r"^frr defaults datacenter", text, re.MULTILINE) for text in texts.values()
            )
            profile = f'frr_profile="{"datacenter" if is_fast else "traditional"}"\n'
            device.files[DAEMONS] = f"{switches.rstrip()}\n{profile}".lstrip()

    def fit(self, name: str, device: Device) -> None:
        """Refuses what cannot be run, and takes out of its scripts what need not be."""
        self._check_image(name, device)
        uses_ifupdown = ifupdown.PATH in device.files and any(
            _IFUP.search(script.text) or "networking" in script.text for script in device.scripts
        )
        for number, script in enumerate(device.scripts):
            is_last = script is device.scripts[-1]
            text = _STARTS.sub(lambda found: self._started(name, device, found, is_last), script.text)  # noqa: B023
            device.scripts[number] = script.model_copy(
                update={"text": _IFUP.sub(":", text) if uses_ifupdown else text}
            )
        if uses_ifupdown:
            own_ones, device.scripts = device.scripts, []
            where = f"{ifupdown.PATH} of {name}"
            device.add_script(
                f"the commands for {where}",
                ifupdown.script(device.files[ifupdown.PATH], f"{device.where}: {where}"),
            )
            device.scripts += own_ones
        own = [text for path, text in device.files.items() if not path.startswith("/etc/frr/")]
        device.runs_frr |= any("frr" in found[0] for text in own for found in _STARTS.finditer(text))
        if device.runs_frr:
            self._check_frr(name, device)
        elif conf_files(device.files):
            self._notes["these have files for FRR, but do not start it: {}"][name] = None
