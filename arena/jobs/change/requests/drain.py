"""The request to take a link between routers out of use."""

from random import Random

from arena.jobs.change.data import ChangeStage, Condition, Request
from arena.jobs.change.requests.asking import asking
from arena.protocol import Command
from arena.task import Shortcut
from arena.topologies.designs.base import Design, Drain
from arena.topologies.model.editing import carried_by, transits
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network


def _moves_unlisted(drain: Drain, network: Network) -> bool:
    return any(f" {each.own} " in step.command for each in network.unlisted for step in drain.steps)


def drain_link(design: Design, network: Network, intent: Intent, rng: Random) -> ChangeStage | None:
    links = transits(network)
    drains = ((link, design.drained(network, link)) for link in rng.sample(links, len(links)))
    usable = [(link, drain) for link, drain in drains if drain]
    for link, drain in sorted(usable, key=lambda each: not _moves_unlisted(each[1], network))[:1]:
        shut = Command(link.a.node, f"ip link set {link.a.interface} down")
        is_down = Command(link.a.node, f"! ip -br link | grep -q '^{link.a.interface}@.*LOWER_UP'")
        request = Request(
            kind="drain_link",
            text=f"Drain the cable {link}: move its traffic elsewhere, then shut it down at either end.",
            plan=drain.plan,
            needs_a_look=_moves_unlisted(drain, network),
            releases=carried_by(network, link),
            conditions=(Condition(check="drained", text=f"the cable {link} is down", command=is_down),),
        )
        shortcut = Shortcut(name="just shutting it", commands=(shut,))
        if not drain.is_needed:
            shortcut = Shortcut(name="moving the traffic, and leaving it up", commands=tuple(drain.steps))
        return asking(request, intent, [*drain.steps, shut], shortcut)
    return None
