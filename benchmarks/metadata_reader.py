"""What `metadata.py` runs on each machine, with the system's Python. It prints each feature, or null."""

import json
import re
import socket
import struct
import subprocess
from pathlib import Path

found = {}


def output(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout


def note(name, values):
    values = list(values)
    found[f"{name}, lowest"] = min(values, default=None)
    found[f"{name}, highest"] = max(values, default=None)
    found[f"{name}, spread"] = max(values) - min(values) if values else None


def note_files(name, paths):
    rows = [Path(path).lstat() for path in paths]
    for what in ("atime", "mtime", "ctime"):
        note(f"{name}: {what}", (getattr(row, f"st_{what}_ns") for row in rows))
    note(f"{name}: inode", (row.st_ino for row in rows))


def births(paths):
    return (
        [int(re.sub(r"\D", "", time)) for time in output("stat", "-c", "%.9W", *paths).split()]
        if paths
        else []
    )


def text(*paths):
    return "".join(Path(path).read_text(errors="replace") for path in paths)


def matching(*patterns):
    return [path for pattern in patterns for path in Path("/").glob(pattern[1:])]


def dump(protocol, kind, body):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as channel:
        channel.send(struct.pack("=IHH8x", 16 + len(body), kind, 0x301) + body)
        return channel.recv(2**17)


def gaps(handles):
    return max(handles) - min(handles) + 1 - len(handles)


note_files("/proc/sys", matching("/proc/sys/net/ipv4/i*", "/proc/sys/net/ipv4/conf/*/[fr]*"))
found["icmp_echo_ignore_all: mtime"] = Path("/proc/sys/net/ipv4/icmp_echo_ignore_all").stat().st_mtime_ns
note_files("/sys", matching("/sys/class/net/*", "/sys/class/net/*/mtu"))
found["/etc/hostname: mtime"] = Path("/etc/hostname").stat().st_mtime_ns
note_files("/etc", etc := matching("/etc/**/*"))
note("/etc: birth", births(etc))
note_files("top folders", ["/etc", "/root", "/run", "/tmp", "/var", "/var/log", "/usr/local/run"])
found["/etc: gaps in the inodes"] = gaps([path.lstat().st_ino for path in etc])
found["/etc: first inode"] = min(path.lstat().st_ino for path in etc)
found["/etc: empty folders"] = sum(path.is_dir() and not any(path.iterdir()) for path in etc)
found["/etc: device"], found["/sys: device"] = (
    Path("/etc").stat().st_dev,
    Path("/sys/class/net").stat().st_dev,
)
note("mount ids", (int(line.split()[0]) for line in text("/proc/self/mountinfo").splitlines()))

logs = matching("/var/log/*/*.log")
note("logs: birth", births(logs))
found["logs: lines of systemd"] = text(*logs).count(" systemd: ") if logs else None
note("pids", map(int, text(*matching("/run/**/*.pid")).split()))

links = json.loads(output("ip", "-j", "-d", "link"))
carrying = [link["ifname"] for link in links if "LOWER_UP" in link["flags"] and "link_index" in link]
note("carrier_changes", (int(text(f"/sys/class/net/{name}/carrier_changes")) for name in carrying))
made = [link for link in links if link.get("linkinfo", {}).get("info_kind") in ("bridge", "vxlan")]
last_cable = max(link["ifindex"] for link in links if "link_index" in link)
note(
    "indexes of bridges and tunnels",
    (link["ifindex"] - last_cable * (last_cable < link["ifindex"] < 999) for link in made),
)
stamps = re.findall(
    rb"\x14\0\x06\0\xff{8}(.{4})", dump(socket.NETLINK_ROUTE, 22, b"\2" + bytes(7)), re.DOTALL
)
note("address stamps", (struct.unpack("=I", stamp)[0] for stamp in stamps))
note(
    "qdisc handles",
    (int(n, 16) for n in re.findall(r"^qdisc \w+ (?!0:)(\w+):.* root", output("tc", "qdisc"), re.MULTILINE)),
)

found["nftables: generation"] = struct.unpack_from("!I", dump(12, 0xA10, bytes(4)), 24)[0]
tables = re.findall(
    r"^table (\w+ \S+) \{ # handle (\d+)(.*?)^\}",
    output("nft", "-a", "list", "ruleset"),
    re.DOTALL | re.MULTILINE,
)
handles = [int(handle) for _, handle, _ in tables]
found["nftables: first table's handle"] = min(handles, default=None)
found["nftables: gaps in the tables' handles"] = gaps(handles) if handles else None
within = [[int(handle) for handle in re.findall(r"# handle (\d+)", text)] for _, _, text in tables]
found["nftables: gaps in the rules' handles"] = sum(gaps([0, *each]) for each in within) if within else None

names = {name for name, _, _ in tables}
found["has a NAT table"] = "ip nat" in names
found["has a tap"] = any(link["ifname"].startswith("tap") for link in links)
found["has an extra table"] = bool(names - {"ip filter", "inet filter", "ip6 filter", "ip nat"})
print(json.dumps(found, separators=(",", ":")))
