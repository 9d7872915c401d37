"""A Kathará lab: lab.conf, with a start-up script and a folder of files for each device."""

import re
import shlex
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from arena.errors import InputError
from arena.topologies.files.parsed import some
from arena.topologies.labs.folder import Folder
from arena.topologies.labs.written import Device, Segment, Socket, Written, check_size

_SETTING = re.compile(r"""(\w{1,60})\[(\w{1,30})] ?= ?(?:"([^"]*)"|'([^']*)'|([^"'#]++))\s*+(?:#.*)?""")
_DOMAIN = re.compile(r"(\w{1,60})(?:/((?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}))?")
_REPEATABLE = ("exec", "sysctl", "env")
# These are about the container or its terminal, and not about the network.
_IDLE = ("mem", "cpus", "num_terms", "shell", "ulimit", "privileged", "port")
_UNSUPPORTED = ("bridged", "entrypoint", "args", "volume")
_YES, _NO = ("true", "yes", "y", "t", "on", "1"), ("false", "no", "n", "f", "off", "0")

Options = dict[str, list[str]]


def _is_on(value: str, where: str) -> bool:
    if value.lower() not in (*_YES, *_NO):
        raise InputError(f"{where}: {value!r:.40} must be true or false")
    return value.lower() in _YES


def _in_starting_order(written: Written, folder: Folder) -> None:
    if not folder.has("lab.dep"):
        return
    order = TopologicalSorter[str](dict.fromkeys(written.devices, ()))
    for number, line in enumerate(folder.short_text("lab.dep").split("\n"), start=1):
        name, _, first = line.partition("#")[0].partition(":")
        later, earlier = dict.fromkeys(name.split()), dict.fromkeys(first.split())
        if unknown := [each for each in (*later, *earlier) if each not in written.devices]:
            raise InputError(f"{folder.root / 'lab.dep'}, line {number}: lab.conf has no {unknown[0]!r:.40}")
        for each in later:
            order.add(each, *earlier)
    try:
        written.devices = {name: written.devices[name] for name in order.static_order()}
    except CycleError as error:
        raise InputError(f"{folder.root / 'lab.dep'}: {some(error.args[1])} wait for each other") from None


def _equip(name: str, device: Device, options: Options, folder: Folder) -> None:
    if folder.find(name).is_dir():
        folder.copy(name, "", device.files)
    settings = "\n".join(f"sysctl -qw {shlex.quote(each)}" for each in options["sysctl"])
    device.add_script(f"{name}[sysctl]", settings)
    exported = "".join(f"export {shlex.quote(each)}; " for each in options["env"])
    for file in ("shared.startup", f"{name}.startup"):
        if text := folder.text_if_any(file):
            device.add_script(file, text, exported)
    if options["exec"]:
        device.add_script(f"{name}[exec]", "\n".join(options["exec"]), exported)
    if folder.find("shared").is_dir() and any("/shared" in script.text for script in device.scripts):
        folder.copy("shared", "/shared", device.files)


def read(folder: Folder, file: str) -> Written:
    written = Written(str(folder.root / file))
    options: dict[str, Options] = defaultdict(lambda: defaultdict(list))
    domains: dict[str, list[Socket]] = defaultdict(list)
    unsupported: dict[str, None] = {}
    interfaces = 0
    for number, line in enumerate(map(str.strip, folder.text(file).split("\n")), start=1):
        where = f"{written.where}, line {number}"
        if not line or line.startswith(("#", "LAB_")):
            continue
        if not (found := _SETTING.fullmatch(line)) or found[1] == "shared":
            raise InputError(f'{where}: {line!r:.60} is not of the form pc1[0]="A" or pc1[image]="..."')
        name, key, value = found[1], found[2], (found[3] or found[4] or found[5] or "").strip()
        device = written.devices.setdefault(name, Device(where))
        if key.isdecimal():
            if not (domain := _DOMAIN.fullmatch(value)):
                raise InputError(f"{where}: {value!r:.60} must be a collision domain, such as A or A/MAC")
            mac = domain[2] and domain[2].lower()
            domains[domain[1]].append(Socket(where, name, f"eth{int(key)}", mac))
            interfaces += 1
        elif key == "image":
            device.image, device.where = value, where
        elif key == "ipv6":
            device.has_ipv6 = _is_on(value, where)
        elif key in _REPEATABLE:
            options[name][key].append(value)
        elif key in _UNSUPPORTED:
            unsupported |= {f"{name}[{key}]": None} if value.lower() not in _NO else {}
        elif key not in _IDLE:
            raise InputError(f"{where}: Kathará has no option {key!r}")
        check_size(written.where, len(written.devices), interfaces)
    written.segments = [Segment(f"net-{name}", sockets) for name, sockets in domains.items()]
    _in_starting_order(written, folder)
    for name, device in written.devices.items():
        _equip(name, device, options[name], folder)
    if unsupported:
        written.remarks.append(f"these options have no effect: {some(list(unsupported))}")
    if folder.text_if_any("lab.ext").strip():
        written.remarks.append("left out the interfaces of lab.ext, since nothing leaves the lab")
    return written
