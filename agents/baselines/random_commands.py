"""The `random` baseline: what chance alone scores."""

from random import Random

from arena.protocol import Command, Finish, Inventory, Observation

_PATIENCE = 30  # steps, where the episode sets no limit
_LOOKS = ("ip address", "ip route", "ip rule", "ip neigh", "iptables -S", "nft list ruleset", "tc qdisc")
_CHANGES = (
    "ip link set {port} up",
    "ip link set {port} down",
    "ip link set {port} mtu 1500",
    "ip neigh flush dev {port} nud all",
    "ip route replace default dev {port}",
    "iptables -F",
    "iptables -P FORWARD ACCEPT",
    "sysctl -w net.ipv4.ip_forward=1",
    "tc qdisc del dev {port} root",
)


def _seed(plan: Inventory) -> str:
    """Published scores rest on this text, to the letter."""
    machines = (
        f"Machine(name={m.name!r}, kind={m.kind!r}, addresses={m.addresses}, "
        f"cables={ {port: tuple(far) for port, far in plan.peers(m.name).items()} }, gateway={m.gateway!r})"
        for m in plan.machines
    )
    return f"[{', '.join(machines)}]"


class Haphazard:
    def act(self, observation: Observation) -> Command | Finish:
        plan = observation.inventory.without_monitor()
        if observation.step == 0:
            # The same task gets the same commands, in any run.
            self._rng = Random(f"{_seed(plan)}{observation.violations}")
        if observation.violations == ():
            return Finish("fixed")
        if observation.step >= _PATIENCE:
            return Finish("unresolved")
        machine = self._rng.choice(plan.ours)
        command = self._rng.choice(self._rng.choice((_LOOKS, _CHANGES)))
        return Command(machine.name, command.format(port=self._rng.choice(list(plan.peers(machine.name)))))
