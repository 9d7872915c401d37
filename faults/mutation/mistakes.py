"""The ways in which people get a configuration wrong. Each finds its places, and its edits there."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from arena.faults.mutation import words
from arena.faults.mutation.drains import drains
from arena.faults.mutation.lines import Edit, Line
from arena.faults.mutation.survey import Survey, defined_name
from arena.faults.mutation.values import wrong_value
from arena.faults.mutation.words import Value

_NUMBERED = re.compile(r"(?<= seq )\d+|(?<=permit )\d+$|(?<=deny )\d+$")
_KEYS = ("seq", "neighbor", "-A", "vrrp")  # what follows says which thing the line is about
_ROLLED_OUT = ("mtu", "tag", "area", "mark", "fwmark")
_MOST_MACHINES = 3  # that a change has reached


class Chance(NamedTuple):
    """Where one mistake could be made. `make` returns its edits, or none if it turns out not to fit."""

    mistake: str
    template: str  # the same for all that an engineer would call the same mistake
    line: Line
    make: Callable[[Random], Sequence[Edit]]


def _free_values(line: Line) -> Iterator[Value]:
    name, number = defined_name(line), _NUMBERED.search(line.text)
    for place, value in enumerate(words.values(line.text)):
        is_key = place == 0 and (value.slot in _KEYS or line.subject == f"interface {value.text}")
        is_key |= value.slot == "tos"  # without which a tunnel keeps to one path, by chance
        if not is_key and value.text != name and not (number and number.start() == value.start):
            yield value


def _changed(survey: Survey, line: Line, value: Value, rng: Random) -> list[Edit]:
    if not (new := wrong_value(value, line, survey, rng)):
        return []
    if value.sort == "choice" and f" {new} " in line.text:  # both are there already
        return []
    changed = line._replace(text=value.replaced(line.text, new))
    # With another keyword, it could overwrite a line that stays in the file.
    overwrites = line.section and not line.language.is_ordered and changed.shape != line.shape
    fellows = _fellows(survey, line)
    is_taken = any(e.text == changed.text or (overwrites and e.shape == changed.shape) for e in fellows)
    return [] if is_taken else [Edit(line, changed)]


def _slot(value: Value) -> str:
    """The same for both firewalls."""
    same = {"-s": "saddr", "-d": "daddr", "-i": "iifname", "-o": "oifname", "--dports": "dport", "-j": "jump"}
    word = value.text if value.sort == "choice" else value.slot
    return (
        f"{same.get(word, word).strip('-').lower().rpartition('.')[2]}{' keyword' * (value.sort == 'choice')}"
    )


def wrong_values(survey: Survey, line: Line) -> Iterator[Chance]:
    for value in _free_values(line) if line.language.can_change(line) else ():
        template = f"wrong {_slot(value)} in {line.shape}"
        yield Chance("wrong_value", template, line, partial(_changed, survey, line, value))


def _without_word(line: Line, value: Value, rng: Random) -> list[Edit]:
    rest = line.text[: value.start], line.text[value.start + len(value.text) :]
    text = rest[0] + rest[1].lstrip(", ") if rest[1].startswith(",") else rest[0].rstrip(", ") + rest[1]
    return [Edit(line, line._replace(text=text))]


def dropped(survey: Survey, line: Line) -> Iterator[Chance]:
    """A line, one member of a set, or the option at a line's end."""
    along = line.language.dependents(line, survey.lines[line.machine])
    if all(map(line.language.can_go, (line, *along))):
        edits = [Edit(each, None) for each in (line, *along)]
        yield Chance("line_dropped", f"dropped {line.shape}", line, partial(_just, edits))
    for value in words.values(line.text):
        end = value.start + len(value.text)
        if "," in line.text[max(0, value.start - 2) : end + 1] and value.sort != "choice":
            template = f"dropped one {_slot(value)} of several in {line.shape}"
            yield Chance("line_dropped", template, line, partial(_without_word, line, value))
    if found := re.search(
        r"(?<!^set)(?<!^match) (additive|always|force|all|le \d+|ge \d+|route-map \S+|tag \d+)$", line.text
    ):
        edits_of_end = [Edit(line, line._replace(text=line.text[: found.start()]))]
        template = f"dropped the option {found[1].split()[0]} of {line.shape}"
        yield Chance("line_dropped", template, line, partial(_just, edits_of_end))


