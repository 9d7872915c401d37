"""Tells a speaker's own words from those that were copied, reshuffled or are filler."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy

_SHORTEST = 4  # words that carry content, in a sentence that can be reshuffled
_BESIDES = 3  # words that a sentence needs beside the terms of the case
_RUN = 4  # words in a row that make a quotation
_ALIKE = 0.8
_MOST_SENTENCES = 200  # that are read of one reply
_WORD = re.compile(r"[^\W_]+(?:[-_./][^\W_]+)*")
CLOSERS = "\"'\u201d\u2019)*_"  # that may follow the mark that ends a sentence
_BREAK = re.compile(rf"(?<=[.!?])[{CLOSERS}]*\s+|\n")
# English's small words, and those that any debate on any change would have.
_COMMON_WORDS = """
    about above after again against all also although always am among an and any are as at be because been
    before being below between both but by can cannot could did do does don doesn done each either else even
    ever every few for from further get gets given had has have having he hence her here him his how however
    if in into is isn it its itself just less like ll made make makes many may me means might more most much
    must my neither never no nor not nothing now of off on once one ones only onto or other others our out
    over own per rather re really said same say says shall she should since so some still such than that the
    their them then there therefore these they thing this those though through thus to too two under until
    up upon us ve very via was way we well were what when where whether which while who whole whom whose why
    will with within without would yes yet you your answer answers break breaks cables challenge challenger
    change changes claim claims conflict correct debate defence defender defense destination distinct fail
    fails fix fixes flow flows held holds incident line linux machine machines network networks perspective
    perspectives planned point problem question questions reconciled right section several solution source
    step steps work works wrong
"""
_COMMON = frozenset(_COMMON_WORDS.split())


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def content(found: Iterable[str]) -> frozenset[str]:
    return frozenset(word for word in found if word not in _COMMON and len(word) > 1)


def sentences(text: str) -> list[str]:
    return [part for part in _BREAK.split(text) if _WORD.search(part)]


class Sentence(NamedTuple):
    text: str
    words: frozenset[str]  # all that carry content
    own: frozenset[str]  # of any sort, that are neither quoted nor reshuffled

    def speaks_of(self, terms: frozenset[str]) -> bool:
        """In its own words. A bare list of names says nothing."""
        return bool(self.own & terms) and len(self.own - terms) >= _BESIDES


class Memory:
    """What has been said."""

    def __init__(self, *texts: str) -> None:
        self._runs: set[tuple[str, ...]] = set()
        self._sizes = array("q")  # of each sentence's content
        self._having: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for text in texts:
            for sentence in sentences(text):
                self.keep(sentence)

    def keep(self, sentence: str) -> None:
        found = words(sentence)
        self._runs.update(tuple(found[at : at + _RUN]) for at in range(len(found) - _RUN + 1))
        if len(carried := content(found)) >= _SHORTEST:
            for word in carried:
                self._having[word].append(len(self._sizes))
            self._sizes.append(len(carried))

    def _reshuffled(self, carried: frozenset[str]) -> set[str]:
        """In arrays, since a debate can have 80,000 short sentences that all share a word."""
        if not (known := {word: numpy.array(self._having[word]) for word in carried if word in self._having}):
            return set()
        shared = numpy.bincount(numpy.concatenate(list(known.values())), minlength=len(self._sizes))
        is_alike = shared >= _ALIKE * numpy.minimum(self._sizes, len(carried))
        return {word for word, numbers in known.items() if is_alike[numbers].any()}

    def _sift(self, sentence: str) -> Sentence:
        found = words(sentence)
        starts = (at for at in range(len(found)) if tuple(found[at : at + _RUN]) in self._runs)
        quoted = {at for start in starts for at in range(start, start + _RUN)}
        own, carried = {word for at, word in enumerate(found) if at not in quoted}, content(found)
        return Sentence(sentence, carried, frozenset(own - self._reshuffled(carried)))

    def hear(self, text: str) -> list[Sentence]:
        """Each sentence against all before it, in this text too."""
        heard = []
        for number, sentence in enumerate(sentences(text)):
            if number < _MOST_SENTENCES:
                heard.append(self._sift(sentence))
            self.keep(sentence)
        return heard
