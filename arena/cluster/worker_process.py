"""The process that does one run's work on one worker. It dies with the worker, and its labs with it."""

import os
import pickle
import shutil
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from arena.agents.agent import LoadedAgent
from arena.cluster import agent_files, compatibility
from arena.cluster.messages import DrawTask, Gate, LoadAgents, Order, Play, Recipe, Unfit, elsewhere
from arena.errors import ArenaError, InputError
from arena.generation.draw import Draw
from arena.generation.task_file import NamedTask
from arena.lab import features
from arena.runner import agent_specs, play
from arena.runner.budget import Budget
from arena.runner.task_source import Gated, gated
from arena.scoring.record import EpisodeRecord
from arena.task import Task

Notify = Callable[[float | None], None]


class _Share(Budget):
    """The run's budget as it stood when the episode was sent. The run is told of every charge."""

    def __init__(self, order: Play, player: "WorkerProcess", notify: Notify) -> None:
        super().__init__(order.max_cost, order.spent)
        self._player, self._notify = player, notify

    @property
    def objection(self) -> str | None:
        return self._player.halted or super().objection

    def charge(self, cost: float | None) -> None:
        super().charge(cost)
        self._notify(cost)


def _check_health() -> None:
    """A broken machine fails quickly, and so would be given most of the run."""
    if reason := compatibility.breakdown():
        raise Unfit(reason)


class WorkerProcess:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._agents: dict[str, LoadedAgent] = {}
        self._draw: Draw | None = None
        self._preparing = threading.Lock()  # or one thread would read a file that another is writing
        self.halted: str | None = None  # why no more may be spent

    def _load(self, order: LoadAgents) -> list[LoadedAgent]:
        with suppress(OSError):
            os.chdir(order.directory)
        spares = [self._folder / f"agent-{number}" for number in range(len(order.agents))]
        try:
            found = agent_specs.load_agents(
                list(map(agent_files.unpack, order.agents, spares)), order.reply_seconds, order.answers
            )
        except InputError as error:
            message = str(error)
            for packed, spare in zip(order.agents, spares, strict=True):
                message = message.replace(f"{spare}/", f"{packed.folder}/")
            raise InputError(message) from None
        self._agents = {each.name: each for each in found}
        return [each._replace(make=elsewhere, voice=None) for each in found]

    def _prepare(self, recipe: Recipe) -> Draw:
        try:
            here = {
                kind: agent_files.unpack(packed, self._folder / f"kind-{number}").argument
                for number, (kind, packed) in enumerate(recipe.plugins.items())
            }
            kinds = tuple(here.get(kind, kind) for kind in recipe.settings.kinds)
            draw = Draw(recipe.seed, 1, recipe.settings.model_copy(update={"kinds": kinds}))
        except ArenaError as error:  # such as a plug-in that is not installed here
            raise Unfit(str(error)) from None
        draw.settings = draw.settings.model_copy(update={"kinds": recipe.settings.kinds})
        draw.kinds = [kind for kind in draw.kinds if kind.name in recipe.kinds]
        for key in recipe.origin.keys() - {"unavailable"}:
            if (found := draw.origin.get(key)) != recipe.origin[key]:
                raise Unfit(f"it would draw other tasks, with {key} {found!s:.200}")
        return draw

    def _draw_task(self, order: DrawTask) -> Gated:
        recipe = order.recipe
        with self._preparing:
            draw = self._draw = self._draw or self._prepare(recipe)
        task, replaced = draw.task(order.number)
        lacking = features.missing() - recipe.missing
        if lacking and any(reason.startswith("this machine") for reason in replaced):
            raise Unfit(f"it would draw other tasks, since it lacks {', '.join(sorted(lacking))}")
        return Gated(task, replaced=replaced)

    def _play(self, order: Play, notify: Notify) -> list[EpisodeRecord]:
        match = play.Match(Task.model_validate_json(order.task), self._agents[order.agent])
        records = play.paid_attempts(match, order.settings, _Share(order, self, notify))
        if records[-1].outcome == "invalid":
            _check_health()
        return records

    def _obey(self, order: Order, notify: Notify) -> object:
        if isinstance(order, LoadAgents):
            return self._load(order)
        if isinstance(order, Play):
            return self._play(order, notify)
        try:
            if isinstance(order, Gate):
                task = Task.model_validate_json(order.task)
                result = gated(NamedTask("", task, is_frozen=order.is_frozen))
            else:
                result = self._draw_task(order)
            return result.task and result.task.to_json(), *result[1:]
        except ArenaError:
            _check_health()
            raise

    def _answer(self, request: bytes, line: Connection) -> object:
        """The relay has none of the arena's classes, so it gets only plain values."""
        if not request:
            profile = compatibility.Profile.of_this_machine()
            profile.broken = profile.broken or compatibility.breakdown()
            return profile.model_dump_json()
        costs: list[float | None] = []

        def notify(cost: float | None) -> None:
            line.send((False, [len(costs), cost]))
            costs.append(cost)

        try:
            result = self._obey(pickle.loads(request), notify)
        except ArenaError as error:
            kind = next(kind for kind in (Unfit, InputError, ArenaError) if isinstance(error, kind))
            result = kind(str(error))
        except Exception as error:
            traceback.print_exc()  # into the worker's log
            result = ArenaError(f"{type(error).__name__}: {error}")
        return pickle.dumps(result), costs

    def serve(self, descriptor: int) -> None:
        with Connection(descriptor) as line, suppress(EOFError, ConnectionError):
            line.send((True, self._answer(line.recv_bytes(), line)))


def main(requests: socket.socket, folder: Path) -> None:
    player = WorkerProcess(folder)
    requests.set_inheritable(False)
    try:
        while (received := socket.recv_fds(requests, 4096, 1))[0]:
            message, descriptors, *_ = received
            if descriptors:
                os.set_inheritable(descriptors[0], False)
                threading.Thread(target=player.serve, args=descriptors, daemon=True).start()
            else:
                player.halted = message.decode()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)  # with whatever its agents have started


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
