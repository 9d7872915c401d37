"""The order in which the machines get their scripts."""

from collections.abc import Collection, Iterator
from typing import get_args

from arena.agents.baselines.rewrite.routing import Routing
from arena.agents.baselines.rewrite.script import Sort, saved, script
from arena.agents.baselines.rewrite.site import Site
from arena.protocol import Command, Finish, Machine, Observation

SORTS: tuple[Sort, ...] = get_args(Sort)


def _steps(site: Site, flushed: Collection[Sort]) -> Iterator[Command]:
    machines, routing = {machine.name: machine for machine in site.plan.machines}, Routing(site)

    def whole(machine: Machine, sorts: Collection[Sort] = flushed) -> Command:
        text = script(site, machine, routing.tables.get(machine.name, {}), sorts)
        return Command(machine.name, saved(site, machine, text) if site.boots else text)

    moved = [name for name in site.hosts if site.first[name].network in site.former]
    gateways = [name for name in routing.routers if site.former.keys() - routing.tables[name].keys()]
    # The hosts come first, since they enforce the policy once a router's firewall no longer does.
    for kind in ("host", "switch"):
        yield from (whole(each) for each in machines.values() if each.kind == kind and each.name not in moved)
    for name, table in routing.visits():
        # Its old routes are needed until it has all the new, and its old address until the hosts have moved.
        if table != routing.tables[name] or name in gateways:
            sorts = [sort for sort in flushed if sort not in ("addresses", "routes")]
            yield Command(name, script(site, machines[name], table, sorts if not moved else ()))
        else:
            yield whole(machines[name], flushed if not moved else ())
    for old in site.former.values():
        for name in (*moved, *gateways):
            yield Command(name, f"ip address flush to {old}\n{whole(machines[name]).command}")
    for name, dev in site.drained[:1]:
        yield Command(name, f"ip link set {dev} down")


class Rewrite:
    def __init__(self, flushed: Collection[Sort] | None = None) -> None:
        """`flushed` are the sorts of configuration that it wipes on every machine.

        By default that is all of them, or none if the brief warns of unlisted traffic.
        """
        self._flushed = flushed

    def act(self, observation: Observation) -> Command | Finish:
        plan = observation.inventory.without_monitor()
        if observation.step == 0:
            site, default = Site(plan, observation.brief), SORTS if plan.rules == 1 else ()
            steps = _steps(site, default if self._flushed is None else self._flushed)
            ours = {each.name for each in plan.ours}
            self._left = (step for step in steps if step.machine in ours)
            # Otherwise more is asked for than the violations show.
            self._may_stop = plan.rules == 1 and not (site.boots or site.drained or site.former)
        command = None if self._may_stop and observation.violations == () else next(self._left, None)
        return command or Finish("unresolved" if observation.violations else "fixed")
