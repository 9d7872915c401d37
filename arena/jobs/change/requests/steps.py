"""From a change in the description of a network to the steps that make it."""

from collections.abc import Sequence

from arena.faults.static.firewall_edits import load
from arena.job_data import Request, Shortcut
from arena.protocol import Command
from arena.settings import EpisodeSettings
from arena.task import Stage
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network


def asking(
    request: Request, intent: Intent, reference: Sequence[Command], shortcut: Shortcut
) -> Stage | None:
    if len(reference) > EpisodeSettings().max_steps:  # as where every one of many routers needs a route
        return None
    return Stage(intent=intent, faults=(), reference=tuple(reference), request=request, shortcuts=(shortcut,))


def steps_between(before: Network, after: Network) -> tuple[Command, ...]:
    """Adds each new route and loads each new firewall, in one step for each machine."""
    steps = []
    for old, new in zip(before.nodes, after.nodes, strict=True):
        lines = [f"ip route replace {route}" for route in new.routes if route not in old.routes]
        lines += [load(new.firewall)] if new.firewall and new.firewall != old.firewall else []
        steps += [Command(new.name, " && ".join(lines))] if lines else []
    return tuple(steps)
