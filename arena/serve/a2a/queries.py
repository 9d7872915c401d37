"""An assessment's queries: drawn as NetArena draws them, drawn from one of our suites, or read from a file.

Each is made and gated only when its turn comes, so that a large assessment starts at once and stays small.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Any

from arena.errors import InputError
from arena.faults.catalogue import kinds
from arena.faults.netarena import TYPES, Detail
from arena.generation import task_file
from arena.generation.draw import checked_seed, fresh_seed
from arena.generation.gates import gate, unavailable_kinds
from arena.jobs.fault_gates import Rejected
from arena.runner.task_source import DrawnTasks, Gated, TaskSource, gated
from arena.serve.a2a.folder import ServerFolder
from arena.serve.a2a.request import MAX_ITERATIONS, MAX_QUERIES, Config
from arena.settings import largest_limit
from arena.topologies.designs.netarena import router_port, subnet

_USUAL_FILE = "error_config.json"
_FILE_BYTES = 32 * 2**20
_ATTEMPTS = 12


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


class _AsNetArena(TaskSource):
    def __init__(self, seed: str, config: Config) -> None:
        self._seed, self._config = seed, config
        mixes = [mix for count in (1, 2) for mix in combinations(TYPES, count)]
        self._mixes = [mix for mix in mixes for _ in range(config.num_queries)]
        self._unavailable = {
            name: why for name, why in unavailable_kinds().items() if kinds()[name].suite == "netarena"
        }
        shape = config.model_dump(include={"suite", "num_queries", "num_switches", "num_hosts_per_subnet"})
        super().__init__(len(self._mixes), {"seed": seed, "draw": shape, "unavailable": self._unavailable})

    def _draw(self, mix: Sequence[str], rng: Random) -> dict[str, object]:
        details = []
        for fault_type in mix:
            methods = [name for name in kinds() if name.startswith(f"{fault_type}:")]
            kind = rng.choice([name for name in methods if name not in self._unavailable] or methods)
            details.append(_errordetail(kind, Detail.drawn(self._config.num_switches, rng)))
        return {
            **self._config.model_dump(include={"num_switches", "num_hosts_per_subnet"}),
            "errornumber": len(mix),
            "errortype": list(mix) if mix[1:] else mix[0],
            "errordetail": details if mix[1:] else details[0],
        }

    def gate(self, index: int) -> Gated:
        mix = self._mixes[index]
        replaced: list[str] = []
        for attempt in range(_ATTEMPTS):
            query = self._draw(mix, Random(f"{self._seed}/{index}/{attempt}"))
            try:
                return Gated(gate(task_file.entry_of(index, query).task), None, Counter(replaced), query)
            except Rejected as failure:
                replaced.append(failure.reason)
        return Gated(None, str(Rejected(f"no usable {'+'.join(mix)} could be drawn", replaced[-1])))


class _FromSuite(DrawnTasks):
    def gate(self, index: int) -> Gated:
        try:
            return super().gate(index)
        except InputError as error:  # without its remedy, which names flags
            return Gated(None, str(error).partition(";")[0])


def _own_limit(written: object) -> int | None:
    """An entry is checked only when its turn comes, so this takes only what a request could ask for too."""
    limit = written.get("max_steps") if isinstance(written, dict) else None
    return min(limit, MAX_ITERATIONS) if type(limit) is int and limit > 0 else None


class _FromFile(TaskSource):
    def __init__(self, path: Path, name: str) -> None:
        if not path.is_file() or path.stat().st_size > _FILE_BYTES:
            raise InputError(f"benchmark_path must name a file of at most {_FILE_BYTES // 2**20} MiB")
        self._values = [value for _, value in task_file.each_entry(path, MAX_QUERIES)]
        super().__init__(len(self._values), {"seed": None, "task_file": name})
        self.max_steps = largest_limit(map(_own_limit, self._values))

    def gate(self, index: int) -> Gated:
        return gated(task_file.entry_of(index, self._values[index]))._replace(query=self._values[index])


def choose(config: Config, folder: ServerFolder) -> tuple[TaskSource, Path | None]:
    """And where to save them. As in NetArena, a file that is there is used, unless it is regenerated."""
    name = config.benchmark_path or _USUAL_FILE
    asks_for_a_draw = config.seed is not None or "suite" in config.model_fields_set
    if config.benchmark_path or not (asks_for_a_draw or config.regenerate_benchmark):
        path = folder.locate("benchmark_path", name)
        if path.exists() and not config.regenerate_benchmark:
            if asks_for_a_draw:
                raise InputError(
                    f"seed and suite are for drawing, but {name} exists; set regenerate_benchmark"
                )
            return _FromFile(path, name), None
    seed = checked_seed(config.seed or fresh_seed())
    drawn = (
        _AsNetArena(seed, config)
        if config.suite == "netarena"
        else _FromSuite(seed, config.tasks, config.draw)
    )
    if config.benchmark_path is None:  # or one client's draw would become every later client's
        return drawn, None
    folder.check_benchmark(path)
    return drawn, path


def as_file(written: Sequence[Any]) -> Iterator[bytes]:
    """NetArena can read its own kind of queries back, and `--task-file` reads both."""
    if "errortype" in written[0]:
        yield f"{json.dumps({'queries': written}, indent=4)}\n".encode()
    else:
        yield from (f"{json.dumps(task)}\n".encode() for task in written)
