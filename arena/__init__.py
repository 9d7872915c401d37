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
    from arena.episode import Episode
    from arena.errors import ArenaError, InputError
    from arena.generation.draw import generate
    from arena.generation.task_file import load_tasks
    from arena.protocol import (
        Adjacency,
        Cable,
        Command,
        Complaint,
        End,
        Finish,
        Flow,
        Interface,
        Inventory,
        Machine,
        Observation,
        Promise,
    )
    from arena.settings import EpisodeSettings

__all__ = [
    "Adjacency",
    "ArenaError",
    "Cable",
    "Command",
    "Complaint",
    "End",
    "Episode",
    "EpisodeSettings",
    "Finish",
    "Flow",
    "InputError",
    "Interface",
    "Inventory",
    "Machine",
    "Observation",
    "Promise",
    "generate",
    "load_tasks",
]

_HOMES = {  # of those that are not in `protocol`
    "ArenaError": "errors",
    "Episode": "episode",
    "EpisodeSettings": "settings",
    "InputError": "errors",
    "generate": "generation.draw",
    "load_tasks": "generation.task_file",
}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'arena' has no attribute {name!r}")
        return getattr(import_module(f"arena.{_HOMES.get(name, 'protocol')}"), name)
