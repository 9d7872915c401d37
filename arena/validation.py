"""Decides whether an agent's reply can be run, and tells the agent what to send if it cannot."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from arena.lab.features import is_installed
from arena.lab.limits import COMMAND_BYTES
from arena.protocol import REPLY_BYTES, Command, Finish, Garbled
from arena.protocol.parse import Unreadable, parse

_MININET_WORDS = {"nodes", "net", "dump", "links", "intfs", "ports", "pingall", "pingallfull", "pingpair"}
_KEPT = 2000  # characters of a refused reply in the record


class Refusal(NamedTuple):
    machine: str | None
    command: str | None
    error: str


def _spelled(value: object) -> str:
    try:
        return repr(value)
    except (RecursionError, ValueError):  # nested too deep, or a number with too many digits
        return f"<{type(value).__name__}>"


def _objection(
    machine: object, command: object, machines: Collection[str], foreign: Collection[str]
) -> str | None:
    if not isinstance(machine, str) or machine not in machines:
        return "No machine was named." if machine is None else f"There is no machine {_spelled(machine):.60}."
    if machine in foreign:
        return f"{machine} is a provider's machine, and you cannot log in to it."
    if not isinstance(command, str):
        got = "missing" if command is None else f"a {type(command).__name__}"
        return f"The command must be one string, and it is {got}. Join several with && or ;."
    if not command.strip():
        return "The command is empty."
    if len(command) > COMMAND_BYTES or len(command.encode(errors="replace")) > COMMAND_BYTES:
        return f"The command is longer than {COMMAND_BYTES // 1024} KiB."
    if re.search("[\0\ud800-\udfff]", command):
        return "The command has a NUL or another character that is not text."
    first, *rest = command.split(maxsplit=1)
    if first in _MININET_WORDS:
        return f"`{first}` belongs to Mininet's console, and this is bash. The brief has the layout."
    if first in machines and not "".join(rest).startswith("(") and not is_installed(first):
        return f"This is bash, not Mininet's console: name {first} as the machine, not in the command."
    return None


def as_text(value: object, limit: int = _KEPT) -> str:
    """Bounded, and safe to store whatever it held."""
    text = value if isinstance(value, str) else _spelled(value)
    return text[:limit].encode(errors="replace").decode()


def is_oversized(reply: object) -> bool:
    parts = dict(reply) if isinstance(reply, Command | Finish) else reply
    values = parts.values() if isinstance(parts, Mapping) else [parts]
    return any(isinstance(value, str | bytes | list) and len(value) > REPLY_BYTES for value in values)


def vet(
    reply: object,
    machines: Collection[str],
    read: Callable[[str], str | None] = lambda answer: None,
    foreign: Collection[str] = (),
) -> Command | Finish | Refusal:
    """`read` gives the job's objection to an answer. No step runs on a machine that is `foreign`."""
    if isinstance(reply, Command | Finish):
        reply = dict(reply)
    machine, command, objection = None, reply, None
    unreadable = "The reply is neither a command nor a finish."
    if isinstance(reply, Garbled):
        command, unreadable = None, reply.reason
    if isinstance(reply, str):
        try:
            reply = parse(reply)
        except Unreadable as reason:
            command, unreadable = None, str(reason)
    if not isinstance(reply, Mapping):
        objection = unreadable
    elif "claim" in reply and reply.get("command") is None:
        try:
            claim: Any = reply["claim"].lower() if isinstance(reply["claim"], str) else reply["claim"]
            finish = Finish(claim, reply.get("answer"))
            if finish.answer and (flaw := read(finish.answer)):
                return Refusal(None, as_text(finish.answer), as_text(f"{flaw} Finish again.", 10_000))
            return finish
        except ValidationError:
            objection = 'To finish, the claim must be "fixed" or "unresolved", and any answer must be text.'
    else:
        machine, command = reply.get("machine"), reply.get("command")
        objection = _objection(machine, command, machines, foreign)
    if objection is None:
        return Command(str(machine), str(command))
    machines = [name for name in machines if name not in foreign]
    example = json.dumps({"machine": next(iter(machines), ""), "command": "ip route"})
    forms = f'A step looks like {example}, and a finish like {{"claim": "fixed"}}.'
    error = as_text(f"{objection} The machines are {', '.join(machines)}. {forms}", 10_000)
    shown = [None if value is None else as_text(value) for value in (machine, command)]
    return Refusal(shown[0], shown[1], error)
