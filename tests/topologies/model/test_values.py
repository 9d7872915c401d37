"""The quick checks of addresses must agree with `ipaddress`, which they stand in for."""

from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from itertools import product

import pytest
from pydantic import TypeAdapter

from arena.topologies.model.values import Address, AddressWithMask, Prefix

OCTETS = ["0", "1", "99", "128", "249", "255", "256", "01", "\u0663", ""]
MASKS = ["", "\n", "/", "/0", "/1", "/8", "/08", "/24", "/25", "/32", "/33", "/255.255.255.0", "/24\n"]


def result(read, text):
    try:
        return str(read(text))
    except ValueError:
        return None


@pytest.mark.parametrize(
    ("ours", "theirs"), [(Address, IPv4Address), (AddressWithMask, IPv4Interface), (Prefix, IPv4Network)]
)
def test_the_same_text_is_taken_and_refused(ours, theirs):
    read = TypeAdapter(ours).validate_python
    texts = [f"{first}.0.0.{last}{mask}" for first, last, mask in product(OCTETS, OCTETS, MASKS)]
    assert [result(read, text) for text in texts] == [result(theirs, text) for text in texts]
