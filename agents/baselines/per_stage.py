"""Lets an agent that knows only single tasks play a chain."""

from collections.abc import Callable

from arena.agents.agent import Agent
from arena.protocol import Observation


class Afresh:
    """Each stage gets a new agent, whose steps count from 0."""

    def __init__(self, make: Callable[[], Agent]) -> None:
        self._make = make
        self._stage = 0

    def act(self, observation: Observation) -> object:
        if observation.stage != self._stage:
            self._agent, self._stage, self._first_step = self._make(), observation.stage, observation.step
        return self._agent.act(observation.model_copy(update={"step": observation.step - self._first_step}))
