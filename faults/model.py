"""A fault, as a task stores it."""

from typing import Literal

from arena.protocol import Command, Frozen


class Fault(Frozen):
    kind: str
    place: str  # the machine, with the interface if the fault has one
    cause: str
    inject: tuple[Command, ...]
    repair: tuple[Command, ...]
    template: str = ""  # where its kind has many, as in "dropped neighbor next-hop-self"
    hasty: tuple[Command, ...] = ()  # the obvious repair, if that does harm
    where: Literal["files", "running", "both"] | None = None  # on a node that boots from files
    must_be_found: bool = False  # it is the one that keeps a script from solving its task unseen
    is_late: bool = False  # it is injected once the daemons have started, since they would undo it
    inert: bool = False  # NetArena's tasks only: it is injected, but breaks nothing
