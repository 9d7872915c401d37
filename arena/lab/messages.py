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
    visits: tuple["Visit", ...] = ()  # the commands that it had `ssh` run, in their order


class Visit(NamedTuple):
    """A command that `ssh` ran. Its output went to the caller, so its result has none."""

    machine: str
    command: str  # with its input, and cut short
    result: Result
    after: Evidence | None  # None if it left the network as it was


class Call(NamedTuple):
    """Of a job's tool, in the middle of a command. The client replies with an Answer."""

    words: tuple[str, ...]
    machine: str = ""
    latest: "Failures | None" = None  # if a command that `ssh` ran in this step has changed the network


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
    has_stirred: bool = False  # the network may not be as it was, even if nothing was written
    rounds: int = 0  # of the probe, while it waited


class Remote(NamedTuple):
    """A `Visit` as the lab sends it."""

    machine: str
    command: str
    result: Result
    inside: Inside
    after: Failures | None


class StillThere(NamedTuple):
    """Sent for each reading and each `ssh` in a step, which together may take longer than a client waits."""
