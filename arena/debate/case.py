"""What a debate is about, and the file in which users give their own."""

from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field, ValidationError, field_validator

from arena.errors import InputError, explain
from arena.jsonfile import read_values
from arena.protocol import Frozen

MAX_CASES = 1000
_FILE_BYTES = 16 * 2**20
_FORM = '{"problem_statement": "...", "buggy_solution": "...", "expected_behavior": "..."}, the last optional'

Part = Annotated[str, Field(max_length=30_000)]


class Case(Frozen):
    """All that the two sides are shown."""

    problem_statement: Part
    buggy_solution: Part
    expected_behavior: Part | None = Field(
        None, validation_alias=AliasChoices("expected_behavior", "expected_behaviour")
    )

    @field_validator("*", mode="before")
    @classmethod
    def _lines_are_text(cls, value: object) -> object:
        """JSON has no way to break a string, so people write a script as a list."""
        if isinstance(value, list) and all(isinstance(line, str) for line in value):
            return "\n".join(value)
        return value

    @field_validator("problem_statement", "buggy_solution")
    @classmethod
    def _is_not_blank(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("it is empty")
        return text

    @property
    def text(self) -> str:
        return "\n".join((self.problem_statement, self.buggy_solution, self.expected_behavior or ""))


def case_of(value: object, where: str) -> Case:
    try:
        return Case.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}; a case is {_FORM}") from None


def read_cases(path: Path) -> list[Case]:
    cases: list[Case] = []
    for where, value in read_values(path, _FILE_BYTES):
        if len(cases) == MAX_CASES:
            raise InputError(f"{path} holds more than {MAX_CASES} cases; split it")
        cases.append(case_of(value, where))
    if not cases:
        raise InputError(f"{path} holds no case; a case is {_FORM}")
    return cases
