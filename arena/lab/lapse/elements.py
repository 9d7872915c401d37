"""Elements of nftables' sets and maps that have a time-out or a quota."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from arena.lab.kernel import nftables
from arena.lab.kernel.encoding import NETLINK_NETFILTER, attribute, attributes, listed
from arena.lab.kernel.nftables import DEL_ELEMENTS, NEW_ELEMENTS, Firewall, Table, elements_message, number
from arena.lab.lapse.base import Event, Fleeting, Place

_KEY, _FLAGS, _TIMEOUT, _EXPIRATION, _PADDING, _KEY_END = 1, 3, 4, 5, 8, 10
_A_DAY = attribute(_TIMEOUT, (24 * 3600 * 1000).to_bytes(8))
_ENDS_A_RANGE = 0x1

Elements = dict[bytes, bytes]  # by what names each


def _only(element: bytes, kinds: Collection[int]) -> bytes:
    return b"".join(attribute(*pair) for pair in listed(element) if pair[0] & 0xFF in kinds)


def _named(elements: Iterable[bytes]) -> Elements:
    return {_only(each, (_KEY, _FLAGS, _KEY_END)): each for each in elements}


def _added(events: Sequence[Event]) -> dict[tuple[Table, bytes], Elements]:
    """Those that the command added and did not delete, which may have gone by themselves already."""
    found: dict[tuple[Table, bytes], Elements] = {}
    for protocol, kind, body in events:
        if protocol == NETLINK_NETFILTER and kind in (NEW_ELEMENTS, DEL_ELEMENTS, nftables.DEL_SET):
            name = Table.of(body), attributes(body, 4)[2]
            if kind == NEW_ELEMENTS:
                found.setdefault(name, {}).update(_named(nftables.elements_in(body)))
            elif kind == DEL_ELEMENTS:
                for key in _named(nftables.elements_in(body)):
                    found.get(name, {}).pop(key, None)
            else:
                found.pop(name, None)
    return found


def _timed(elements: Elements) -> dict[bytes, Elements]:
    """Each with the element that ends its range, if it has one."""
    fields = {name: attributes(each) for name, each in elements.items()}
    ends = sorted(
        (f.get(_KEY, b""), name) for name, f in fields.items() if number(f.get(_FLAGS)) & _ENDS_A_RANGE
    )
    found = {}
    for name, about in fields.items():
        runs_out = _EXPIRATION in about or b"quota\0" in elements[name]
        if runs_out and not number(about.get(_FLAGS)) & _ENDS_A_RANGE:
            end = next(([other] for key, other in ends if key > about.get(_KEY, b"")), [])
            found[name] = {each: elements[each] for each in (name, *end)}
    return found


def _held(element: bytes) -> bytes:
    rest = _only(element, set(range(32)) - {_TIMEOUT, _EXPIRATION, _PADDING})
    about = attributes(element)
    return rest + _A_DAY * (_EXPIRATION in about and not number(about.get(_FLAGS)) & _ENDS_A_RANGE)


def _exchange(
    firewall: Firewall, table: Table, name: bytes, old: Sequence[Elements], new: Sequence[bytes]
) -> None:
    deletions = partial(elements_message, DEL_ELEMENTS, table, name)
    if not firewall.commit(deletions([key for group in old for key in group])):
        for key in (key for group in old for key in group):  # one that has run out spoils the batch
            firewall.commit(deletions([key]))
    if new:
        firewall.commit(elements_message(NEW_ELEMENTS, table, name, new))


def find(place: Place, events: Sequence[Event]) -> Iterator[Fleeting]:
    firewall, added = place.firewall, _added(events)
    for table, name in firewall.sets():
        present = _named(firewall.elements(table, name))
        if timed := _timed(added.get((table, name), {}) | present):
            exchange = partial(_exchange, firewall, table, name, [*timed.values()])
            left = [each for key, group in timed.items() if key in present for each in group.values()]
            yield Fleeting(
                (table, name, frozenset(timed)),
                f"the elements with a time-out or a quota in the set {table} {nftables.text(name)}",
                partial(exchange, []),
                hold=partial(exchange, [_held(each) for group in timed.values() for each in group.values()]),
                restore=partial(exchange, left),
            )
