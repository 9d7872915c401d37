"""Reads task files, ours and NetArena's, and proves their tasks on this machine."""

import json
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from arena.errors import InputError, explain
from arena.generation import incident_file
from arena.generation.gates import confirm, gate, numbered
from arena.generation.netarena_file import Query
from arena.jobs.fault_gates import Rejected
from arena.jsonfile import read_values
from arena.lab.daemons.base import check_daemons
from arena.parallel import in_order
from arena.settings import MAX_TASKS
from arena.task import FORMAT, Task
from arena.topologies.labs.reading import tree_of

MAX_BYTES = 512 * 2**20
_QUERY_NODES = 20_000  # in all the different networks that a file's queries expand to


class NamedTask(NamedTuple):
    name: str  # by which the user can find it in the file
    task: Task
    remarks: Sequence[str] = ()
    is_frozen: bool = False  # in a public set, from which no later gate may take it


class Checked(NamedTuple):
    name: str
    task: Task
    left_out: str | None  # the reason

    @property
    def remarks(self) -> list[str]:
        if self.left_out:
            return [f"left out {self.name}: {self.left_out}"]
        inert = (fault.kind for fault in self.task.stage.faults if fault.inert)
        return [f"kept {self.name}, whose fault {kind} is inert" for kind in inert]


def _values(path: Path) -> Iterator[tuple[str, object]]:
    for where, value in read_values(path, MAX_BYTES):
        if isinstance(value, dict) and "queries" in value:
            if not isinstance(queries := value["queries"], list):
                raise InputError(f"{where}: `queries` must be a list")
            yield from ((f"{path}, query {number}", query) for number, query in enumerate(queries, start=1))
        else:
            yield where, value


def _is_an_incident(path: Path) -> bool:
    """Tasks can be written to a file of any name."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return False
    with suppress(OSError):
        if path.is_file():  # a look into a pipe would use it up
            with path.open("rb") as file:
                return not file.read(10).startswith(b'{"format"')
    return True


def entry_of(index: int, value: object) -> NamedTask:
    if isinstance(value, dict) and "format" in value:
        if isinstance(value["format"], int) and value["format"] > FORMAT:
            raise ValueError(f"the task has format {value['format']!s:.20}; upgrade the arena to read it")
        task = Task.model_validate(value)
        check_daemons(task.network)
        return NamedTask(f"task {task.id}", task)
    if isinstance(value, dict) and not value.keys().isdisjoint(Query.model_fields):
        task = Query.model_validate(value).task(index)
        return NamedTask(f"query {index + 1} ({' + '.join(fault.kind for fault in task.stage.faults)})", task)
    raise ValueError("neither a task from `arena generate` nor a query from NetArena's error_config.json")


def each_entry(path: Path, most: int = MAX_TASKS) -> Iterator[tuple[NamedTask, object]]:
    """Each with the value from which `entry_of` made it."""
    if _is_an_incident(path):
        value, lines = tree_of(path)
        task, remarks = incident_file.task_of(value, path, lines)
        yield NamedTask(f"the incident {path.name}", task, remarks), json.loads(task.to_json())
        return
    values = list(islice(_values(path), most + 1))
    if not 1 <= len(values) <= most:
        raise InputError(
            f"{path} holds {'too many' if values else 'no'} tasks; it must hold from 1 to {most}"
        )
    ids: set[str] = set()
    sizes: set[tuple[int, int]] = set()
    for index, (where, value) in enumerate(values):
        try:
            entry = entry_of(index, value)
        except ValueError as error:
            reason = explain(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{where}: {reason}") from None
        if entry.task.id in ids:
            raise InputError(f"{where}: an earlier task has the id {entry.task.id} too")
        ids.add(entry.task.id)
        if isinstance(value, dict) and "format" not in value:
            network = entry.task.network
            sizes.add((len(network.nodes), len(network.of_kind("switch"))))
            if sum(nodes for nodes, _ in sizes) > _QUERY_NODES:
                raise InputError(
                    f"{where}: the queries' different networks have over {_QUERY_NODES} nodes; split the file"
                )
        yield entry, value


def read_entries(path: Path) -> list[NamedTask]:
    """Checks the whole file. It builds no network, but for an incident's."""
    return [entry for entry, _ in each_entry(path)]


def check(
    entries: list[NamedTask], workers: int | None, tick: Callable[[], None] = lambda: None
) -> list[Checked]:
    def checked(entry: NamedTask) -> Checked:
        try:
            return Checked(entry.name, (confirm if entry.is_frozen else gate)(entry.task), None)
        except Rejected as failure:
            reason = numbered(failure) if entry.task.suite == incident_file.SUITE else str(failure)
            return Checked(entry.name, entry.task, reason)

    return in_order(checked, entries, workers, tick)


def load_tasks(path: str | os.PathLike[str]) -> list[Task]:
    """Read the tasks in a file, and return those that pass the gates on this machine.

    `path` is a file that `arena generate` wrote, NetArena's error_config.json, or an incident in YAML. Each
    task that is left out is named in a warning. Raises `InputError` if the file cannot be read as tasks.
    """
    results = check(entries := read_entries(Path(path)), None)
    for line in (line for entry in entries for line in entry.remarks):
        warnings.warn(line, stacklevel=2)
    for result in results:
        if result.left_out:
            warnings.warn(f"{path}: {result.remarks[0]}", stacklevel=2)
    return [result.task for result in results if not result.left_out]
