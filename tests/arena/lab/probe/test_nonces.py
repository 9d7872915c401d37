from itertools import islice

from arena.lab.probe.nonces import NONCE, nonces


def test_nonces_differ_and_add_nothing_to_a_checksum():
    some = list(islice(nonces(), 1000))
    assert len(set(some)) == 1000
    assert {(len(nonce), int.from_bytes(nonce) % 0xFFFF) for nonce in some} == {(NONCE, 0)}
