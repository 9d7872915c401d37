"""Whatever is done to a copy of a public set, it is unpacked or refused in one line, within the caps."""

import json
import lzma
import zlib
from functools import cache

import pytest
import readers
from capped import FIFO, Link
from mutations import as_lines, garbled, restructured

from arena.sets import catalogue
from arena.sets.baselines import STORED_EPISODES, STORED_HEADER
from arena.sets.catalogue import MANIFEST, TASKS

FILES = (MANIFEST, TASKS, STORED_HEADER, STORED_EPISODES)


@cache
def values():
    """Each file's, for a set of the first two tasks."""
    folder = catalogue.public_set("netfault-1").folder
    manifest, header = (json.loads((folder / name).read_bytes()) for name in (MANIFEST, STORED_HEADER))
    manifest |= {"sizes": {"two": 2, "one": 1}, "digests": manifest["digests"][:2]}
    found = {MANIFEST: [manifest], STORED_HEADER: [header]}
    for name, count in ((TASKS, 2), (STORED_EPISODES, 2 * len(header["agents"]))):
        with lzma.open(folder / name) as lines:
            found[name] = [json.loads(next(lines)) for _ in range(count)]
    return found


def packed(name, data):
    return lzma.compress(data, preset=0) if name.endswith(".xz") else data


@cache
def whole(name):
    return packed(name, as_lines(values()[name]))


def copy_with(changes):
    return {f"set/{name}": changes.get(name, whole(name)) for name in FILES}


def damaged(rng):
    name, how = rng.choice(FILES), rng.random()
    if how < 0.5:
        content = packed(name, as_lines(restructured(values()[name], rng)))
    elif how < 0.7:
        content = packed(name, garbled(as_lines(values()[name]), rng))
    else:
        content = garbled(whole(name), rng)
    return readers.public_set, copy_with({name: content})


def test_a_damaged_set_is_unpacked_or_refused_in_one_line(child, sweep):
    assert child.refusal(readers.public_set, copy_with({})) is None
    sweep(damaged)


def bomb():
    return lzma.compress(bytes(130 * 2**20), preset=0)


def with_a_huge_dictionary():
    """Its block's header asks for 4 GiB, and has the right checksum."""
    data = bytearray(whole(TASKS))
    data[16] = 40
    data[20:24] = zlib.crc32(data[12:20]).to_bytes(4, "little")
    return bytes(data)


def with_sizes(**sizes):
    return json.dumps(values()[MANIFEST][0] | {"sizes": sizes})


# Each with the file that it takes the place of, and the cause that its refusal names.
AWKWARD = {
    "a bomb": (TASKS, bomb, "it unpacks to too much"),
    "a huge dictionary": (TASKS, with_a_huge_dictionary, "Memory usage limit"),
    "without its checksum": (TASKS, lambda: whole(TASKS)[:-30], "it is cut short"),
    "a pointer to a large file": (TASKS, lambda: "version https://git-lfs.example/spec/v1\n", "xz: Input"),
    "a task too few": (TASKS, lambda: packed(TASKS, as_lines(values()[TASKS][:1])), "should have 2"),
    "a long line": (TASKS, lambda: packed(TASKS, b"[" * 2**23 + b"\n\n"), "line 1 is too long"),
    "no episodes": (STORED_EPISODES, lambda: packed(TASKS, b""), "has 0 whole lines, and should have 6"),
    "a pipe": (STORED_EPISODES, lambda: FIFO, "not a plain file"),
    "a device": (MANIFEST, lambda: Link("/dev/zero"), "not a plain file"),
    "nested lists": (MANIFEST, lambda: "[" * 10**6, "recursion limit"),
    "more tasks than digests": (MANIFEST, lambda: with_sizes(two=10**30), "from 1 to 2 tasks"),
    "a list for a header": (STORED_HEADER, lambda: "[]", "should be an object"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_file_of_a_set_is_named(child, case):
    name, content, cause = AWKWARD[case]
    refusal = child.refusal(readers.public_set, copy_with({name: content()}))
    assert f"{name} is damaged" in refusal
    assert cause in refusal