def _fellows(survey: Survey, line: Line) -> list[Line]:
    """The other entries of its list, map or chain."""
    own = (each for each in survey.lines[line.machine] if each.subject == line.subject)
    return [
        each for each in own if each.section == line.section and each != line and each.language.can_go(each)
    ]


def _numbers(lines: Iterable[Line]) -> list[int]:
    return [int(found[0]) for line in lines if (found := _NUMBERED.search(line.text))]


def _reordered(survey: Survey, line: Line, rng: Random) -> list[Edit]:
    """To the start or to the end."""
    if not (fellows := _fellows(survey, line)):
        return []
    if line.language.is_ordered:
        is_first = fellows[0].after == line.text
        after = fellows[-1].text if is_first or rng.random() < 0.5 else fellows[0].after
        return [Edit(line, None), Edit(None, line._replace(after=after))] * (after != line.after)
    (own,), taken = _numbers([line]), _numbers(fellows)
    ends = [max(taken) + 10] * (own < max(taken)) + [min(taken) // 2] * (own > min(taken) > 1)
    return [Edit(line, line._replace(text=_NUMBERED.sub(str(rng.choice(ends)), line.text)))] if ends else []


def _section_shape(line: Line) -> tuple[str, ...]:
    return tuple(
        opener.split()[0] if opener.startswith("route-map") else words.shape(opener)
        for opener in line.section
    )


def _fitted(survey: Survey, line: Line, beside: Line) -> Line | None:
    """`line` as it would be typed next to another, for the same list, chain or neighbour as that."""
    text, fellows = line.text, [beside, *_fellows(survey, beside)]
    if line.subject != beside.subject:
        old, new = (each.subject.split()[-1] for each in (line, beside))
        text = re.sub(rf"(?<= ){re.escape(old)}(?= )", new, text, count=1)
    if _NUMBERED.search(text):
        taken = _numbers(fellows)
        if not (own := _numbers([beside])) or own[0] - 1 in (0, *taken):
            return None
        text = _NUMBERED.sub(str(own[0] - 1), text)
    is_single = line.section and not line.language.is_ordered and line.shape not in ("network", "area range")
    if is_single and any(each.shape == line.shape for each in fellows):  # it would overwrite that one
        return None
    after = beside.after if line.language.is_ordered and beside.after != line.text else beside.text
    return None if any(each.text == text for each in fellows) else beside._replace(text=text, after=after)


def _places_like(survey: Survey, line: Line, machine: str) -> list[Line]:
    sort = line.language, _section_shape(line), line.subject.split()[:-1], line.body
    own = (each for each in survey.in_use[machine] if each.language.can_go(each))
    return [e for e in own if (e.language, _section_shape(e), e.subject.split()[:-1], e.body) == sort]


def _misplaced(survey: Survey, line: Line, rng: Random) -> list[Edit]:
    places = _places_like(survey, line, line.machine)
    places = [each for each in places if (each.section, each.subject) != (line.section, line.subject)]
    moved = _fitted(survey, line, rng.choice(places)) if places else None
    return [Edit(line, None), Edit(None, moved)] if moved else []


def moved(survey: Survey, line: Line) -> Iterator[Chance]:
    if (
        not line.language.can_go(line)
        or not line.path
        or line.language.dependents(line, survey.lines[line.machine])
    ):
        return
    if line.language.is_ordered or _NUMBERED.search(line.text):
        yield Chance("line_moved", f"reordered {line.shape}", line, partial(_reordered, survey, line))
    if line.body is None and not line.subject.startswith("router "):
        yield Chance("line_moved", f"misplaced {line.shape}", line, partial(_misplaced, survey, line))


def _pasted(survey: Survey, line: Line, machine: str, rng: Random) -> list[Edit]:
    """In the place of the machine's own such line, or beside its others."""
    if not (places := _places_like(survey, line, machine)):
        return []
    twins = [each for each in places if each.shape == line.shape and not _NUMBERED.search(each.text)]
    if twins and rng.random() < 0.5:
        own = rng.choice(twins)
        text = line.text.replace(line.subject, own.subject, 1)
        is_new = all(each.text != text for each in twins) and not own.language.is_ordered
        return [Edit(own, own._replace(text=text))] * is_new
    fitted = _fitted(survey, line, rng.choice(places))
    return [Edit(None, fitted)] if fitted else []


def pasted(survey: Survey, machine: str) -> Iterator[Chance]:
    """From a machine of the same role."""
    sources = defaultdict(list)
    for line in (line for name in survey.siblings(machine) for line in survey.targets(name)):
        if (
            line.body is None
            and line.language.can_go(line)
            and not re.search("remote-as|peer-group|interface", line.text)
        ):
            sources[line.shape].append(line)
    for shape, lines in sources.items():

        def make(rng: Random, lines: list[Line] = lines) -> list[Edit]:
            return _pasted(survey, rng.choice(lines), machine, rng)

        yield Chance("pasted_from_sibling", f"pasted {shape}", lines[0]._replace(machine=machine), make)


def _rolled_out(survey: Survey, line: Line, value: Value, rng: Random) -> list[Edit]:
    """Wherever some machines have the value, while the others keep it."""
    uses: dict[str, list[tuple[Line, Value]]] = defaultdict(list)
    for each in (each for lines in survey.lines.values() for each in lines):
        if value.text in each.text and not survey.network[each.machine].is_foreign:
            is_plain = value.sort == "number"  # which could mean anything elsewhere
            same = (
                v
                for v in _free_values(each)
                if v.text == value.text and (not is_plain or v.slot == value.slot)
            )
            uses[each.machine] += [(each, found) for found in list(same)[:1]]
    others = [name for name, found in uses.items() if found and name != line.machine]
    new = next(iter(sorted({wrong_value(value, line, survey, rng) or "" for _ in range(3)} - {""})), None)
    if not new or len(others) < 2 or any(f" {new} " in f"{each.text} " for each in survey.alike[line.shape]):
        return []
    reached = line.machine, *rng.sample(others, rng.randint(1, min(len(others) // 2, _MOST_MACHINES - 1)))
    return [
        Edit(each, each._replace(text=v.replaced(each.text, new)))
        for name in reached
        for each, v in uses[name]
    ]


def half_rolled_out(survey: Survey, line: Line) -> Iterator[Chance]:
    for value in _free_values(line):
        is_community = value.sort == "pair" and ":" in value.text
        if is_community or value.sort == "secret" or value.slot.endswith((*_ROLLED_OUT, "-interval")):
            what = "community" if is_community else "key" if value.sort == "secret" else value.slot
            yield Chance(
                "half_rolled_out", f"half of a new {what}", line, partial(_rolled_out, survey, line, value)
            )


def left_behind(survey: Survey, machine: str) -> Iterator[Chance]:
    own = {(each.subject, each.shape) for each in survey.in_use[machine]}
    for drain in dict.fromkeys(drain for line in survey.in_service(machine) for drain in drains(line)):
        # It would overwrite a line of its shape, and FRR takes no distribute-list beside a prefix-list.
        if (drain.subject, drain.shape.replace("distribute", "prefix")) not in own:
            yield Chance("left_behind", f"left {drain.shape}", drain, partial(_just, [Edit(None, drain)]))


def _just(edits: list[Edit], rng: Random) -> list[Edit]:
    return edits


def chances(survey: Survey, machine: str) -> Iterator[Chance]:
    for line in survey.targets(machine):
        for mistake in (wrong_values, dropped, moved, half_rolled_out):
            yield from mistake(survey, line)
    yield from pasted(survey, machine)
    yield from left_behind(survey, machine)
