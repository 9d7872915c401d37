"""The stage that makes a request."""

from collections.abc import Sequence

from arena.jobs.change.data import ChangeStage, Request
from arena.protocol import Command
from arena.settings import EpisodeSettings
from arena.task import Shortcut
from arena.topologies.model.intent import Intent


def asking(
    request: Request, intent: Intent, reference: Sequence[Command], shortcut: Shortcut
) -> ChangeStage | None:
    if len(reference) > EpisodeSettings().max_steps:  # as where every one of many routers needs a route
        return None
    return ChangeStage(
        intent=intent, faults=(), reference=tuple(reference), request=request, shortcuts=(shortcut,)
    )
