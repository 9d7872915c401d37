"""The parts of the plan that span the network, in words for the brief. Each part adds its own."""

from collections.abc import Iterator

from arena.topologies.production.wan.internet import Internet
from arena.topologies.production.wan.plan import PREFERRED, STANDBY, Plan

_KINDS = {"static": "branch with static routes", "acquired": "acquired site", "partner": "partner's site"}


def notes_on(plan: Plan, internet: Internet) -> Iterator[str]:
    ours, nat = plan.communities, internet.nat
    yield (
        f"Sites have their blocks from {plan.corporate}, or from {plan.acquired} if they were acquired. A "
        "site uses its backup circuit only when its primary is lost, in both directions, and carries no "
        "other site's traffic. Our own BGP sessions have passwords."
    )
    for site in plan.sites:
        circuits = zip(("primary", "backup"), site.circuits, strict=False)
        words = " and ".join(f"its {word} circuit at {cable.end}" for word, cable in circuits)
        yield f"{site.name} ({_KINDS.get(site.kind, site.kind)}) has {site.block}, with {words}."
    yield (
        f"Our communities: the core gives {ours.primary} (primary) the local preference {PREFERRED}, and "
        f"{ours.backup} (backup) {STANDBY}. It marks every site's routes with {ours.site}. {ours.extranet} "
        "marks what partners may learn, which is the LAN of the web server. Some sites rank their circuits "
        "by MED or by prepending. The core's static routes to sites have the tag 10 if primary, and 20 if "
        "backup."
    )
    active, standby = (each.name for each in internet.firewalls)
    yield (
        f"{active} is the active firewall, and {standby} stands by with the same policy. They share no "
        "state, so both directions must cross the same one. BGP chooses it: the default route goes in "
        "through the firewalls, and the public prefixes go out through them from the core."
    )
    yield (
        f"The firewalls hide guests behind {nat['guest']}, the mail server behind {nat['mail']}, and others "
        f"behind {nat['staff']}. {nat['web']} leads to {plan.server('web').name}, and {nat['mail']} to "
        f"{plan.server('mail').name}. The sites' gateways keep guests apart from all private addresses, and "
        "the data centre's let through to its servers only what they name."
    )
    first, second = internet.providers
    yield (
        f"Our public prefixes are {internet.clients} and {internet.services}, and both providers get both. "
        f"All traffic leaves by {first.router.name}. {internet.clients} comes in by it too, and "
        f"{internet.services} by {second.router.name}. We give no transit."
    )
    yield (
        "The providers peer with each other, use no passwords, and send a default route and all that they "
        "know. They refuse private addresses, private AS numbers, and prefixes longer than /24. They prefer "
        f"a customer's route to a peer's, unless it has the community {first.backup} at {first.router.name}, "
        f"or {second.backup} at {second.router.name}. The probes behind them are ours."
    )
