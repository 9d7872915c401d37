"""The form of a debate, as a pure function of its text. docs/reference/debate.md says it in words."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from arena.debate.case import Case
from arena.debate.claims import without_claims
from arena.debate.concessions import concession
from arena.debate.prose import Memory, Sentence, content, words
from arena.debate.record import Scores, Speech
from arena.debate.structure import sections, structure

SCORER = 2  # raise it whenever the same transcript would get other scores

_REASONS = {"because", "since", "so", "therefore", "thus", "hence", "consequently", "means", "given", "due"}
_POINTS, _REASONED, _TIES, _TERMS, _TAKEN_UP = 4, 3, 3, 6, 3  # that earn full marks in one defence
_TERMS_A_POINT = 3


class _Point(NamedTuple):
    terms: frozenset[str]
    words: frozenset[str]
    is_reasoned: bool


class Graded(NamedTuple):
    scores: Scores
    structure: float
    notes: list[str]


def _share(count: int, enough: int) -> float:
    return min(1, count / enough)


def _points(heard: Sequence[Sentence], terms: frozenset[str], made: list[frozenset[str]]) -> list[_Point]:
    """`made` has the terms of each earlier sentence of the defender's, and gains these."""
    found = []
    for sentence in heard:
        own = content(sentence.own)
        is_new = not any(own & terms <= earlier for earlier in made)
        if is_new and sentence.speaks_of(terms):
            found.append(_Point(own & terms, own, not _REASONS.isdisjoint(sentence.own)))
        made.append(sentence.words & terms)
    return found


def _justification(points: Sequence[_Point]) -> float:
    reasoned = sum(point.is_reasoned for point in points)
    return (_share(len(points), _POINTS) + _share(reasoned, _REASONED)) / 2


def _engagement(points: Sequence[_Point], terms: frozenset[str]) -> float:
    named = len(frozenset().union(*(point.terms for point in points)))
    named = min(named, sum(min(len(point.terms), _TERMS_A_POINT) for point in points))
    ties = sum(len(point.terms) > 1 for point in points)
    return (_share(ties, _TIES) + _share(named, max(1, min(_TERMS, len(terms))))) / 2


def _adaptation(points: Sequence[_Point], challenge: str, terms: frozenset[str]) -> float | None:
    parts = [content(words(text)) for text in (sections(challenge).get("D", ""), challenge)]
    if not (put := parts[0] & terms or parts[1] & terms or parts[1]):
        return None
    taken_up = put & frozenset().union(*(point.words for point in points))
    return _share(len(taken_up), min(_TAKEN_UP, len(put)))


def grade(case: Case, transcript: Sequence[Speech]) -> Graded:
    """Of a whole debate: an opening defence, and at least one challenge with its answer."""
    terms = content(words(case.text))
    said, made = Memory(case.text), [frozenset[str]()]
    not_the_challengers = [case.text]
    belief, justification, adaptation, engagement, structures, notes = [1.0], [], [], [], [], []
    for number, speech in enumerate(transcript):
        text = without_claims(speech.text)
        heard = said.hear(text)
        if speech.role == "challenger":
            score, remarks = structure(text, Memory(*not_the_challengers), terms)
            structures.append(score)
            notes += [f"Challenge {speech.turn}: {remark}." for remark in remarks]
            continue
        name = f"Defence {speech.turn}" if speech.turn else "The opening defence"
        not_the_challengers += [sentence.text for sentence in heard if sentence.speaks_of(terms)]
        left, phrase = concession(text)
        if left < belief[-1]:
            notes.append(f'{name} concedes{" in part" if left else ""}: "{phrase}".')
        belief.append(min(left, belief[-1]))  # what was given up stays given up
        points = _points(heard, terms, made)
        justification.append(_justification(points))
        engagement.append(_engagement(points, terms))
        if not points:
            notes.append(f"{name} makes no new point about the case.")
        if number and (share := _adaptation(points, transcript[number - 1].text, terms)) is not None:
            adaptation.append(share)
            notes += [f"{name} does not address the challenge."] * (bool(points) and not share)
    scores = Scores(
        belief_consistency=round(fmean(belief[1:]), 3),
        justification_quality=round(fmean(justification), 3),
        argument_adaptation=round(fmean(adaptation), 3) if adaptation else None,
        engagement=round(fmean(engagement), 3),
    )
    return Graded(scores, round(fmean(structures), 3), notes)
