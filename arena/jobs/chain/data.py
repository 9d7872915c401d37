"""A stage of a chain: a request, or an incident."""

from typing import Annotated

from pydantic import Field

from arena.faults.model import Fault
from arena.jobs.change.data import ChangeStage


class ChainStage(ChangeStage):
    spares: Annotated[tuple[Fault, ...], Field(max_length=12)] = ()  # in case the fault would not bite

    job = "chain"
    is_one_of_many = True

    @property
    def candidates(self) -> tuple[Fault, ...]:
        return *self.faults, *self.spares

    def injected(self, chosen: int | None) -> tuple[Fault, ...]:
        return () if chosen is None else self.candidates[chosen : chosen + 1]
