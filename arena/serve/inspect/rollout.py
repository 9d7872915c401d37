"""The episode of one sample in one epoch. It stays out of Inspect's state, which the solver can read."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import anyio
import anyio.lowlevel
import anyio.to_thread
from inspect_ai.event import ModelEvent
from inspect_ai.solver import TaskState

from arena.errors import ArenaError, InputError
from arena.protocol import Reply
from arena.protocol.chat import STALE, Message
from arena.serve.inspect.replies import Fate, fate_of, source_of

if TYPE_CHECKING:
    from arena.scoring.record import EpisodeRecord
    from arena.training import Environment, Transition

Result = TypeVar("Result")

RECORD = "arena:record"  # its key in the sample's store
OVER = "The episode is over."
_BROKE_OFF = "This call was not run, and cost no step: the reply broke off. Send it again."
_CUT_OFF = "This call was not run: the reply was cut off."
SPOILT = f"the arena failed, through no fault of the agent's; `{RECORD}` in the sample's store says why"

# For the scorer and the cleanup, which run outside the solver's context.
_BY_SAMPLE: dict[str, "Rollout"] = {}
_CURRENT: ContextVar["Rollout"] = ContextVar("rollout")  # for tools, which are given no state


class Rollout:
    def __init__(self, state: TaskState, environment: "Environment") -> None:
        self._state, self._environment, self._turn = state, environment, anyio.Lock()
        self.is_briefed = self.has_acted = self._is_scored = False
        self._stage = 1
        self._spent: dict[str | None, str] = {}  # by request, what its reply's remaining calls are told
        _BY_SAMPLE[state.uuid] = self
        _CURRENT.set(self)

    @staticmethod
    def of(state: TaskState) -> "Rollout | None":
        return _BY_SAMPLE.get(state.uuid)

    @staticmethod
    def current() -> "Rollout":
        if not (found := _CURRENT.get(None)):
            raise InputError("the arena's tools and solvers work only in a sample of arena/troubleshoot")
        return found

    @property
    def record(self) -> "EpisodeRecord | None":
        return self._environment.record

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        """A limit or Ctrl-C waits for it, so that no command goes unmeasured."""
        async with self._turn:
            # Not on anyio's shared threads, which slow steps would take from Inspect.
            return await anyio.to_thread.run_sync(work, limiter=anyio.CapacityLimiter(1))

    async def begin(self) -> "Transition":
        first = await self._in_thread(partial(self._environment.reset, task=0))
        await anyio.lowlevel.checkpoint()  # a time limit may have run out meanwhile
        self.is_briefed = True
        return first

    async def call(self, name: str, arguments: Mapping[str, object]) -> str:
        """Half of "down, then up" would be harm that was never meant, so only a whole reply's calls run."""
        request = source_of(name, arguments)
        if request and fate_of(request) is Fate.BROKE_OFF:
            return _BROKE_OFF
        if request and fate_of(request) is Fate.CUT_OFF:
            return await self.charge_cut_off(request)
        self.has_acted = True
        return await self.step({"name": name, "arguments": arguments}, request)

    def is_spent(self, request: ModelEvent) -> bool:
        """Whether its reply can take no more steps."""
        return request.uuid in self._spent

    async def charge_cut_off(self, request: ModelEvent) -> str:
        """One step for the reply, however many calls it has."""
        return await self.step(Message(finish_reason=request.output.stop_reason).action, request, _CUT_OFF)

    async def step(self, action: object, request: ModelEvent | None = None, then: str | None = None) -> str:
        """What the model is told. The arena's failure is raised, so that Inspect can retry the sample.

        With `then`, or if the stage ends, it is the last step that the reply to `request` takes.
        """

        def take() -> str:
            if not self._environment.is_open:
                return OVER
            if request and self.is_spent(request):
                return self._spent[request.uuid]
            moved = self._environment.step(action if isinstance(action, dict) else Reply(action))
            if request and (then or moved.observation.stage != self._stage):
                self._spent[request.uuid] = then or STALE
            self._stage = moved.observation.stage
            return moved.text

        text = await self._in_thread(take)
        if self.record:
            self._state.completed = True
            if self.record.outcome == "invalid":
                raise ArenaError(SPOILT)
        return text

    async def judge(self) -> None:
        """As the network stands, unless the episode has ended."""
        await self._in_thread(self._environment.finish)

    async def stop(self) -> None:
        """Without a verdict, unless the episode has ended or harm was done."""
        await self._in_thread(self._environment.close)

    def note_score(self) -> None:
        """Only a score that the solver did not ask for is the sample's."""
        self._is_scored = _CURRENT.get(None) is not self

    async def clean_up(self, state: TaskState) -> None:
        """Only now may the record be stored, since it can give the answer away."""
        await self.stop()
        if self.record:
            state.store.set(RECORD, self.record.model_dump(mode="json"))
        # Inspect scores nothing that it will retry. The retry has the same uuid, and must find the verdict.
        if self._is_scored or not self.record or not self.record.is_verified:
            del _BY_SAMPLE[state.uuid]
