"""What the presets for coding agents share."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import ValidationError

from arena.errors import InputError, Unreachable, explain, unknown
from arena.programs.command import interpreters_of, on_path
from arena.programs.jail import Ended, Launch
from arena.programs.kind import Kind, Reader
from arena.protocol import Frozen

Options = TypeVar("Options", bound=Frozen)

_GOING_ROUND = 5  # turns without a step
CALL_SECONDS = 3600  # for one call of a tool. The arena has limits of its own
HOW = """
# How to act
The network can be reached only through the tools of the MCP server `arena`. Take each step with its
`run_command`, and call its `finish` when you are done. Nobody will answer a question.
"""


class Events(Reader):
    """Of a program that prints one JSON object a line."""

    def __init__(self) -> None:
        self.failure: str | None = None  # the latest that the provider has not made good
        self.has_ended = False  # by the model's own doing

    def note(self, event: dict[str, Any]) -> None:
        raise NotImplementedError

    def hear(self, line: bytes) -> None:
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):  # another form
            self.note(json.loads(line))

    def provider_failure(self, ended: Ended) -> str | None:
        if self.has_ended and not self.failure:
            return None
        return self.failure or f"the program exited with {ended.exit_code}: {ended.last_line}"

    def silence(self, seconds: float, turns: int) -> Exception:
        """As for an `llm:` agent, the wait is the service's, unless that has kept answering."""
        if turns >= _GOING_ROUND and not self.failure:
            return super().silence(seconds, turns)
        return Unreachable(
            f"no step or finish within {seconds:g} s" + f": {self.failure}" * bool(self.failure)
        )


class Preset(Kind, Generic[Options]):
    scheme: ClassVar[str]
    program: ClassVar[str]
    package: ClassVar[str]  # in npm
    options_type: type[Options]

    is_followed = True
    grace_seconds = 120.0  # it counts its tokens only after the model's last words

    @classmethod
    def read(cls, model: str, given: Mapping[str, object]) -> Options:
        if not re.fullmatch(r"\w[^\s,]{0,299}", model, re.ASCII) or not model.isprintable():
            raise InputError(f"{cls.scheme}:{model:.99} must have the form {cls.scheme}:MODEL[,KEY=VALUE...]")
        for name in sorted(given.keys() - cls.options_type.model_fields.keys()):
            raise unknown(f"{cls.scheme}: option", name, cls.options_type.model_fields, listed=True)
        try:
            return cls.options_type.model_validate(dict(given))
        except ValidationError as error:
            raise InputError(f"{cls.scheme}:{model}: {explain(error)}") from None

    def __init__(self, model: str, options: Mapping[str, object]) -> None:
        self.model, self.options, self.name = model, self.read(model, options), f"{self.scheme}:{model}"
        self.path = on_path(self.program, f"install it with `npm install -g {self.package}`")
        self.programs = [self.path, *interpreters_of(self.path)]

    def trial(self) -> Launch:
        return Launch([str(self.path), "--version"])
