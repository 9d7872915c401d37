"""Whether a challenge has its sections A to D, each with something in it, and in order."""

import re
from itertools import combinations

from arena.debate.prose import Memory, Sentence

_LETTERS = "ABCD"
_HEADING = re.compile(
    r"[\s#*_]*(?:(?i:section|part) ([A-D])\b[).:]?|\(?([A-Da-d])\)"
    r"|([A-D])(?:\.|:| [-\u2013\u2014])(?=[\s*_]|$))"
)
_QUESTION = re.compile(r"[\s*_-]*Q\d*\b")


def sections(text: str) -> dict[str, str]:
    """In the order in which they come. A letter's second heading is just text."""
    found: dict[str, list[str]] = {}
    lines: list[str] = []
    was_asked = False
    for line in text.splitlines():
        heading = _HEADING.match(line)
        letter = heading[heading.lastindex or 0].upper() if heading else None
        is_an_answer = was_asked and heading and heading[0].endswith("A:")
        if heading and letter and letter not in found and not is_an_answer:
            lines = found[letter] = [line[heading.end() :]]
        else:
            lines.append(line)
        was_asked = was_asked or bool(_QUESTION.match(line))
    return {letter: "\n".join(lines) for letter, lines in found.items()}


def _shortfall(letter: str, heard: list[Sentence]) -> str | None:
    if letter == "A" and len(heard) < 2:
        return "has only one perspective"
    asks = [sentence.text.rstrip("\"')*_ ").endswith("?") for sentence in heard]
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
