"""The connection to a scheduler. This and the relay are all that know dask."""

import asyncio
import logging
import operator
import pkgutil
import secrets
import warnings
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import dask.config
from dask.utils import parse_timedelta
from distributed import Client
from distributed.versions import VersionMismatchWarning

from arena.cluster import ClusterError, relay
from arena.errors import InputError

_CLOSING_SECONDS = 2


class Worker(NamedTuple):
    address: str
    name: str
    threads: int

    def __str__(self) -> str:
        return self.address if self.name == self.address else f"{self.name} ({self.address})"


class Call(NamedTuple):
    """A task on one worker. Dask keeps its result until `drop`."""

    task: Any
    outcome: Future[Any]

    def drop(self) -> None:
        self.outcome.cancel()
        self.task.release()


class Scheduler:
    def __init__(self, address: str, on_event: Callable[[Any], None]) -> None:
        self.address = address
        self.patience = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        self._name, self._numbers = f"arena-{secrets.token_hex(8)}", count()
        # Dask would tell in pages of tracebacks and tables what the arena says in a line.
        for name in ("distributed", "distributed.client"):  # the second has a level of its own
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", category=VersionMismatchWarning)
        try:
            self._connect()
        except (TypeError, RuntimeError, ValueError) as error:
            raise InputError(
                f"dask's settings do not suit {address}; see docs/how-to/cluster.md for TLS ({error!s:.200})"
            ) from None
        except OSError as error:
            cause = error.__cause__ or error
            raise ClusterError(f"no dask scheduler answers at {address} ({cause!s:.200})") from None
        self._loop = self._client.loop.asyncio_loop
        self._client.subscribe_topic(self._name, lambda event: on_event(event[1]))

    def _connect(self) -> None:
        """In two steps, since a failed client that is left unclosed holds up the exit for a minute."""
        self._client: Any = Client.__new__(Client)
        try:
            start: Callable[..., None] = Client.__init__  # which has few type hints
            start(self._client, self.address, name="arena", set_as_default=False, direct_to_workers=False)
        except BaseException:
            self.close()
            raise

    def _soon(self, start: Callable[[], Awaitable[Any]]) -> Future[Any]:
        """On dask's own thread, since its blocking calls wait for ever on a worker that has gone."""

        async def run() -> Any:
            return await start()

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def check(self) -> None:
        if self._client.status != "running":
            raise ClusterError(f"the scheduler at {self.address} is lost")

    def roll_call(self) -> Future[list[Worker]]:
        async def ask() -> list[Worker]:
            found = await asyncio.wait_for(self._client.scheduler.identity(n_workers=-1), self.patience)
            return [Worker(at, str(each["name"]), each["nthreads"]) for at, each in found["workers"].items()]

        return self._soon(ask)

    def _submit(self, worker: Worker, what: str, *call: object) -> Call:
        # Keys that differ only in a number are one group, and the scheduler remembers every group.
        key = (f"{what}-{self._name}", next(self._numbers))
        try:
            task = self._client.submit(*call, key=key, workers=[worker.address], pure=False)
        except Exception:
            self.check()
            raise
        return Call(task, self._soon(lambda: task))

    def door(self, worker: Worker) -> Call:
        """Found by name, so that the scheduler needs no arena, and a worker without one can say so."""
        return self._submit(worker, "door", pkgutil.resolve_name, f"{relay.__name__}:serve")

    def start(self, worker: Worker, door: Call) -> Call:
        return self._submit(worker, "player", operator.call, door.task)

    def send(self, worker: Worker, door: Call, token: str, order: bytes, number: int) -> Call:
        """What the player reports on the way reaches `on_event` with `number`."""
        return self._submit(worker, "order", operator.call, door.task, token, order, self._name, number)

    def halt(self, worker: Worker, token: str, reason: str) -> None:
        self._soon(lambda: self._client.run(relay.halt, token, reason, workers=[worker.address]))

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=_CLOSING_SECONDS)
