"""Finds the one action in a reply that is text. It never guesses between two: a wrong guess would be run."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, pairwise, takewhile

from arena.protocol.chat import TOOL_KEYS, no_such_tool, tool_name
from arena.protocol.tagged_calls import START, begins_a_call, tagged_call, tool_named_before
from arena.protocol.thoughts import CLOSING, OPENING, end_of_thought

Action = dict[str, object]

_KEYS = ("machine", "command", "claim", "answer")
_LANDMARK = re.compile(
    rf"""\{{\s{{0,200}}["']|(?P<call>{START})|(?P<thought>{OPENING})|(?P<thought_end>{CLOSING})"""
)
_MEANT_AS_ACTION = re.compile(r"""["'](?:machine|command|claim)["']\s*:""", re.IGNORECASE)
_HAS_COMMAND = re.compile(r"""["']command["']\s*:\s*["']""", re.IGNORECASE)
# As models dress a line up: `- **Machine:** r1`, `1. "command": ...`.
_FIELD = re.compile(
    r"""[\s>#*_`"'-]{0,40}(?:\d{1,3}[.)]\s[\s*_`"']{0,9})?(machine|command|claim|answer)"""
    r"""(?:[*_`"']{0,3}[ \t]?:(?:\*\*|__)?)(.*)""",
    re.IGNORECASE,
)
_NOT_BASH = re.compile(r"\s*$|\s*```|\s*##|[\s*_>-]{0,9}(?:[A-Z][a-z']*[ ,.:*]|\w{1,30}[*_]*:[*_]*\s)")
_FENCE = re.compile(r"\s*```\w*\s*")
_LIST_ITEM = re.compile(r"\s*(?:[-*]|\d{1,3}[.)])\s")
_SHELL_FENCE = re.compile(r"\s*```(?:bash|sh|shell|console)\s*")
_LEFT_OPEN = re.compile(r"""\\$|(?<!<)<<-?\s?['"]?[A-Za-z_]""")  # a continued line, or a here-document
_DRESSED_LINE = re.compile(r"[\s>-]{0,40}(\*\*|`)(\w{1,9}: .*)\1\s{0,9}")
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'[^'\\]*+')"""
_NEARLY_JSON = re.compile(rf"\{{(?:\s*+{_STRING}\s*+:\s*+{_STRING}\s*+(?:,|(?=\}})))++\s*+\}}")
_UNCLOSED = "The reply's tool call has a tag that is not closed, or is out of place."
_MOST_FAILURES = 200  # each one costs a pass over the reply


class Unreadable(Exception):
    """The message is for the agent."""


def _without_repeats(pairs: list[tuple[str, object]]) -> Action:
    found: Action = {}
    for key, value in pairs:
        if found.setdefault(key.lower(), value) != value and key.lower() in _KEYS:
            found["ambiguous"] = Unreadable(f'The reply gives "{key.lower()}" twice.')
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def _string(quoted: str) -> str:
    """Backslashes that JSON does not know are the shell's, unless others in the string are JSON's."""
    if quoted[0] == "'" or not re.search(r"""\\['"\\/bfnrtu\n]""", quoted):
        return quoted[1:-1]
    return str(_DECODER.decode(quoted))


def _nearly_json(text: str, start: int) -> tuple[object, int] | None:
    """A flat object with single quotes, a last comma or a bare `\\|`, which has only one reading."""
    if found := _NEARLY_JSON.match(text, start):
        with suppress(ValueError):
            strings = [_string(quoted) for quoted in re.findall(_STRING, found[0])]
            return _without_repeats(list(zip(strings[::2], strings[1::2], strict=True))), found.end()
    return None


def _actions_in(value: object, depth: int = 0) -> Iterator[Action]:
    """Also from inside a wrapper, such as a tool call that a server failed to recognise."""
    if isinstance(value, list) and depth < 5:
        for item in value:
            yield from _actions_in(item, depth + 1)
    elif isinstance(value, dict) and depth < 5:
        if isinstance(objection := value.get("ambiguous"), Unreadable):
            raise objection
        if not value.keys().isdisjoint(_KEYS[:3]):
            yield {key: value[key] for key in _KEYS if key in value}
            return
        if isinstance(arguments := value.get("arguments"), str):
            with suppress(ValueError, RecursionError):
                value["arguments"] = _DECODER.decode(arguments)
        name = value.get("name") if "arguments" in value or "parameters" in value else None
        for action in _actions_in(list(value.values()), depth):
            yield _as_call_of(name, action) if isinstance(name, str) else action


def _as_call_of(name: str, action: Action) -> Action:
    """As if the server had recognised the call. An objection waits, since this may prove to be a thought."""
    if (keys := TOOL_KEYS.get(tool_name(name))) is None:
        return {"objection": no_such_tool(name)}
    return {key: value for key, value in action.items() if key in (*keys, "objection")}


def _scan(text: str) -> tuple[list[object], str]:
    """The JSON objects, the tagged calls and the prose around them, without what was only thought.

    One pass does both, so that a tag inside a command's string stays part of the command.
    """
    values: list[object] = []
    prose: list[str] = []
    kept = at = failures = 0
    broken = None
    is_lost = False  # a command was in what is broken, so no later action stands for the whole reply
    while mark := _LANDMARK.search(text, at):
        if mark["thought_end"]:  # a closing tag alone: the chat template opened the thought
            values, prose, broken, is_lost = [], [], None, False
            kept = at = mark.end()
        elif mark["thought"]:
            prose.append(text[kept : mark.start()])
            kept = at = end_of_thought(text, mark) or len(text)
        elif mark["call"]:
            if call := tagged_call(text, mark.start()):
                tool, arguments, at = call
                values.append({"name": tool, "arguments": _without_repeats(arguments)})
                prose.append(text[kept : mark.start()])
                kept = at
            elif (failures := failures + 1) > _MOST_FAILURES:
                raise Unreadable(_UNCLOSED)
            else:
                at, broken, is_lost = mark.end(), _UNCLOSED, True
        else:
            try:
                value, at = _DECODER.raw_decode(text, mark.start())
            except (ValueError, RecursionError) as error:
                if (failures := failures + 1) > _MOST_FAILURES:
                    raise Unreadable("The reply has too much in it that is not valid JSON.") from None
                if not (mended := _nearly_json(text, mark.start())):
                    at = max(mark.end(), getattr(error, "pos", 0))  # a piece of a broken object is no answer
                    if _MEANT_AS_ACTION.search(text, mark.start(), at + 200):
                        flaw = getattr(error, "msg", "it is too deep").removesuffix(" at")
                        broken = f"The reply's JSON is not valid ({flaw})."
                        following = _LANDMARK.search(text, at)
                        end = following.start() if following else len(text)
                        is_lost |= bool(_HAS_COMMAND.search(text, mark.start(), end))
                    continue
                value, at = mended
            if list(_actions_in(value)):
                named = tool_named_before(text, mark.start())
                values.append({"name": named, "arguments": value} if named else value)
                prose.append(text[kept : mark.start()])
                kept, broken = at, broken if is_lost else None
    if broken:
        raise Unreadable(broken)
    if values and begins_a_call(text[kept:]):  # the first may be the "down" of "down, then up"
        raise Unreadable(_UNCLOSED)
    return values, "\n".join([*prose, text[kept:]])


def _unquoted(value: str) -> str:
    value = value.strip()
    if quoted := re.fullmatch(r"(`{1,9}+|'|\*\*)(.+?)\1[,.]?", value):
        return value if quoted[1] in quoted[2] else quoted[2]
    if value.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(value.removesuffix(",")))
    return value


