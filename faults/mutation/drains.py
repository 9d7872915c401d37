"""The lines with which people take a machine, a port or a session out of service, and then forget."""

import re
from collections.abc import Iterator

from arena.faults.mutation.lines import Line

# Each is typed after a line that begins so, in a section that begins so. A missing list permits nothing.
_DRAINS = {
    r"router bgp .*\nbgp router-id": ("bgp graceful-shutdown", "bgp shutdown", "bgp max-med administrative"),
    r"router isis .*\nnet ": ("set-overload-bit",),
    r"router ospf.*\nospf router-id": ("max-metric router-lsa administrative",),
    r"router bgp .*\n(neighbor \S+) (remote-as|interface|peer-group \S)": (r"\1 shutdown",),
    r"address-family ipv4.*\n(neighbor \S+) (route-map|prefix-list) \S+ (in|out)": (
        r"no \1 activate",
        r"\1 maximum-prefix-out 1",
        r"\1 prefix-list MAINTENANCE \3",
        r"\1 route-map MAINTENANCE \3",
        r"\1 filter-list MAINTENANCE \3",
        r"\1 distribute-list MAINTENANCE \3",
    ),
    r".*\n(vrrp \d+) ip ": (r"\1 shutdown",),
    r".*\nip router isis": ("isis passive",),
    r".*\nip ospf network": ("ip ospf passive",),
    r"\nip link set (?:dev )?(eth\d+) mtu": (r"ip link set \1 down",),
}


def drains(line: Line) -> Iterator[Line]:
    for start, texts in _DRAINS.items():
        if found := re.match(start, f"{''.join(line.section[-1:])}\n{line.text}"):
            yield from (line._replace(text=found.expand(text), after=line.text) for text in texts)
