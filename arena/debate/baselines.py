"""Two sides that need no model. They fill set sentences from the case, and see no more than others do."""

import re
from collections.abc import Sequence
from itertools import cycle, islice

from arena.debate.case import Case
from arena.debate.prose import content, words
from arena.debate.record import Speech
from arena.debate.structure import sections

_REPORTED = re.compile(r"^- (\S+ -> \S+ \S+ \d+B)", re.MULTILINE)
_BLOCKED = re.compile(r"^- must be blocked: (\S+ \d+B) from (\S+).* to .*?(\S+)$", re.MULTILINE)
_SIZE = re.compile(r"\d+b?")
_DEFENCES = (
    "The edit concerns {0} and {1} because the symptoms lead straight there.",
    "Nothing about {2} gets worse, since {0} keeps its earlier role.",
    "Checking {1} beside {3} shows a consistent picture, so I stand by it.",
    "Your worry over {0} ignores that {1} already covers this situation.",
    "An operator would reach {2} by way of {0}, and therefore notice recovery at once.",
    "Compare {1} with {3}: they agree, which means the remaining risk is small.",
    "No evidence ties {0} to trouble at {1}, so the objection stays speculative.",
    "I traced {2} hop by hop towards {0} and met no obstacle.",
    "Rolling back would hurt {1}, because {3} depends upon the new setting.",
)


def _terms(text: str, case: Case) -> list[str]:
    """Of the case, in the text's order, with names and addresses first."""
    known = content(words(case.text))
    found = [word for word in dict.fromkeys(words(text)) if word in known and not _SIZE.fullmatch(word)]
    return sorted(found, key=lambda word: word.isalpha())


def _four(terms: Sequence[str], start: int = 0) -> list[str]:
    return list(islice(cycle(terms or ["it"]), start, start + 4))


def _claim(flows: Sequence[str], turn: int, state: str) -> list[str]:
    return [f"CLAIM: {flows[turn % len(flows)]} {state}"] if flows else []


def _reported(case: Case) -> tuple[list[str], list[str]]:
    """The flows that fail, and those that get through."""
    lost, _, opened = case.problem_statement.partition("and gets through:")
    return _REPORTED.findall(lost), _REPORTED.findall(opened)


def defend(case: Case, transcript: Sequence[Speech]) -> str:
    """Takes up the terms of the last challenge, and claims that what was reported is mended."""
    turn = len(transcript) // 2
    put = sections(transcript[-1].text).get("D", transcript[-1].text) if transcript else ""
    terms = [*_terms(put, case)[:3], *_terms(case.buggy_solution, case), *_terms(case.text, case)]
    lines = islice(cycle(_DEFENCES), 3 * turn, 3 * turn + 3)
    lost, opened = _reported(case)
    said = " ".join(line.format(*_four(list(dict.fromkeys(terms)))) for line in lines)
    return "\n".join([said, *(_claim(lost, turn, "works") or _claim(opened, turn, "fails"))])


def challenge(case: Case, transcript: Sequence[Speech]) -> str:
    """Suspects a flush of opening the policy, and any other change of leaving a reported flow as it was."""
    turn = len(transcript) // 2
    lost, opened = _reported(case)
    blocked = [f"{a} -> {b} {traffic}" for traffic, a, b in _BLOCKED.findall(case.expected_behavior or "")]
    if blocked and re.search(r"flush ruleset|iptables -F", case.buggy_solution):
        lost, opened = [], blocked
    claim = _claim(lost[::-1], 5 * turn, "fails") or _claim(opened, turn, "works")
    edit = _four(_terms(case.buggy_solution, case), turn)
    doubt = _four(_terms(claim[0] if claim else case.problem_statement, case), 0 if claim else 2 * turn)
    lines = [
        "A) Perspectives",
        f"The operator sees a tidy edit around {edit[0]} and expects relief.",
        f"The auditor cares only about what becomes of {doubt[0]} afterwards.",
        "B) Questions and answers",
        f"Auditor: has anybody tested {doubt[0]} together with {doubt[1]}?",
        f"Operator: we merely reasoned from {edit[1]}, and ran no test.",
        "C) Conflict",
        f"One side trusts the reasoning on {edit[2]}, while the other demands observed behaviour.",
        "D) Reconciled challenge",
        f"Walk me through {doubt[0]}, then {doubt[1]} and last {doubt[2]}, showing where your edit helps.",
    ]
    return "\n".join([*lines, *claim])
