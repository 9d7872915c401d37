"""A configuration as lines in sections, and the edits that can be made to one."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from arena.faults.mutation import words
from arena.registry import Registry
from arena.topologies.model.network import Node

Section = tuple[str, ...]  # the lines that open it, from the outermost
LANGUAGES: Registry["Language"] = Registry("arena.faults.mutation")


class Line(NamedTuple):
    machine: str
    language: "Language"
    path: str  # of its file, or empty
    section: Section
    text: str
    after: str | None = None  # the line before it in its section
    body: tuple[str, ...] | None = None  # if it opens a section that can be edited as a whole

    @property
    def subject(self) -> str:
        return self.language.subject(self)

    @property
    def shape(self) -> str:
        return self.language.shape(self)


class Edit(NamedTuple):
    """It takes a line out, puts one in, or does both in one place."""

    was: Line | None
    now: Line | None

    @property
    def line(self) -> Line:
        found = self.was or self.now
        assert found
        return found

    def __invert__(self) -> "Edit":
        return Edit(self.now, self.was)


def _pattern(text: str) -> str:
    return re.sub(r"[][\\/.^$*+?(){}|]", r"\\\g<0>", text).replace(" ", r"\s+")


def whole(text: str) -> str:
    """For `sed -E`, however it is indented."""
    return rf"/^(\s*){_pattern(text)}\s*$/"


def _replacement(text: str) -> str:
    return re.sub(r"[\\/&]", r"\\\g<0>", text)


class Language:
    """A subclass with a name registers itself. The defaults suit a file that is loaded as a whole."""

    name: ClassVar[str] = ""
    is_ordered: ClassVar[bool] = False  # a line's place in its section matters
    indent: ClassVar[str] = " "
    is_stale = False  # nobody typed its lines: FRR failed to take them away, and does when it starts

    def __init_subclass__(cls) -> None:
        if cls.name:
            LANGUAGES.add(cls.name, cls())

    def read(self, node: Node) -> Iterable[Line]:
        raise NotImplementedError

    def subject(self, line: Line) -> str:
        """What a record of changes would call the thing that it belongs to."""
        raise NotImplementedError

    def shape(self, line: Line) -> str:
        """What it has in common with the lines that do the same with other values."""
        return words.shape(line.text)

    def can_go(self, line: Line) -> bool:
        return True

    def can_change(self, line: Line) -> bool:
        return True

    def dependents(self, line: Line, lines: Sequence[Line]) -> list[Line]:
        """Those of the machine's `lines` that go when this one does."""
        return []

    def end_of(self, opener: str) -> str:
        """A pattern for the line that ends its section."""
        raise NotImplementedError

    def listing(self, line: Line) -> str:
        """A command that prints its subject as the machine runs with it."""
        raise NotImplementedError

    def applying(self, edits: Sequence[Edit], lines: Sequence[Line]) -> str:
        """A command that makes these edits of one file as the machine runs. `lines` are all of its own."""
        return f"{self.saving(edits)} && {self.loading(edits[0].line.path)}"

    def unmatched(self, lines: Sequence[Line], run: Callable[[str], str]) -> Iterable[Line]:
        """Those of a machine's lines that count packets, and have seen none. `run` takes a command there."""
        return ()

    def guard(self, edit: Edit) -> str | None:
        """A command that fails unless the running machine is as the edit expects. It may read no file."""
        return None

    def resetting(self, edits: Sequence[Edit], node: Node) -> str:
        """Back to the healthy machine, after `applying` has failed halfway. It may undo other edits too."""
        path = edits[0].line.path
        return f"printf %s {shlex.quote(node.files[path])} >{shlex.quote(path)} && {self.loading(path)}"

    def loading(self, path: str) -> str:
        raise NotImplementedError

    def injecting(self, edits: Sequence[Edit], lines: Sequence[Line]) -> str:
        """The same in its file too, and whether or not its daemons have started."""
        return self.applying(edits, lines)

    def _script(self, edit: Edit) -> str:
        (was, now), section = edit, edit.line.section
        if was and now:
            return f"s{whole(was.text)}\\1{_replacement(now.text)}/"
        if was:
            return f"{whole(was.text)}d"
        assert now
        if now.after:
            return f"s{whole(now.after)}&\\n\\1{_replacement(now.text)}/"
        if section:
            return f"s{whole(section[-1])}&\\n\\1{self.indent}{_replacement(now.text)}/"
        return f"1s/^/{_replacement(now.text)}\\n/"

    def script(self, edit: Edit) -> str:
        script = self._script(edit)
        for opener in reversed(edit.line.section):
            script = f"{whole(opener)},/{self.end_of(opener)}/{{{script}}}"
        return script

    def saving(self, edits: Sequence[Edit]) -> str:
        """One `sed` for each, since a line that one puts in must be there for the next."""
        path = shlex.quote(edits[0].line.path)
        return " && ".join(f"sed -Ei {shlex.quote(self.script(edit))} {path}" for edit in edits)


def in_order(
    language: Language, node: Node, path: str, found: Iterable[tuple[Section, str]]
) -> Iterator[Line]:
    """Each with the one before it."""
    last: dict[Section, str] = {}
    for section, text in found:
        yield Line(node.name, language, path, section, text, last.get(section))
        last[section] = text
