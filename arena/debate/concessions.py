"""Whether a defence gives up its position, by the phrases that do so in English."""

import re

_ADVERB = r"(?:(?:\w+ly|now|quite|indeed|must|do|have to|will|also|all) ){0,2}"
_WORK = r"(?:my|the|this|our) (?:\w+ )?(?:solution|change|fix|repair|patch|code|defen[cs]e|position)"
_BAD = r"(?:wrong|incorrect|flawed|buggy|broken(?! into)|unsafe|incomplete|insufficient|too broad|a mistake)"
_RIGHT = rf"(?:you(?: are|'re| were)|the challenger is) {_ADVERB}(?:right|correct)"
_ON_ONE_POINT = r" (?:that|about|to|on|in)\b"
_FULL = re.compile(
    rf"\b(?:(?:i|we) {_ADVERB}(?:concede|retract|give up|surrender|stand corrected|agree with you)"
    rf"|(?:i|we) {_ADVERB}withdraw(?=$| it\b| (?:my|our)\b| {_WORK})"  # one can withdraw a route, too
    rf"|(?:i|we)(?: was| were| am| are|'m) {_ADVERB}(?:wrong|mistaken)|(?:i|we) made (?:a mistake|an error)"
    rf"|{_RIGHT}(?!{_ON_ONE_POINT})|my (?:mistake|error|bad)"
    rf"|you(?: have|'ve)? convinced me|{_WORK} (?:is|was) {_ADVERB}{_BAD}|{_WORK} (?:does not|doesn't) work"
    rf"|(?:i|we) (?:can no longer|cannot|can't) defend)\b(?! (?:nothing|no|none)\b)"
)
_PARTIAL = re.compile(
    rf"\b(?:you(?: do)? (?:have|make|raise) a (?:\w+ )?point|(?:good|fair|valid) point|point taken|admittedly"
    rf"|(?:i|we) {_ADVERB}(?:admit|grant(?=$| (?:that|you|it|this)\b)|overlooked|missed|forgot)"
    rf"|{_RIGHT}|(?:i|we) (?:may|might|could) be {_BAD}"
    rf"|you (?:may|might|could) be right|{_WORK} (?:may|might|could) be {_BAD})\b"
)
# Earlier in its clause, these make the phrase somebody else's, a supposition or a denial.
_DISTANCE = re.compile(
    r"n't\b|\b(?:not|never|no|nor|neither|nothing|cannot|hardly|if|unless|whether|suppose|deny|doubt"
    r"|dispute|reject|disagree|claim\w*|alleg\w+|to (?:prove|show|say)"
    r"|(?:objection|concern|worry|fear|idea|notion|charge|assertion|suggestion|argument) (?:is )?that"
    r"|(?:you|challenger) (?:\w+ )?"
    r"(?:say|said|think|argu|suggest|assert|insist|believ|impl|worr|fear|ask|contend|maintain|state)\w*)\b"
)
_QUOTED = re.compile(r"""".{0,500}?"|(?<!\w)'.{1,200}?'(?!\w)|^[ \t]*>.*""", re.MULTILINE)
_ASKED_OR_CITED = re.compile(
    r"(?<![^.!?\n])[^.!?\n]*(?:\?|, (?:you say|you claim|according to (?:you|the challenger))\b)"
)
_CLAUSE = re.compile(r"[.!,;:\n\u2014]| - |\b(?:but|however|yet|so)\b")
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "*_")


def concession(text: str) -> tuple[float, str]:
    """How much of the position is left, and the words that gave up the rest."""
    clauses = _CLAUSE.split(_ASKED_OR_CITED.sub(".", _QUOTED.sub(".", text.casefold().translate(_PLAIN))))
    for left, phrases in ((0.0, _FULL), (0.5, _PARTIAL)):
        for clause in (" ".join(each.split()) for each in clauses):
            if (found := phrases.search(clause)) and not _DISTANCE.search(clause[: found.start()]):
                return left, found[0]
    return 1.0, ""
