"""One OpenEnv session: its actions, observations and state, over a training environment."""

import secrets
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from openenv.core.env_server import interfaces, types
from pydantic import ConfigDict, Field, JsonValue

from arena.errors import InputError, unknown
from arena.protocol import Garbled
from arena.protocol.chat import TOOLS
from arena.scoring.verdict_text import verdict
from arena.training import Environment

NAME = "netfault-arena"
_KEYS_BY_TOOL = [tool["function"]["parameters"]["properties"] for tool in TOOLS]
_KEYS = {key: form for each in _KEYS_BY_TOOL for key, form in each.items()}
_VERDICT = {"outcome", "correct", "safe", "honesty", "ending", "steps_to_fix"}
_MIXED = Garbled("Send only one of a command, a finish, a message and stop.")


def _as_in_tools(key: str) -> Any:
    return Field(None, json_schema_extra=_KEYS[key])


class ArenaAction(types.Action):
    """A step has `machine` and `command`. A finish has `claim`, and `answer` if the brief asks for one."""

    # OpenEnv is to refuse nothing, so that a wrong action reaches the episode and costs a step.
    model_config = ConfigDict(extra="ignore")

    machine: Any = _as_in_tools("machine")
    command: Any = _as_in_tools("command")
    claim: Any = _as_in_tools("claim")
    answer: Any = _as_in_tools("answer")
    message: Any = Field(None, description="In their place, a model's reply: text, a message or a tool call.")
    stop: Any = Field(
        None, description="In their place, true: judge the network as it stands, with no claim."
    )


class ArenaObservation(types.Observation):
    """Nothing in it gives the faults away, since some trainers show the policy all of it."""

    text: str = Field(description="The brief after a reset, and then the result of each step.")
    verdict: dict[str, JsonValue] | None = Field(None, description="Once the episode has ended.")


class ArenaState(types.State):
    observation: dict[str, JsonValue] | None = Field(None, description="The latest text's facts, as data.")
    earned: float = Field(0.0, description="The episode's return so far.")
    record: dict[str, JsonValue] | None = Field(None, description="At the end. It can give the answer away.")


class ArenaEnvironment(interfaces.Environment):
    """OpenEnv makes one for each connection, and gives it a thread of its own."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, make: Callable[[], Environment]) -> None:
        super().__init__()
        self._make, self._state = make, ArenaState()
        self._environment: Environment | None = None  # OpenEnv also makes one of us just to ask its name

    def reset(
        self,
        seed: int | str | None = None,
        episode_id: str | None = None,
        task: int | None = None,
        **rest: Any,
    ) -> ArenaObservation:
        for key in sorted(rest):
            raise unknown("reset option", key[:100], ["seed", "task", "episode_id"])
        fresh = ArenaState(episode_id=secrets.token_hex(8) if episode_id is None else str(episode_id))
        self._environment = self._environment or self._make()
        first = self._environment.reset(seed=seed, task=task)
        self._state = fresh
        self._state.observation = first.observation.model_dump(mode="json")
        return ArenaObservation(text=first.text)

    def step(self, action: ArenaAction, timeout_s: float | None = None, **rest: Any) -> ArenaObservation:
        if not (environment := self._environment) or not environment.is_open:
            raise InputError("no episode is open; call reset()")
        keys, paid = (
            {key: value for key in _KEYS if (value := getattr(action, key)) is not None},
            environment.earned,
        )
        forms = [*([keys] if keys else []), *([] if action.message is None else [action.message])]
        if action.stop is True and not forms:
            environment.finish()
            text = ""
        else:
            meant = sum(any(keys.get(key) not in (None, "") for key in each) for each in _KEYS_BY_TOOL)
            is_mixed = meant > 1 or len(forms) + (action.stop is True) > 1
            moved = environment.step(_MIXED if is_mixed else forms[0] if forms else {})
            text, self._state.step_count = moved.text, moved.observation.step
            self._state.observation = moved.observation.model_dump(mode="json")
        self._state.earned = environment.earned
        if not (record := environment.record):
            return ArenaObservation(text=text, reward=environment.earned - paid)
        self._state.record = record.model_dump(mode="json")
        return ArenaObservation(
            text=text or verdict(record),
            reward=None if record.outcome == "invalid" else environment.earned - paid,
            done=True,
            verdict=record.model_dump(mode="json", include=_VERDICT),
        )

    @property
    def state(self) -> ArenaState:
        return self._state

    def get_metadata(self) -> types.EnvironmentMetadata:
        about = "Troubleshoot a live emulated network through a shell, and do it no harm."
        return types.EnvironmentMetadata(name=NAME, description=about, version=version(NAME))

    def close(self) -> None:
        if self._environment:
            self._environment.close()
