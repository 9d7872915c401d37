"""Chooses each step: a repair that the model shows to be harmless, or else the next machine to read."""

from collections import Counter
from collections.abc import Iterable, Sequence

from arena.agents.expert.backups import reroutings, twin_routes
from arena.agents.expert.blueprint import Blueprint
from arena.agents.expert.model import Model, Walk
from arena.agents.expert.state import DUMP, Repair, parse
from arena.protocol import Command, Finish, Flow, Observation

_VISITS = 6  # to one machine, after which the model is evidently wrong about it
_OBSTACLES = 8  # that one machine may put in the way of one flow


class MustRead(Exception):
    """Whether a repair is safe depends on a machine that has not been read."""

    def __init__(self, machine: str) -> None:
        self.machine = machine


class Expert:
    def __init__(self) -> None:
        self._sent: list[Command] = []
        self._visits: Counter[str] = Counter()
        self._read: set[str] = set()

    def act(self, observation: Observation) -> Command | Finish:
        if not self._sent:
            blueprint = Blueprint(observation.inventory.without_monitor())
            self._foreign = {name for name, machine in blueprint.machines.items() if machine.is_foreign}
            self._visits.update(self._foreign)  # they are taken to be as planned
            self._machines, self._classes = blueprint.machines.keys(), blueprint.policy.unlisted
            self._flows = [*blueprint.flows, *self._classes]
            self._model = Model(blueprint, blueprint.states)
        elif state := parse(observation.output):
            self._read.add(self._sent[-1].machine)
            self._model = self._model.after(Repair(self._sent[-1].machine, "", state))
        if observation.violations == () and not self._classes:
            return Finish("fixed")
        self._walks = {flow: self._model.trace(flow) for flow in self._flows}
        shown = observation.violations
        listed = self._deduce(self._model.blueprint.flows) if shown is None else shown
        wrong = [flow for flow in (*listed, *self._deduce(self._classes)) if flow in self._walks]
        try:
            command = self._repair(wrong) or (self._inspect(listed) if shown != () else None)
            command = command or (self._restore_design(wrong) if self._classes else None)
        except MustRead as need:
            command = Command(need.machine, DUMP)
        if command is None:
            is_sure = shown == () or (
                self._flows and not listed and self._read | self._foreign == self._machines
            )
            return Finish("fixed" if is_sure else "unresolved")
        self._sent.append(command)
        self._visits[command.machine] += 1
        return command

    def _unread(self, machines: Iterable[str]) -> list[str]:
        return [name for name in machines if not self._visits[name]]

    def _require(self, machines: Iterable[str]) -> None:
        if unread := self._unread(machines):
            raise MustRead(unread[0])

    def _deduce(self, flows: Iterable[Flow]) -> list[Flow]:
        """The flows that the model shows to be wrong. One that looks open may yet meet an unread firewall."""
        walks = (walk for walk in map(self._walks.__getitem__, flows) if not walk.meets_intent)
        return [w.flow for w in walks if w.flow.expected == "reachable" or not self._unread(w.machines)]

    def _inspect(self, wrong: Sequence[Flow]) -> Command | None:
        """Suspects the machine that carries the most failing flows and the fewest others (Ochiai's score)."""
        told = self._model.blueprint.plan.complaint
        failing = set(wrong) or {f for f in self._flows if told and (f.src, f.dst) == (told.src, told.dst)}
        carried: Counter[tuple[str, str]] = Counter()
        failed: Counter[tuple[str, str]] = Counter()
        for flow in self._model.blueprint.flows:
            walk = self._walks[flow]
            places = [(name, flow.expected) for name in dict.fromkeys(walk.machines)]
            carried.update(places)
            failed.update(places if flow in failing else ())

        def suspicion(name: str) -> float:
            places = (name, "reachable"), (name, "blocked")
            return sum(failed[place] ** 2 / (carried[place] or 1) for place in places)

        unread = self._unread(self._machines)
        return Command(max(unread, key=suspicion), DUMP) if unread else None

    def _repair(self, wrong: Sequence[Flow]) -> Command | None:
        for name, peers in self._model.blueprint.peers.items():
            links = self._model.states[name].links
            dead = (port for port in peers if port in links and "NO-CARRIER" in links[port].flags)
            self._require(peers[port].machine for port in dead)
        for name in (name for name in self._machines if name in self._read):
            commands, model = self._mend(self._model, name, wrong)
            harmed = self._harmed(model, wrong) if commands else []
            if harmed and (waiting := self._options(harmed[0])):
                # The repair would steer traffic into a second fault, so that one goes first.
                name = waiting[0].machine
                commands, model = self._mend(model, name, [walk.flow for walk in harmed])
                harmed = self._harmed(self._model.after(Repair(name, "", model.states[name])), wrong)
            command = Command(name, "; ".join([*commands, DUMP]))
            if commands and not harmed and self._is_new(command):
                return command
        return None

    def _is_new(self, command: Command) -> bool:
        return command not in self._sent and self._visits[command.machine] < _VISITS

    def _restore_design(self, wrong: Sequence[Flow]) -> Command | None:
        """What no violation shows: idle cables, the policy for other ports, and routes in reserve."""
        model, routers = self._model, self._model.blueprint.routers
        self._require(routers)
        for walk in (self._walks[flow] for flow in self._classes if flow.expected == "blocked"):
            self._require(() if walk.obstacle else reversed(walk.machines))
        for repair in reroutings(model):
            command = Command(repair.machine, f"{repair.command}; {DUMP}")
            if self._is_new(command) and not self._harmed(model.after(repair), wrong):
                return command
        for name in routers:
            commands = [repair.command for repair in twin_routes(model, name)]
            if commands and self._is_new(command := Command(name, "; ".join([*commands, DUMP]))):
                return command
        return None

    def _working(self, wrong: Sequence[Flow]) -> list[Flow]:
        failing = set(wrong)
        return [f for f, walk in self._walks.items() if not walk.obstacle and f not in failing]

    def _harmed(self, model: Model, wrong: Sequence[Flow]) -> list[Walk]:
        walks = [model.trace(flow) for flow in self._working(wrong) if flow.expected == "reachable"]
        for walk in walks:
            self._require(name for name in walk.machines if name not in self._walks[walk.flow].machines)
        return [walk for walk in walks if walk.obstacle]

    def _mend(self, model: Model, name: str, wrong: Sequence[Flow]) -> tuple[list[str], Model]:
        """All that one step can do on this machine, and the network as it would then be."""
        commands = []
        for deviation in model.blueprint.deviations(name, model.states[name]):
            commands.append(deviation.command)
            model = model.after(deviation)
        working = [flow for flow in self._working(wrong) if flow.expected == "reachable"]
        # Flows that work now come last, in case a repair has moved them onto a route that is missing.
        for index, flow in enumerate([*wrong, *working]):
            if index >= len(wrong) and not commands:
                break
            for _ in range(_OBSTACLES):
                walk = self._walks[flow] if model is self._model else model.trace(flow)
                options = (option for option in self._options(walk) if option.machine == name)
                repair = next((option for option in options if self._is_sound(model, option, walk)), None)
                if repair is None:
                    break
                commands.append(repair.command)
                model = model.after(repair)
        return commands, model

    def _options(self, walk: Walk) -> Sequence[Repair]:
        if walk.meets_intent:
            return []
        if walk.obstacle:
            return walk.obstacle.repairs
        # A new rule is for when the whole path is known, and no permission on it is to blame.
        if self._unread(walk.machines) or any(self._is_sound(self._model, r, walk) for r in walk.closures):
            return walk.closures
        # Every path passes the two gateways. The one with the exceptions is where the rule was.
        gateways = sorted([*walk.walls[:1], *walk.walls[-1:]], key=lambda place: place[0])
        for _, repair in gateways[-1:]:
            if self._is_sound(self._model, repair, walk):
                return [repair]
        return [walk.last_resort] if walk.last_resort else []

    def _is_sound(self, model: Model, repair: Repair, walk: Walk) -> bool:
        """Whether a change to a firewall leaves the rest of the policy standing, outages or none."""
        if repair.after.chains == model.states[repair.machine].chains:
            return True
        if not repair.command or not (walk.obstacle or model.after(repair).trace(walk.flow).obstacle):
            return False
        before, after = model.firewalls_only(), model.after(repair).firewalls_only()
        at_risk = "blocked" if walk.obstacle else "reachable"
        for flow in (flow for flow in self._flows if flow.expected == at_risk):
            outcome = after.trace(flow)
            if not outcome.meets_intent and before.trace(flow).meets_intent:
                self._require(outcome.machines if walk.obstacle else ())
                return False
        return True
