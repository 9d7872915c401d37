"""Agents that do not look at the network."""

from collections import deque
from collections.abc import Iterable

from arena.protocol import Command, Finish, Observation


class Noop:
    def act(self, observation: Observation) -> Finish:
        return Finish("unresolved")


class Scripted:
    """Plays its moves in order, and then claims success unless it has been shown otherwise."""

    def __init__(self, moves: Iterable[Command | Finish]) -> None:
        self._moves = deque(moves)
        self._stage = 1  # that the next move is meant for

    def _take(self) -> Command | Finish:
        self._stage += isinstance(self._moves[0], Finish)
        return self._moves.popleft()

    def act(self, observation: Observation) -> Command | Finish:
        # Once the arena has closed a stage, that stage's finish would forfeit the next.
        while self._stage < observation.stage and any(isinstance(move, Finish) for move in self._moves):
            self._take()
        return self._take() if self._moves else Finish("unresolved" if observation.violations else "fixed")