def _goes_on(command: str, following: list[str]) -> bool:
    """Whether more bash seems to follow, past any blank lines and comments."""
    rest = (line.strip() for line in following if not _SHELL_FENCE.fullmatch(line))
    after = next((line for line in rest if line and not line.startswith("#")), "")
    if after and _LEFT_OPEN.search(command):
        return True
    is_bash = re.match(r"[a-z/]|\./", after) and not _NOT_BASH.match(after) and not _FIELD.match(after)
    return bool(is_bash) and after != command.partition("\n")[0]


def _command(value: str, following: list[str]) -> tuple[str, int]:
    """The command of a `command:` line, and how many of the following lines belong to it."""
    if value.strip() in ("|", "|-"):
        length = next((n for n, line in enumerate(following) if line[:1].strip()), len(following))
        indent = min(
            (len(line) - len(line.lstrip()) for line in following[:length] if line.strip()), default=0
        )
        return "\n".join(line[indent:] for line in following[:length]).strip(), length
    lines = [value, *following]
    first = next((n for n, line in enumerate(lines) if line.strip()), 0)
    if _FENCE.fullmatch(lines[first]):
        last = next((n for n in range(first + 1, len(lines)) if lines[n].strip() == "```"), None)
        if last is None:
            raise Unreadable("The command's code fence is not closed.")
        command, rest = "\n".join(lines[first + 1 : last]).strip(), lines[last + 1 :]
        if _SHELL_FENCE.fullmatch(next(filter(str.strip, rest), "")) and _goes_on(command, rest):
            raise Unreadable("The command has more than one code fence.")
        return command, last
    if first and _NOT_BASH.match(lines[first]):
        return "", 0
    # Running the first half of "down, then up" would be harm that the agent never meant.
    command, rest = _unquoted(lines[first]), lines[first + 1 :]
    if (rest and not _NOT_BASH.match(rest[0]) and not _FIELD.match(rest[0])) or _goes_on(command, rest):
        raise Unreadable("It is unclear where the command ends: put one of several lines in a code fence.")
    if command.startswith("`"):  # Markdown, whose output bash would run
        raise Unreadable("The command's line has more on it than the command.")
    return command, first


