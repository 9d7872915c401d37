"""What a lab answers. Apart from the code that fills them, so that a client need not import Mininet."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from arena.evidence import Evidence

# Of what a lab evens out. "everything" is for a network that has not been probed, "files" for one whose
# daemons run, and "caches" for one on which an agent has worked.
Extent = Literal["everything", "files", "caches"]


class Result(NamedTuple):
    output: str
    exit_code: int
    timed_out: bool
    over_caps: bool
    seconds: float
    changed: tuple[str, ...] = ()  # the parts of the node's configuration, if it was watched
    reloaded: bool = False  # from its files
    # The rest are for a strict step.
    wrote: bool = False  # to the network's configuration, or a daemon's
    meanwhile: tuple[Evidence, ...] = ()  # each state that stood for a while in it, but not the last
    lapsed: tuple[str, ...] = ()  # what had a time or a count to run, and was ended with the step


class Call(NamedTuple):
    """Of a job's tool, in the middle of a command. The client replies with an Answer."""

    words: tuple[str, ...]


class Answer(NamedTuple):
    exit_code: int
    text: str


class Failures(NamedTuple):
    """Positions in the intent's flows, which the unlisted ones follow and then those of its ways, and in the
    network's links, which its adjacencies follow.
    """

    violated: list[int]
    dead: list[int]
    overwhelmed: bool = False


class Inside(NamedTuple):
    """What a strict step adds to its Result."""

    wrote: bool = False
    meanwhile: Sequence[Failures] = ()
    lapsed: tuple[str, ...] = ()


class StillThere(NamedTuple):
    """Sent for each reading inside a step, since together they may take longer than a client waits."""
