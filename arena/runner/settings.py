"""All the options of a run, from flags or from a TOML file."""

import os
import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue, field_validator

from arena.errors import InputError, unknown
from arena.jsonfile import read_text
from arena.protocol import Frozen
from arena.settings import MAX_TASKS, DrawSettings, EpisodeSettings, Settings
from arena.suites import chosen_suites
from arena.task import STAGES
from arena.topologies.filespec import relocated, relocated_kind

_FILE_BYTES = 2**20
_PLURALS = {"agent": "agents", "kind": "kinds"}
_BEFORE_OPTIONS = dict.fromkeys(("llm", "a2a", "claude-code", "codex"), r",\s*(?=[\w-]+=)") | {
    "python": r",\s*(?=[\w-]+=)(?!.*\.py:\w+(?:,|$))",  # a path may hold `,KEY=` too
    "exec": r",\s*(?=files=)",  # and a command anything
}
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]{1,253}|\[[0-9a-f:.]+\]):(\d{1,5})", re.ASCII | re.I)


def _located(folder: Path, file: str) -> Path:
    if "\0" in file:
        raise InputError(f"a path cannot hold a NUL character: {file!r:.100}")
    return folder / os.path.expanduser(file)  # noqa: PTH111 (Path's raises on an unknown user)


class AgentSpec(Frozen):
    """One agent, as the user wrote it."""

    name: str | None = None
    spec: str
    options: dict[str, JsonValue] = Field(default_factory=dict)
    folder: Path = Path()  # from which its relative paths start

    @classmethod
    def parse(cls, text: str) -> "AgentSpec":
        """`[NAME=]SPEC`, where a spec that takes options may go on with `,KEY=VALUE`."""
        labelled = re.fullmatch(r"([^:=]*)=(.*)", text, re.DOTALL)
        spec, options = labelled[2] if labelled else text, {}
        if comma := _BEFORE_OPTIONS.get(spec.partition(":")[0]):
            spec, *pairs = re.split(comma, spec)
            for key, _, value in (pair.partition("=") for pair in pairs):
                if (key := key.replace("-", "_")) in options:
                    raise InputError(f"{key} is given twice for {spec}")
                options[key] = value
        return cls(name=labelled[1].strip() if labelled else None, spec=spec, options=dict(options))

    @property
    def argument(self) -> str:
        return self.spec.partition(":")[2]

    def locate(self, file: str) -> Path:
        return _located(self.folder, file)


class RunSettings(DrawSettings, EpisodeSettings, Settings):
    agents: tuple[AgentSpec, ...] = ()
    tasks: Annotated[int, Field(ge=1, le=MAX_TASKS)] | None = None
    seed: str | None = None
    task_file: Path | None = None
    set: str | None = None  # a public one
    twin: str | None = None  # the public set by whose recipe tasks are drawn
    shard: str | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    reply_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    max_cost: Annotated[float, Field(gt=0)] | None = None
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    cluster: str | None = None
    out: Path | None = None

    @field_validator("seed", mode="before")
    @classmethod
    def _a_number_is_its_text(cls, seed: object) -> object:
        return str(seed) if type(seed) is int else seed

    @field_validator("shard")
    @classmethod
    def _one_of_several(cls, shard: str | None) -> str | None:
        if shard is None:
            return None
        found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", shard)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise ValueError("it must be K/N, with K from 1 to N, such as 2/4")
        return f"{int(found[1])}/{int(found[2])}"

    @field_validator("cluster")
    @classmethod
    def _an_address_or_none(cls, cluster: str | None) -> str | None:
        if cluster in (None, "none"):
            return None
        if not (found := _ADDRESS.fullmatch(cluster)) or not 0 < int(found[1]) < 2**16:
            raise ValueError("it must be a scheduler's address, such as tls://head:8786, or none")
        return cluster

    @property
    def draw(self) -> DrawSettings:
        return DrawSettings(**self.model_dump(include=set(DrawSettings.model_fields)))

    @property
    def episode(self) -> EpisodeSettings:
        return EpisodeSettings(**self.model_dump(include=set(EpisodeSettings.model_fields)))

    @property
    def is_drawn(self) -> bool:
        return self.task_file is None and self.set is None

    def check(self) -> None:
        has_chains = any(STAGES[suite.job].is_one_of_many for suite in chosen_suites(self))
        if self.isolated and self.is_drawn and self.twin is None and not has_chains:
            raise InputError("--isolated is for chains; add --suite chain")
        sources = [flag(name) for name in ("task_file", "set", "twin") if getattr(self, name) is not None]
        if len(sources) > 1:
            raise InputError(f"{' and '.join(sources)} each choose the tasks; give only one")
        drawing = self.model_fields_set & {*["seed"] * (not self.is_drawn), *DrawSettings.model_fields}
        if sources and drawing:
            raise InputError(
                f"{flag(min(drawing))} is for drawing tasks, and cannot be used with {sources[0]}"
            )


def flag(field: str) -> str:
    return "--" + {plural: one for one, plural in _PLURALS.items()}.get(field, field).replace("_", "-")


def _underscored(table: dict[str, Any], renamed: dict[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in table.items():
        if (name := renamed.get(key, key).replace("-", "_")) in found:
            raise InputError(f"{name} is given twice")
        found[name] = value
    return found


def _agent(written: object, folder: Path) -> dict[str, object]:
    table = _underscored(written, {}) if isinstance(written, dict) else {"spec": written}
    if not isinstance(spec := table.pop("spec", None), str):
        raise InputError('each agent needs a spec, such as spec = "llm:openai/gpt-6.1-sol"')
    parsed = AgentSpec.parse(spec)
    name = table.pop("name", parsed.name)
    return {"name": name, "spec": parsed.spec, "options": parsed.options | table, "folder": folder}


def read_config(path: Path) -> dict[str, Any]:
    """The settings that the file gives. Its paths start from its own folder."""
    text = read_text(path, _FILE_BYTES)
    try:
        values = _underscored(tomllib.loads(text), _PLURALS)
        for key in sorted(values.keys() - RunSettings.model_fields.keys()):
            raise unknown("setting", key, RunSettings.model_fields, listed=True)
        for key in values.keys() & _PLURALS.values():
            values[key] = values[key] if isinstance(values[key], list) else [values[key]]
        if "agents" in values:
            values["agents"] = [_agent(written, path.parent) for written in values["agents"]]
        for key, value in values.items():
            if isinstance(value, bool) and RunSettings.model_fields[key].annotation is not bool:
                raise InputError(f"{key} cannot be {str(value).lower()}")  # pydantic would read 1 or 0
            if key in ("task_file", "out") and isinstance(value, str):
                values[key] = _located(path.parent, value)
            if key == "topology" and isinstance(value, str):
                values[key] = relocated(value, partial(_located, path.parent))
            if key == "kinds" and all(isinstance(kind, str) for kind in value):
                values[key] = [relocated_kind(kind, partial(_located, path.parent)) for kind in value]
        settings = RunSettings(**values)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return {key: getattr(settings, key) for key in values}