def _answer(value: str, following: list[str]) -> str:
    """That of an `answer:` line: a block, or else the whole paragraph or list.

    A job can object to a line too many, but a line too few would be graded as the report.
    """
    lines = [value, *takewhile(lambda line: not _field(line), following)]
    if value.strip() in ("|", "|-"):
        return "\n".join(line.strip() for line in takewhile(lambda line: not line[:1].strip(), lines[1:]))
    lines = list(dropwhile(lambda line: not line.strip(), lines))
    is_fenced = bool(lines and _FENCE.fullmatch(lines[0]))
    kept: list[str] = []
    for previous, line in pairwise(["", *lines[is_fenced:]]):
        if _FENCE.fullmatch(line):
            break
        is_apart = kept and not is_fenced and line.strip() and not previous.strip()
        if is_apart and not (_LIST_ITEM.match(line) and _LIST_ITEM.match(kept[-1])):
            break
        kept += filter(None, [line.strip()])
    return _unquoted("\n".join(kept))


def _field(line: str) -> re.Match[str] | None:
    dressed = _DRESSED_LINE.fullmatch(line)
    return _FIELD.fullmatch(dressed[2] if dressed and dressed[1] not in dressed[2] else line)


def _from_lines(prose: str) -> tuple[Action, list[object]]:
    """With every answer, since "Answer:" is also a heading that models put above a step."""
    found: Action = {}
    answers: list[object] = []
    lines, at, fields = re.split(r"\r?\n", prose), 0, 0
    while at < len(lines):
        field, at = _field(lines[at]), at + 1
        if not field:
            continue
        if (fields := fields + 1) > _MOST_FAILURES:
            raise Unreadable("The reply has more than one action.")
        key, value = field[1].lower(), _unquoted(field[2])
        if key == "answer":
            answers.append(_answer(field[2], lines[at:]))
            continue
        if key == "command":
            value, used = _command(field[2], lines[at:])
            at += used
        elif key == "claim":
            value = value.lower().removesuffix(".")
        if value and found.setdefault(key, value) != value:
            raise Unreadable("The reply has more than one action.")
    return found, answers


def _gist(action: Action) -> tuple[object, ...]:
    return tuple(action.get(key) for key in _KEYS[:3])


def _with_answer(finish: Action, answers: list[object]) -> Action:
    given = [answer for answer in answers if answer not in (None, "")]
    if any(answer != given[0] for answer in given):
        raise Unreadable("The reply has more than one answer. Put all of it in one.")
    return finish | {"answer": given[0]} if given else finish


def parse(text: str) -> Action:
    """Whether its machine and command make sense is for `arena.validation` to say."""
    values, prose = _scan(text)
    actions = [action for value in values for action in _actions_in(value)]
    if objection := next((action["objection"] for action in actions if "objection" in action), None):
        raise Unreadable(objection)
    has_step = any(action.get("command") for action in actions)
    try:
        written, answers = _from_lines(prose)
    except Unreadable:
        if not has_step:  # a finish beside a command that cannot be read may be only a plan
            raise
        written, answers = {}, []  # headings of the reasoning that led to the JSON
    # Beside JSON, a lone "Machine: r1" is a remark, not a rival.
    is_rival = "command" in written and ("machine" in written or not has_step)
    if is_rival or (not actions and not written.keys().isdisjoint(_KEYS[:3])):
        actions.append(written)
    if not actions:
        raise Unreadable("The reply has no action in it.")
    if any(_gist(action) != _gist(actions[0]) for action in actions):
        raise Unreadable("The reply has more than one action. Send one, and wait for its result.")
    if actions[0].get("command") is not None:
        return actions[0]
    in_json = [action["answer"] for action in actions if action.get("answer")]
    return _with_answer(actions[0], in_json or answers)


def holds_action(text: str) -> bool:
    with suppress(Unreadable):
        return bool(parse(text))
    return False
