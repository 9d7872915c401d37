"""What a client asks for: NetArena's request, with a few keys of our own."""

import json
from typing import Annotated, Any, Literal, Self, TypeVar

from a2a.types import Message
from google.protobuf.json_format import MessageToDict
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from arena.agents.a2a.prompt import PromptType
from arena.errors import InputError, explain
from arena.generation.netarena_file import MAX_HOSTS
from arena.settings import DrawSettings, EpisodeSettings, Names
from arena.suites import chosen_suites
from arena.topologies.filespec import names_a_file

Model = TypeVar("Model", bound=BaseModel)

MAX_ITERATIONS = 100
MAX_QUERIES = 1500
_NETARENA_KEYS = {"num_queries", "num_switches", "num_hosts_per_subnet"}
_SUITE_KEYS = {"network", "tasks", "size", "topology", "faults"}
_FORM = '{"participants": {"route_operator": URL}, "config": {...}}'


def _a_number_is_its_text(seed: object) -> object:
    # A data part makes every number a float, which holds a whole one only so far.
    is_whole = type(seed) is float and seed.is_integer() and abs(seed) < 2**53
    return f"{seed:.0f}" if is_whole else str(seed) if type(seed) is int else seed


Place = Annotated[str, Field(min_length=1, max_length=500)]
Seed = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_a_number_is_its_text)]


class Config(BaseModel):
    # NetArena passes over unknown keys, so scenarios have them. They are named in the result.
    model_config = ConfigDict(frozen=True, extra="allow")

    num_queries: Annotated[int, Field(ge=1, le=MAX_QUERIES // 15)] = 1
    num_switches: Annotated[int, Field(ge=1, le=MAX_HOSTS)] = 2
    num_hosts_per_subnet: Annotated[int, Field(ge=1, le=155)] = 1
    max_iterations: Annotated[int, Field(ge=1, le=MAX_ITERATIONS)] = 10
    prompt_type: PromptType = "zeroshot_base"
    benchmark_path: Place | None = None
    regenerate_benchmark: bool = False
    output_dir: Place = "results"

    seed: Seed | None = None
    suite: Names = "netarena"
    network: Names | None = None
    tasks: Annotated[int, Field(ge=1, le=MAX_QUERIES)] = 20
    size: str | int | None = None
    topology: str | None = None
    faults: int | None = None
    observe: Literal["matrix", "complaint"] | None = None
    isolated: bool = False
    workers: Annotated[int, Field(ge=1, le=8)] = 1
    reply_seconds: Annotated[float, Field(gt=0, le=3600)] = 300

    @field_validator("topology")
    @classmethod
    def _names_no_file(cls, topology: str | None) -> str | None:
        # A client must not make the server read a file, and a Mininet one would be run.
        if topology is not None and names_a_file(topology):
            raise ValueError("a request takes the name of a family, and never a file")
        return topology

    @model_validator(mode="after")
    def _fits_its_suite(self) -> Self:
        chosen_suites(DrawSettings(suite=self.suite, network=self.network))
        foreign, own = _SUITE_KEYS, _NETARENA_KEYS
        if self.suite != "netarena":
            foreign, own = own, foreign
        if misplaced := foreign & self.model_fields_set:
            raise ValueError(f"the suite {self.suite} takes {', '.join(sorted(own))}, not {min(misplaced)}")
        if self.num_switches * self.num_hosts_per_subnet > MAX_HOSTS:
            raise ValueError(f"the network has more than {MAX_HOSTS} hosts")
        return self

    @property
    def ignored(self) -> list[str]:
        return sorted(ascii(key)[1:-1][:60] for key in self.model_extra or ())

    @property
    def episode(self) -> EpisodeSettings:
        return EpisodeSettings(max_steps=self.max_iterations, observe=self.observe, isolated=self.isolated)

    def episode_with(self, own: int | None) -> EpisodeSettings:
        """The tasks' `own` limit stands in for NetArena's, unless the request gives one."""
        is_given = "max_iterations" in self.model_fields_set
        return self.episode if is_given or own is None else self.episode.model_copy(update={"max_steps": own})

    @property
    def draw(self) -> DrawSettings:
        return DrawSettings(
            **self.model_dump(include={"suite", "network", "size", "topology", "faults"}, exclude_none=True)
        )


class SkillRequest(BaseModel):
    """A skill reads `config` for itself."""

    participants: dict[str, Annotated[str, Field(max_length=500)]]
    config: dict[str, Any] = {}

    @classmethod
    def of(cls, message: Message) -> Self:
        data = [MessageToDict(part.data) for part in message.parts if part.HasField("data")]
        text = "\n".join(part.text for part in message.parts).strip()
        try:
            return cls.model_validate(data[0] if data and not text else json.loads(text))
        except ValidationError as error:
            raise InputError(f"{explain(error)}; a request is {_FORM}") from None
        except (ValueError, RecursionError):
            raise InputError(f"the message is not JSON; a request is {_FORM}") from None


def read_config(model: type[Model], config: dict[str, Any]) -> Model:
    try:
        return model.model_validate(config)
    except ValidationError as error:
        raise InputError(f"config: {explain(error)}") from None
