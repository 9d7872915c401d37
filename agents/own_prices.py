"""The prices that a user gives a model, in place of the listed ones."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from arena.protocol import Frozen

Price = Annotated[float, Field(ge=0, le=1e6)]  # US dollars for a million tokens


class OwnPrices(Frozen):
    input_price: Price | None = None
    output_price: Price | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _a_boolean_is_no_number(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("it is not a switch")
        return value

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("input_price and output_price go together")
        return self

    def own_cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """None if no prices were given."""
        if self.input_price is None or self.output_price is None:
            return None
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6
