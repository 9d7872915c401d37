"""What the runner needs of an agent. Each episode gets a new one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from arena.protocol import Observation

Voice = Callable[[str], object]  # from one message to its answer, as text or a Reply, outside any episode


class Agent(Protocol):
    def act(self, observation: Observation) -> object:
        """Whatever `Episode.step` takes. May raise AgentError, Unreachable or Gone."""


class Gone(Exception):
    """Raised by `act` of an agent that has left without a finish. The network is judged as it stands."""


class LoadedAgent(NamedTuple):
    """An agent that has been checked, or whose service has been tried, and is ready to play."""

    name: str
    make: Callable[[Any], Agent]  # it is given the task, which only the oracle may read
    waits: bool = False  # on a service, so that many episodes can run at once
    stop_on_fix: bool = False  # since it never finishes by itself
    priced: bool = False
    digest: str | None = None  # of the user's file, so that a run is not resumed with another
    voice: Callable[[], Voice] | None = None  # for a debate
    modules: dict[str, str] | None = None  # the digests of all that it is made of, if that can be told
