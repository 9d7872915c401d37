"""How a job's tasks are drawn, on whichever design."""

from collections.abc import Callable, Collection, Sequence
from random import Random
from typing import NamedTuple

from arena.evidence import Rules
from arena.faults.catalogue import Kind
from arena.settings import DrawSettings
from arena.task import RULES, Gating, Stage, Task
from arena.topologies.designs.base import Design, Healthy
from arena.topologies.model.network import Network
from arena.topologies.unlisted.draw import with_unlisted


class NoRoom(Exception):
    """This network has no place for what was to be drawn. The next attempt draws another."""


class Draft(NamedTuple):
    """All that one task is drawn from, but the dice."""

    number: int  # of the task, from 0
    suite: str
    design: Design
    settings: DrawSettings
    faults: int
    kinds: Sequence[Kind]
    rules: Rules = RULES
    lacking: Collection[str] = ()  # the kernel's features that this machine does not have
    seed: str = ""  # of the whole draw, for what its tasks must not have in common
    rejected: int = 0  # the earlier draws for this task that the gates refused

    def network(self, rng: Random) -> Healthy:
        themes = [kind.theme for kind in self.kinds]
        if not (
            found := self.design.draw(self.settings.topology, self.settings.size or "small", themes, rng)
        ):
            raise NoRoom
        network, intent = found
        if self.rules > 1 and not self.design.has_history:
            network = with_unlisted(network, intent, self.design, self.lacking, rng)
        return network, intent

    def task(self, network: Network, *stages: Stage, gating: Gating = "full", **rest: object) -> Task:
        return Task.new(self.number, self.suite, gating, network, *stages, rules=self.rules, **rest)


def is_of(kind: Kind, design: Design) -> bool:
    own = "production" if design.has_history else design.name
    return kind.suite == own or kind.suite in design.borrows or kind.name in design.borrows


class Drawing(NamedTuple):
    draw: Callable[[Draft, Random], Task]  # may raise NoRoom
    takes: Callable[[Kind, Design], bool] = is_of
    fault_count_weights: Sequence[int] | None = None  # if not the design's
    requests: Sequence[str] = ()  # kinds of change, which --kind takes too
    objection: Callable[[Design], str | None] = lambda design: None  # why it cannot run on one
    most_rejections: int = 40  # by the gates, for one task
