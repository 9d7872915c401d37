"""Whether a challenge has its sections A to D, each with something in it, and in order."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from itertools import combinations

from arena.debate.prose import CLOSERS, Memory, Sentence

_LETTERS = "ABCD"
_HEADING = re.compile(
    r"(?:[^\w>\"\u201c]|_){0,20}?(?:\d[.)] [*_]*)?"  # Markdown or a picture, but no quotation
    r"(?:(?i:section|part) ([A-D])\b[).:]?|([A-Da-d])[*_]*[)\]]"
    r"|([A-D])[*_]*(?:[.:](?=[\s*_]|$)| ?[\u2013\u2014]| - ))"
)
_QUESTION = re.compile(r"[\s*_-]*Q\d*\b")


def _headings(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """All that could be one: the number of its line, its letter, and how it is written."""
    was_asked = False
    for number, line in enumerate(lines):
        found = _HEADING.match(line)
        if found and not (was_asked and found[0].replace("*", "").endswith("A:")):
            yield number, found[found.lastindex or 0], found[0]
        was_asked = was_asked or bool(_QUESTION.match(line))


def sections(text: str) -> dict[str, str]:
    """In the order in which they come. A letter's other headings are just text.

    The usual form of heading goes first, since a section may have a list `a)`, `b)` or speakers `A:`, `B:`.
    """
    lines = text.splitlines()
    forms: dict[object, dict[str, tuple[int, int]]] = defaultdict(dict)
    for number, letter, written in _headings(lines):
        form = re.sub(rf"{letter}|\d", "", written), letter.isupper()
        forms[form].setdefault(letter.upper(), (number, len(written)))
    chosen = ChainMap(*sorted(forms.values(), key=len, reverse=True))
    letters = sorted(chosen, key=chosen.__getitem__)
    ends = [*(chosen[letter][0] for letter in letters), len(lines)][1:]
    return {
        letter: "\n".join(lines[chosen[letter][0] : end])[chosen[letter][1] :]
        for letter, end in zip(letters, ends, strict=True)
    }


def _shortfall(letter: str, heard: list[Sentence]) -> str | None:
    if letter == "A" and len(heard) < 2:
        return "has only one perspective"
    asks = [sentence.text.rstrip(f"{CLOSERS} ").endswith("?") for sentence in heard]
    if letter == "B" and not (any(asks) and not all(asks[asks.index(True) :])):
        return "has no question with an answer"
    return None


def structure(text: str, said: Memory, terms: frozenset[str]) -> tuple[float, list[str]]:
    """The score, and what cost it something. `said` is what must not be copied."""
    found = sections(text)
    notes = [f"section {letter} is missing" for letter in _LETTERS if letter not in found]
    credit = {}
    for letter, body in found.items():
        if not (heard := [sentence for sentence in said.hear(body) if sentence.speaks_of(terms)]):
            notes.append(f"section {letter} is empty, copied, or names nothing of the case")
            continue
        lack = _shortfall(letter, heard)
        credit[letter] = 0.5 if lack else 1.0
        notes += [f"section {letter} {lack}"] * bool(lack)
    runs = (run for size in range(5) for run in combinations(credit, size) if list(run) == sorted(run))
    best = max(runs, key=lambda run: sum(map(credit.__getitem__, run)))
    notes += [f"section {letter} is out of order" for letter in credit if letter not in best]
    return sum(map(credit.__getitem__, best)) / len(_LETTERS), notes
