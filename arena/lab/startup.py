"""Runs the scripts with which the nodes of a user's lab start, and says where one fails or hangs."""

import re
import time
from collections.abc import Callable, Iterator

from arena.errors import TaskError
from arena.lab.limits import MEMORY_BYTES, PROCESSES, SCRIPT_SECONDS, SCRIPTS_SECONDS
from arena.lab.messages import Result
from arena.lab.sandbox.rootfs import PREAMBLE
from arena.topologies.model.network import Network, Script

# On one line with the script's first, so that its lines keep their numbers.
_PRELUDE = "; ".join(
    (
        f"source {PREAMBLE}",
        "set -E",
        "trap '_was=$_at _at=$LINENO' DEBUG",
        r"""trap 'printf "\n\036failed %d\n" $LINENO' ERR""",
        r"""trap 'printf "\n\036stopped %d\n" $_was; exit 130' INT""",
    )
)
_MARK = re.compile(r"\n\x1e(\w+) (\d+)\n")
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


def _failures(script: Script, output: str) -> Iterator[tuple[str, str, str, str]]:
    """How each ended, its place, its command, and the last that it printed."""
    lines, parts = script.text.split("\n"), _MARK.split(output)
    for said, how, number in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        command = " ".join("".join(lines[int(number) - 1 : int(number)]).split())
        last = " ".join(" ".join(said.strip().splitlines()[-2:]).split())
        place = f"{script.name}, line {number}" if len(lines) > 1 else script.name
        yield how, place, command, re.sub(r"^bash: (-c: )?line \d+: ", "", last)


def _judged(node: str, script: Script, result: Result) -> list[str]:
    remarks, place, doing = [], script.name, ""
    for how, place, command, said in _failures(script, result.output):
        doing = f" in `{command:.100}`" * (how == "stopped")
        for words, naming in _LACKS:
            if words in said and (feature := re.search(naming, command)):
                raise TaskError(f"{place}: {node} needs {feature[1]}, which this machine's kernel lacks")
        remarks.append(f"{place}: `{command:.100}` failed on {node}{f' ({said:.150})' * bool(said)}")
    if result.timed_out:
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
        if remarks and not rest:
            raise TaskError(remarks[-1])
        said = f": {rest[-200:]}" * bool(rest)
        raise TaskError(f"{script.name} ended on {node} with exit code {result.exit_code}{said}")
    return remarks


def run_all(network: Network, run: Callable[[str, str, float], Result]) -> list[str]:
    """One after another. A script goes on after a command that fails, and each such gets a remark."""
    remarks, deadline = [], time.monotonic() + SCRIPTS_SECONDS
    for node in network.nodes:
        for script in node.scripts:
            if time.monotonic() > deadline:
                raise TaskError(f"the lab's scripts took over {SCRIPTS_SECONDS} s before {script.name}")
            result = run(node.name, f"{_PRELUDE}; {script.first}{script.text}", SCRIPT_SECONDS)
            remarks += _judged(node.name, script, result)
    return remarks
