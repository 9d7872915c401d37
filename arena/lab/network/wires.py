"""A cable in two halves, with a namespace between them that no agent can see."""

from contextlib import suppress

from arena.lab.kernel.namespace import Namespace
from arena.lab.kernel.requests import Plug, cable, switching
from arena.lab.network.firewalls import Batch
from arena.topologies.model.firewall import LOADERS

_ANY_SIZE = 65_535
_FORWARDING = 'chain {0} {{ type filter hook ingress device {0} priority 0; fwd to "{1}"; }}\n'

Side = tuple[Namespace, Plug]


class HiddenWire:
    def __init__(self, name: str, a: Side, b: Side) -> None:
        self.namespace = Namespace(name)
        self._directions = (a, b), (b, a)
        for side, ((_, near), (_, far)) in zip("ab", self._directions, strict=True):
            # `ip link` shows the peer's index, so each half takes that of the far end.
            port = far.port.model_copy(update={"name": side})
            half = Plug(port, far.device, self.namespace.descriptor, _ANY_SIZE)
            # This end first: Linux 6.1 wants the first end's index to be free here, wherever that end goes.
            self.namespace.netlink.apply([cable(half, near)])

    def forwarding(self) -> Batch:
        chains = _FORWARDING.format("a", "b") + _FORWARDING.format("b", "a")
        return Batch(self.namespace, LOADERS["nftables"], f"table netdev wire {{\n{chains}}}\n")

    def pass_carrier(self) -> None:
        """An end has a carrier while the far one is up, as on any other cable."""
        for _, (space, far) in self._directions:
            is_up = (space.netlink.link(far.device) or (False,))[0]
            if (half := self.namespace.netlink.link(far.device)) and half[0] != is_up:
                with suppress(ValueError):  # an agent has just deleted its end, and so this half
                    self.namespace.netlink.apply([switching(far.device, is_up)])
