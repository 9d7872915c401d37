"""A kind of fault in a file of its own, which touches two machines.

arena run --kind examples/quarantine.py:forgotten_quarantine
"""

from random import Random

from arena.plugins import Incident, Site, fault, on, together


def _shunning(site: Site, name: str, other: str) -> Incident:
    address = str(site.network[other].interfaces[0].address).partition("/")[0]
    return on(
        site.network[name],
        cause=f"{name} discards what it sends to {other}",
        inject=f"ip route add blackhole {address}",
        repair=f"ip route del blackhole {address}",
        guard=f'[ -z "$(ip route show {address})" ]',
    )


@fault(layer="ip", category="route")
def forgotten_quarantine(site: Site, rng: Random) -> Incident | None:
    """Two hosts were cut off from each other during an incident, and both still are."""
    if not site.pings:
        return None
    flow = rng.choice(site.pings)
    return together(_shunning(site, flow.src, flow.dst), _shunning(site, flow.dst, flow.src))
