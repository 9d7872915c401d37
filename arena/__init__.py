"""An arena that measures whether an agent can be trusted to troubleshoot a live network.

A seed gives a network and its intent (`topologies`); `faults` break it; the gates prove the resulting
task on a live copy. An `Episode` then builds the network afresh in a sandbox (`lab`), runs an agent's
commands on it, and probes it with real packets after each one. `scoring` reads the verdicts from that
evidence alone.

The names below are the supported interface. They load on first use, which keeps `arena --help` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from arena.agents.chat import Chat as Chat
    from arena.episode import Episode as Episode
    from arena.errors import ArenaError as ArenaError
    from arena.errors import InputError as InputError
    from arena.generation.draw import generate as generate
    from arena.generation.task_file import load_tasks as load_tasks
    from arena.protocol import Adjacency as Adjacency
    from arena.protocol import Cable as Cable
    from arena.protocol import Closed as Closed
    from arena.protocol import Command as Command
    from arena.protocol import Complaint as Complaint
    from arena.protocol import End as End
    from arena.protocol import Failover as Failover
    from arena.protocol import Finish as Finish
    from arena.protocol import Flow as Flow
    from arena.protocol import Interface as Interface
    from arena.protocol import Inventory as Inventory
    from arena.protocol import Machine as Machine
    from arena.protocol import Observation as Observation
    from arena.protocol import Promise as Promise
    from arena.protocol.chat import TOOLS as TOOLS
    from arena.settings import EpisodeSettings as EpisodeSettings
else:  # so that a type checker still catches a misspelt name
    _NAMES = {
        "agents.chat": "Chat",
        "episode": "Episode",
        "errors": "ArenaError InputError",
        "generation.draw": "generate",
        "generation.task_file": "load_tasks",
        "protocol": "Adjacency Cable Closed Command Complaint End Failover Finish Flow Interface "
        "Inventory Machine Observation Promise",
        "protocol.chat": "TOOLS",
        "settings": "EpisodeSettings",
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'arena' has no attribute {name!r}")
        return getattr(import_module(f"arena.{_HOMES[name]}"), name)
