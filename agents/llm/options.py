"""What may follow `llm:PROVIDER/MODEL`. docs/reference/llm.md describes each."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from arena.agents.http_client import RETRIES
from arena.agents.own_prices import OwnPrices
from arena.agents.prompts import Style
from arena.errors import InputError, explain, unknown


class Options(OwnPrices):
    base_url: str | None = None
    key_env: str | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Field(ge=1, le=10**8)] | None = None
    reasoning: Literal["off", "minimal", "low", "medium", "high", "xhigh"] | None = None
    style: Style = "zero-shot"
    template: str | None = None  # the file's text
    tools: Literal["auto", "native", "text"] = "auto"
    context_tokens: Annotated[int, Field(ge=1024, le=10**8)] | None = None
    truncation: Literal["stop", "ignore"] = "stop"
    retries: Annotated[int, Field(ge=0, le=20)] = RETRIES

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if {"style", "template"} <= self.model_fields_set:
            raise ValueError("a template replaces the style, so give only one of them")
        if self.max_tokens and self.context_tokens and self.max_tokens >= self.context_tokens:
            raise ValueError("max_tokens leaves no room in context_tokens")
        return self

    @classmethod
    def read(cls, argument: str, given: Mapping[str, object]) -> Self:
        for name in sorted(given.keys() - cls.model_fields.keys()):
            if name in ("key", "api_key"):
                raise InputError(f"llm:{argument}: {name} would be stored; name a variable with key_env=NAME")
            raise InputError(f"llm:{argument}: {unknown('option', name, cls.model_fields, listed=True)}")
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            raise InputError(f"llm:{argument}: {explain(error)}") from None
