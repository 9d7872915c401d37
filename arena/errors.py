"""The ways in which the arena stops, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


def _spelled(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


class ArenaError(Exception):
    """The machine or the arena failed. The message names the cause and the remedy."""


class InputError(ArenaError, ValueError):
    """An option, spec or file that the user gave is wrong. Whatever it quotes, it is one plain line."""

    def __init__(self, message: str) -> None:
        super().__init__(_spelled(" ".join(message.splitlines())))


class NoAnswer(InputError):
    """Nothing answers at the address of an agent's service."""


class TaskError(ArenaError):
    """A task cannot be set up as it is written."""


class AgentError(ArenaError):
    """The agent crashed, hung or sent too much. Its episode is a failure."""


class Unreachable(ArenaError):
    """The agent's service gave no answer in any of its tries. Its episode is unverified."""


def unknown(what: str, name: str, known: Iterable[str], listed: bool = False) -> InputError:
    """Many choices are left to `arena list`, unless they must be `listed`."""
    choices = list(known)
    if close := get_close_matches(name, choices, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {close[0]}?")
    shown = ", ".join(choices) if listed or len(choices) <= 12 else f"those in `arena list {what}s`"
    return InputError(f"unknown {what} {name!r}; choose from {shown}")


def explain(error: "ValidationError") -> str:
    """The first thing that pydantic objects to, in one line."""
    first = error.errors(include_url=False)[0]
    place = _spelled(".".join(f"{part!s:.100}" for part in first["loc"]))
    reason = f"{first['msg'].removeprefix('Value error, '):.500}"
    if first["type"] == "extra_forbidden":
        reason = "unknown key"
    elif first["type"] == "missing":
        reason = "missing"
    elif not isinstance(first["input"], dict | list | tuple):
        reason += f" (got {first['input']!r:.60})"
    return f"{place:.200}: {reason}" if place else reason
