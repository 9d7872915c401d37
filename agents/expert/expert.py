"""Chooses each step: a repair that the model shows to be harmless, or else the next machine to read."""

from collections import Counter
from collections.abc import Iterable, Sequence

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
            blueprint = Blueprint(observation.inventory)
            self._machines, self._flows = blueprint.machines.keys(), blueprint.flows
            self._model = Model(blueprint, blueprint.states)
        elif state := parse(observation.output):
            self._read.add(self._sent[-1].machine)
            self._model = self._model.after(Repair(self._sent[-1].machine, "", state))
        if observation.violations == ():
            return Finish("fixed")
        self._walks = {flow: self._model.trace(flow) for flow in self._flows}
        wrong = self._deduce() if observation.violations is None else observation.violations
        try:
            command = self._repair([flow for flow in wrong if flow in self._walks]) or self._inspect(wrong)
        except MustRead as need:
            command = Command(need.machine, DUMP)
        if command is None:
            is_sure = self._flows and not wrong and self._read == self._machines
            return Finish("fixed" if is_sure else "unresolved")
        self._sent.append(command)
        self._visits[command.machine] += 1
        return command

    def _unread(self, machines: Iterable[str]) -> list[str]:
        return [name for name in machines if not self._visits[name]]

    def _require(self, machines: Iterable[str]) -> None:
        if unread := self._unread(machines):
            raise MustRead(unread[0])

    def _deduce(self) -> list[Flow]:
        """The flows that the model shows to be wrong. One that looks open may yet meet an unread firewall."""
        return [
            flow
            for flow, walk in self._walks.items()
            if not walk.meets_intent and (flow.expected == "reachable" or not self._unread(walk.machines))
        ]

    def _inspect(self, wrong: Sequence[Flow]) -> Command | None:
        """Suspects the machine that carries the most failing flows and the fewest others (Ochiai's score)."""
        told = self._model.blueprint.plan.complaint
        failing = set(wrong) or {f for f in self._flows if told and (f.src, f.dst) == (told.src, told.dst)}
        carried: Counter[tuple[str, str]] = Counter()
        failed: Counter[tuple[str, str]] = Counter()
        for flow, walk in self._walks.items():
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
            if commands and not harmed and command not in self._sent and self._visits[name] < _VISITS:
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
        if walk.last_resort and not self._unread(walk.machines):
            blamed = [repair for repair in walk.closures if self._is_sound(self._model, repair, walk)]
            if all(repair.machine == walk.last_resort.machine for repair in blamed):
                return [*walk.closures, walk.last_resort]
        return walk.closures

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
