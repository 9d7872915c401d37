"""What the runner needs of an agent. Each episode gets a new one."""

from typing import Protocol

from arena.protocol import Command, Finish, Observation


class Agent(Protocol):
    def act(self, observation: Observation) -> Command | Finish: ...
