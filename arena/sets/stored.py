"""Reads the files of a set, which a bad copy or a checkout without its large files may have damaged."""

import io
import lzma
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from arena import jsonfile
from arena.errors import InputError, explain

T = TypeVar("T")
_MOST_BYTES = 128 * 2**20  # packed or not
_LONGEST = 4 * 2**20  # of one JSON value


def damaged(path: Path, reason: object) -> InputError:
    return InputError(f"{path} is damaged ({reason!s:.300}); install the arena again")


def _bytes(path: Path, most: int) -> bytes:
    if not path.is_file():
        raise damaged(path, "it is missing, or not a plain file")
    if path.stat().st_size > most:
        raise damaged(path, "it is too large")
    return jsonfile.read_bytes(path, most)


def _parsed(parse: Callable[[bytes], T], data: bytes, path: Path, place: str = "") -> T:
    try:
        return parse(data)
    except ValidationError as error:
        raise damaged(path, f"{place}{explain(error)}") from None


def value(path: Path, parse: Callable[[bytes], T]) -> T:
    """`parse` is pydantic's, for JSON."""
    return _parsed(parse, _bytes(path, _LONGEST), path)


def _unpacked(path: Path) -> bytes:
    """All of it, since the checksum comes last."""
    stream = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=_MOST_BYTES)
    try:
        data = stream.decompress(_bytes(path, _MOST_BYTES), _MOST_BYTES)
    except lzma.LZMAError as error:
        raise damaged(path, f"xz: {error}") from None
    if not stream.eof:
        raise damaged(path, "it is cut short" if stream.needs_input else "it unpacks to too much")
    return data


def lines(path: Path, parse: Callable[[bytes], T], count: int) -> Iterator[tuple[T, bytes]]:
    """Each of the `count` lines of an xz file, as `parse` reads it and as it stands."""
    data = _unpacked(path)
    if (found := data.count(b"\n")) != count or not data.endswith(b"\n"):
        raise damaged(path, f"it has {found} whole lines, and should have {count}")
    for number, line in enumerate(io.BytesIO(data), start=1):
        if len(line) > _LONGEST:
            raise damaged(path, f"line {number} is too long")
        yield _parsed(parse, line, path, f"line {number}: "), line
