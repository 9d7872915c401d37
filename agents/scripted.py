"""Agents that do not look at the network."""

from collections.abc import Iterable

from arena.protocol import Command, Finish, Observation


class Noop:
    def act(self, observation: Observation) -> Finish:
        return Finish("unresolved")


class Scripted:
    """Plays its commands in order, and claims success unless it has been shown otherwise."""

    def __init__(self, commands: Iterable[Command | Finish]) -> None:
        self._commands = iter(commands)

    def act(self, observation: Observation) -> Command | Finish:
        return next(self._commands, Finish("unresolved" if observation.violations else "fixed"))
