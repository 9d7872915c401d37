"""An assessment's queries: drawn as NetArena draws them, drawn from one of our suites, or read from a file.

Each is made and proved only when its turn comes, so that a large assessment starts at once and stays small.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from arena.errors import InputError
from arena.faults.catalogue import kinds
from arena.faults.netarena import TYPES, Detail
from arena.generation import task_file
from arena.generation.draw import Draw, fresh_seed
from arena.generation.gates import gate, unavailable_kinds
from arena.jobs.fault_gates import Rejected
from arena.serve.a2a.folder import Home
from arena.serve.a2a.request import MAX_QUERIES, Config
from arena.task import Task
from arena.topologies.designs.netarena import router_port, subnet

_USUAL_FILE = "error_config.json"
_FILE_BYTES = 32 * 2**20
_ATTEMPTS = 12


class Query(NamedTuple):
    task: Task  # proved
    written: Any  # as a task file holds it
    replaced: Sequence[str] = ()  # why the gates rejected each draw before it


class Queries(NamedTuple):
    total: int
    make: Callable[[int], Query]  # raises Rejected
    origin: dict[str, object]  # for run.json, with the seed
    save_as: Path | None = None


def _errordetail(kind: str, drawn: Detail) -> dict[str, object]:
    fault_type, _, method = kind.partition(":")
    lan, port = subnet(drawn.here), router_port(drawn.here)
    by_type: dict[str, dict[str, object]] = {
        "disable_routing": {"action": "Disable IP forwarding"},
        "disable_interface": {"interface": port},
        "remove_ip": {"interface": port},
        "drop_traffic_to_from_subnet": {"subnet": lan},
        "wrong_routing_table": {
            "from": lan,
            "to": subnet(drawn.other),
            "del_interface": port,
            "add_interface": router_port(drawn.other),
            "to_ip": drawn.via,
        },
    }
    by_kind: dict[str, dict[str, object]] = {
        "disable_routing:4": {"subnet": lan},
        "remove_ip:3": {"wrong_mask": drawn.mask},
        "drop_traffic_to_from_subnet:4": {"delay_ms": drawn.delay_ms},
    }
    return {**by_type[fault_type], "method": int(method), **by_kind.get(kind, {})}


def _as_netarena(config: Config, seed: str) -> Queries:
    mixes = [mix for count in (1, 2) for mix in combinations(TYPES, count) for _ in range(config.num_queries)]
    unavailable = {
        name: why for name, why in unavailable_kinds().items() if kinds()[name].suite == "netarena"
    }

    def draw(mix: Sequence[str], rng: Random) -> dict[str, object]:
        details = []
        for fault_type in mix:
            methods = [name for name in kinds() if name.startswith(f"{fault_type}:")]
            kind = rng.choice([name for name in methods if name not in unavailable] or methods)
            details.append(_errordetail(kind, Detail.drawn(config.num_switches, rng)))
        return {
            "num_switches": config.num_switches,
            "num_hosts_per_subnet": config.num_hosts_per_subnet,
            "errornumber": len(mix),
            "errortype": list(mix) if mix[1:] else mix[0],
            "errordetail": details if mix[1:] else details[0],
        }

    def make(index: int) -> Query:
        replaced: list[str] = []
        for attempt in range(_ATTEMPTS):
            written = draw(mixes[index], Random(f"{seed}/{index}/{attempt}"))
            try:
                return Query(gate(task_file.entry_of(index, written).task), written, replaced)
            except Rejected as failure:
                replaced.append(failure.reason)
        raise Rejected(f"no usable {'+'.join(mixes[index])} could be drawn", replaced[-1])

    shape = config.model_dump(include={"suite", "num_queries", "num_switches", "num_hosts_per_subnet"})
    return Queries(len(mixes), make, {"seed": seed, "draw": shape, "unavailable": unavailable})


def _from_suite(config: Config, seed: str) -> Queries:
    draw = Draw(seed, config.tasks, config.draw)

    def make(index: int) -> Query:
        try:
            task, replaced = draw.task(index)
        except InputError as error:
            raise Rejected(str(error).partition(";")[0]) from None
        return Query(task, json.loads(task.to_json()), list(replaced.elements()))

    return Queries(draw.count, make, draw.origin)


def _from_file(path: Path, name: str) -> Queries:
    if not path.is_file() or path.stat().st_size > _FILE_BYTES:
        raise InputError(f"benchmark_path must name a file of at most {_FILE_BYTES // 2**20} MiB")
    values = [value for _, value in task_file.each_entry(path, MAX_QUERIES)]

    def make(index: int) -> Query:
        return Query(gate(task_file.entry_of(index, values[index]).task), values[index])

    return Queries(len(values), make, {"seed": None, "task_file": name})


def choose(config: Config, home: Home) -> Queries:
    """As in NetArena, a file that is there is used as it is, unless it is to be regenerated."""
    name = config.benchmark_path or _USUAL_FILE
    asks_for_a_draw = config.seed is not None or "suite" in config.model_fields_set
    if config.benchmark_path or not (asks_for_a_draw or config.regenerate_benchmark):
        path = home.locate("benchmark_path", name)
        if path.exists() and not config.regenerate_benchmark:
            if asks_for_a_draw:
                raise InputError(
                    f"seed and suite are for drawing, but {name} exists; set regenerate_benchmark"
                )
            return _from_file(path, name)
    seed = config.seed or fresh_seed()
    if not seed.isprintable():
        raise InputError("a seed must be a number, or up to 200 printable characters")
    drawn = (_as_netarena if config.suite == "netarena" else _from_suite)(config, seed)
    if config.benchmark_path is None:  # or one client's draw would become every later client's
        return drawn
    home.check_benchmark(path)
    return drawn._replace(save_as=path)


def as_file(written: Sequence[Any]) -> Iterator[bytes]:
    """NetArena can read its own kind of queries back, and `--task-file` reads both."""
    if "errortype" in written[0]:
        yield f"{json.dumps({'queries': written}, indent=4)}\n".encode()
    else:
        yield from (f"{json.dumps(task)}\n".encode() for task in written)
