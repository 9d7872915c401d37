"""Runs the scripts with which the nodes of a user's lab start, and says where one fails or hangs."""

import re
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from arena.errors import TaskError
from arena.lab.limits import MEMORY_BYTES, PROCESSES, SCRIPT_SECONDS, SCRIPTS_SECONDS
from arena.lab.messages import Result
from arena.lab.sandbox.rootfs import install
from arena.lab.sandbox.stand_ins import TEXTS
from arena.topologies.model.network import Network, Script

_FOLDER = "lib/starting"  # below /usr/local
_STOOD_IN_FOR = """
    ip tc bridge sysctl iptables ip6tables iptables-legacy ip6tables-legacy ipset brctl systemctl service
    apk apt apt-get dnf yum pip pip3 modprobe
"""
# On one line with the script's first, so that its lines keep their numbers.
_PRELUDE = "; ".join(
    (
        f"PATH=/usr/local/{_FOLDER}:$PATH:/usr/local/bin",
        "exec 9>&1",
        "export _at",
        "set -E",
        "trap '_was=$_at _at=$LINENO' DEBUG",
        r"""trap 'printf "\n\036failed %d \n" $LINENO >&9' ERR""",
        r"""trap 'printf "\n\036stopped %d \n" $_was >&9; exit 130' INT""",
    )
)
_MARK = re.compile(r"\n\x1e(\w+) (\d{1,6}) (.*)\n")
_ONLY_ASKS = re.compile(r" (show|list|get|-C|--check|-L|-S)\b")
# What the kernel says when it lacks something, and where the command names that.
_LACKS = (
    (r"Unknown device type", r"\btype (\w+)"),
    (r"qdisc kind is unknown", r"\b(netem|cake|fq\w*|hfsc|prio|red|sfq|htb|tbf)\b"),
    (r"No such device", r"\btunnel add .*\bmode (\w+)"),
    (r"Operation not supported", r"\b(vlan_filtering|vlan|mpls|seg6\w*)\b"),
    (r"cannot stat /proc/sys/net/mpls", r"(mpls)"),
    (r"missing kernel module", r"(?:-m|--match|-j|--jump) (?!.*(?:-m|--match) )(\w+)"),
    (r"Kernel error received", r"\b(ipset)\b"),
)


class _Event(NamedTuple):
    how: str  # a line has `failed` or was `stopped`, or `system/starting` says `refused` or `skipped`
    place: str
    command: str
    said: str


def _gist(output: str) -> str:
    lines = output.strip().splitlines()
    line = next((each for each in lines[-4:] if "Error" in each), "".join(lines[-1:]))
    return re.sub(r"^bash: (-c: )?line \d+: ", "", " ".join(line.split()))


def _events(script: Script, output: str) -> Iterator[_Event]:
    lines, parts = script.text.split("\n"), _MARK.split(output)
    for before, how, number, rest in zip(*(parts[start::4] for start in range(4)), strict=False):
        command, _, said = rest.partition("\x1f")
        line = " ".join("".join(lines[int(number) - 1 : int(number)]).split())
        place = f"{script.name}, line {number}" if len(lines) > 1 else script.name
        yield _Event(how, place, command or line, said or _gist(before))


def _remarks(node: str, events: list[_Event]) -> Iterator[str]:
    refused = {each.place for each in events if each.how == "refused"}
    for how, place, command, said in events:
        for words, naming in _LACKS:
            if words in said and (feature := re.search(naming, command)):
                raise TaskError(f"{place}: {node} needs {feature[1]}, which this machine's kernel lacks")
        if how == "skipped":
            yield f"skipped `{command:.60}` on {node}, since no package or service of an image is here"
        elif not _ONLY_ASKS.search(command) if how == "refused" else place not in refused:
            yield f"{place}: `{command:.100}` failed on {node}{f' ({said:.150})' * bool(said)}"


def _judged(node: str, script: Script, result: Result) -> list[str]:
    remarks = list(_remarks(node, events := list(_events(script, result.output))))
    if result.timed_out:
        place, doing = next(
            ((e.place, f" in `{e.command:.100}`") for e in events if e.how == "stopped"), (script.name, "")
        )
        raise TaskError(
            f"{place}: {node} still hung{doing} after {SCRIPT_SECONDS} s; a script must end, "
            "and cannot wait for a machine that starts after it"
        )
    if result.over_caps:
        raise TaskError(
            f"{script.name} went past {MEMORY_BYTES // 2**20} MiB or {PROCESSES} processes on {node}"
        )
    if result.exit_code:
        rest = " ".join(_MARK.split(result.output)[-1].split())
        if remarks and not rest and events[-1].how == "failed":  # under `set -e`
            raise TaskError(remarks[-1])
        said = f": {rest[-200:]}" * bool(rest)
        raise TaskError(f"{script.name} ended on {node} with exit code {result.exit_code}{said}")
    return remarks


def run_all(network: Network, run: Callable[[str, str, float], Result]) -> list[str]:
    """One after another. As under its own tool, a script goes on after a command that fails."""
    if network.is_learned:
        install({f"{_FOLDER}/{name}": TEXTS["starting"] for name in _STOOD_IN_FOR.split()})
    remarks, deadline = [], time.monotonic() + SCRIPTS_SECONDS
    for node in network.nodes:
        for script in node.scripts:
            if time.monotonic() > deadline:
                raise TaskError(f"the lab's scripts took over {SCRIPTS_SECONDS} s before {script.name}")
            result = run(node.name, f"{_PRELUDE}; {script.first}{script.text}\n\nexit 0", SCRIPT_SECONDS)
            remarks += _judged(node.name, script, result)
    return remarks
