"""The base of all data that is read from outside."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler


def _failing_fast(schema: Any) -> Any:
    if schema["type"] in ("list", "tuple"):
        schema["fail_fast"] = True
    for part in schema["fields"].values() if schema["type"] == "model-fields" else [schema.get("schema")]:
        if part:
            _failing_fast(part)
    return schema


class Frozen(BaseModel):
    """Immutable data that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        """Only the first error is told, and one for each item of a long list would take gigabytes."""
        return _failing_fast(handler(source))
