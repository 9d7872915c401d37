"""Others' text, with nothing left in it that a terminal would obey or that would reorder a line."""

import re

_UNUSUAL = re.compile(r"[^\n\t -~]")


def _spelled(found: re.Match[str]) -> str:
    return found[0] if found[0].isprintable() else repr(found[0])[1:-1]


def visible(text: str) -> str:
    """Control, bidi and invisible characters are spelled out as Python would. Lines and tabs stay."""
    return _UNUSUAL.sub(_spelled, text)


def visible_line(text: str) -> str:
    return visible(text).replace("\n", r"\n").replace("\t", r"\t")
