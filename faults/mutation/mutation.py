"""One mistake in one place, as the commands that make it and take it back."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from arena.faults.model import Fault
from arena.faults.mutation import words
from arena.faults.mutation.lines import Edit, Line
from arena.faults.mutation.survey import Survey
from arena.protocol import Command

_PLAIN_TO_SEE = ("sysctl ip_forward", "ip link", "chain policy")


def _keywords(line: Line) -> set[str]:
    return {*words.shape(line.text).split(), *(v.text for v in words.values(line.text) if v.sort == "choice")}


def _said(edit: Edit) -> str:
    was, now = edit
    place = f" in `{edit.line.section[-1].rstrip(' {')}`" if edit.line.section else ""
    if was and now:
        return f"has `{now.text}`{place}, which was `{was.text}`"
    if was:
        return f"lacks `{was.text}`{place}"
    position = f", after `{edit.line.after}`" if edit.line.language.is_ordered and edit.line.after else ""
    return f"has gained `{edit.line.text}`{place}{position}"


class Mutation(NamedTuple):
    survey: Survey
    mistake: str
    template: str
    edits: Sequence[Edit]

    @property
    def lines(self) -> list[Line]:
        return [line for edit in self.edits for line in edit if line]

    @property
    def machines(self) -> list[str]:
        return list(dict.fromkeys(line.machine for line in self.lines))

    @property
    def subjects(self) -> list[tuple[str, str]]:
        """With their machines. Two mutations that share none can be made and undone in any order."""
        return list(dict.fromkeys((line.machine, line.subject) for line in self.lines))

    @property
    def is_subtle(self) -> bool:
        """Whether its lines would pass for right by their looks, with no new keyword or unknown name."""
        if self.mistake == "left_behind" or any(line.shape.startswith(_PLAIN_TO_SEE) for line in self.lines):
            return False
        for was, now in self.edits:
            if was and now and _keywords(now) - _keywords(was):
                return False
            own = " ".join(line.text for line in self.survey.lines[now.machine]).split() if now else ()
            if now and any(v.sort == "name" and v.text not in own for v in words.values(now.text)):
                return False
        return True

    @property
    def is_stale(self) -> bool:
        return self.lines[0].language.is_stale

    def goes_with(self, other: "Mutation") -> bool:
        return self.template != other.template and set(self.subjects).isdisjoint(other.subjects)

    def _by_file(self, edits: Sequence[Edit]) -> Iterator[tuple[Line, list[Edit]]]:
        for _, group in groupby(edits, lambda edit: edit.line[:3]):
            own = list(group)
            yield own[0].line, own

    def _applying(self, edits: Sequence[Edit]) -> tuple[Command, ...]:
        return tuple(
            Command(line.machine, line.language.applying(own, self.survey.lines[line.machine]))
            for line, own in self._by_file(edits)
        )

    @property
    def doing(self) -> tuple[Command, ...]:
        """In machines that are running."""
        return self._applying(self.edits)

    @property
    def undoing(self) -> tuple[Command, ...]:
        is_move = self.mistake == "line_moved"  # the line goes before it comes back
        return self._applying([~edit for edit in self.edits][:: -1 if is_move else 1])

    @property
    def guarded(self) -> Command | None:
        """It fails, and changes nothing, if somebody has changed those lines. None if that cannot be told."""
        guards = [edit.line.language.guard(edit) for edit in self.edits]
        if len(self.doing) > 1 or None in guards:
            return None
        (doing,), (undoing,) = self.doing, self.undoing
        trying = f"{{ {doing.command} || {{ {undoing.command}; false; }}; }}"
        return Command(doing.machine, " && ".join([*filter(None, guards), trying]))

    @property
    def resetting(self) -> tuple[Command, ...]:
        return tuple(
            Command(line.machine, line.language.resetting(own, self.survey.network[line.machine]))
            for line, own in self._by_file(self.edits)
        )

    @property
    def cause(self) -> str:
        if self.is_stale:
            route = self.lines[0].text.removeprefix("ip route add ")
            return f"the kernel of {self.machines[0]} still has the route `{route}`, and FRR does not"
        told = [(name, [_said(e) for e in self.edits if e.line.machine == name]) for name in self.machines]
        return "; ".join(
            f"{name} {', and '.join(own[:2])}{', and more' * (len(own) > 2)}" for name, own in told
        )

    def fault(self) -> Fault:
        inject = tuple(
            Command(line.machine, line.language.injecting(own, self.survey.lines[line.machine]))
            for line, own in self._by_file(self.edits)
        )
        return Fault(
            kind=self.mistake,
            template=self.template,
            place=self.machines[0],
            cause=self.cause,
            inject=inject,
            repair=self.undoing,
            is_late=self.is_stale,
        )
