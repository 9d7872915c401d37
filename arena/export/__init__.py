"""Episodes in other tools' formats, one line each and one module for each format."""

from collections import Counter
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import NamedTuple

from arena.errors import InputError
from arena.export import atif, chat, csv_rows
from arena.store.collection import Collection, Played


class Format(NamedTuple):
    line: Callable[[Played], str]
    heading: str = ""
    objection: Callable[[Played], str | None] = lambda played: None  # why an episode is left out
    has_brief: bool = True


FORMATS = {
    "csv": Format(csv_rows.line, heading=csv_rows.HEADING, has_brief=False),
    "atif": Format(atif.line),
    "chat": Format(chat.line, objection=chat.objection),
}
CHAT_WITH_FAILURES = Format(chat.line, objection=chat.objection_with_failures)


class Export:
    def __init__(self, collection: Collection, form: Format) -> None:
        self._collection, self._form = collection, form
        self._left_out: Counter[str] = Counter()
        self.written = 0

    def lines(self) -> Iterator[bytes]:
        yield self._form.heading.encode()
        for played in self._collection.episodes():
            why = "replaced by a later attempt" if played.score.replaced else self._form.objection(played)
            if why:
                self._left_out[why] += 1
            else:
                self.written += 1
                yield self._form.line(played).encode()
        if not self.written:
            why = self._omissions() or "no episode has ended"
            raise InputError(f"{self._collection.folders}: nothing to export: {why}")

    def _omissions(self) -> str:
        parts = ", ".join(f"{number:,} {why}" for why, number in self._left_out.most_common())
        return parts and f"left out {parts}"

    @property
    def remarks(self) -> list[str]:
        """Once `lines` has ended."""
        found, ours = [self._omissions()] if self._left_out else [], version("netfault-arena")
        for run in self._collection.runs if self._form.has_brief else ():
            if (theirs := run.header.table("versions").get("netfault-arena", ours)) != ours:
                found.append(
                    f"{run.path} is from version {theirs}, whose wording may differ from this export's"
                )
        return found
