"""What the runner needs of an agent. Each episode gets a new one."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from arena.protocol import Observation

Voice = Callable[[str], object]  # from one message to its answer, as text or a Reply, outside any episode


class Agent(Protocol):
    def act(self, observation: Observation) -> object:
        """Whatever `Episode.step` takes. May raise AgentError or Unreachable."""


class Remote(NamedTuple):
    """A service that has been tried and found willing."""

    name: str
    make: Callable[[], Agent]
    voice: Voice
    stop_on_fix: bool = False
    priced: bool = False
