"""Reads JSON and JSON Lines as people save them: any Unicode encoding, line ending or indentation."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from arena.errors import InputError

_PIECE = 2**16
_BLANK = re.compile(r"[\s\ufeff]*")  # files that were joined with `cat` may have a BOM in the middle


def read_bytes(path: Path, limit: int) -> bytes:
    too_large = InputError(f"{path} is larger than {limit // 2**20} MiB; split it")
    try:
        if path.stat().st_size > limit:
            raise too_large
        with path.open("rb") as file:
            # A pipe or a device has no size to ask for, and one read would reserve the whole limit.
            data = b"".join(islice(iter(partial(file.read, _PIECE), b""), limit // _PIECE + 1))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise too_large
    return data


def read_text(path: Path, limit: int) -> str:
    return decoded(read_bytes(path, limit), path)


def decoded(data: bytes, path: Path) -> str:
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not Unicode text; save it as UTF-8") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r:.60} is given twice")
    return found


def read_values(path: Path, limit: int) -> Iterator[tuple[str, object]]:
    return values_in(read_text(path, limit), path)


def values_in(text: str, path: Path) -> Iterator[tuple[str, object]]:
    """Each top-level value, or each item of a top-level list, with words that say where it stands."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    end, line, counted = 0, 1, 0
    while (blank := _BLANK.match(text, end)) and (start := blank.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"{path}, line {error.lineno}, column {error.colno}"
            raise InputError(f"{where}: not valid JSON ({error.msg.removesuffix(' at')})") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: {error!s:.100}") from None
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, start=1))
        else:
            yield f"{path}, line {line}", value
