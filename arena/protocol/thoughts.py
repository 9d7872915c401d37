"""The tags between which a model thinks, which a server without the right parser leaves in the text."""

import re

_NAME = r"(?:seed:)?(?:think|thinking|reasoning)"
# Those of gpt-oss and Gemma, which do not end with the same tag and a slash.
_ENDS = {"<|channel|>analysis<|message|>": "<|end|>", "<|channel>thought": "<channel|>"}

OPENING = rf"(?i:<{_NAME}>)|\[THINK\]|{'|'.join(map(re.escape, _ENDS))}"
CLOSING = rf"(?i:</{_NAME}>)|\[/THINK\]"

_UNQUOTED_OPENING = re.compile(rf'"[^"\n]*+"|`[^`\n]*+`|(?P<opening>{OPENING})')
_ANY_TAG = re.compile("|".join([OPENING, CLOSING, *map(re.escape, _ENDS.values())]))


def end_of_thought(text: str, opening: re.Match[str]) -> int | None:
    """None if it is never closed."""
    tag = opening[0]
    closing = _ENDS.get(tag, f"{tag[0]}/{tag[1:]}")
    found = re.compile(re.escape(closing), re.IGNORECASE).search(text, opening.end())
    return found.end() if found else None


def ends_in_thought(text: str) -> bool:
    """A tag in quotes is only spoken of."""
    at: int | None = 0
    while at is not None and (found := _UNQUOTED_OPENING.search(text, at)):
        at = end_of_thought(text, found) if found["opening"] else found.end()
    return at is None


def past_thoughts(text: str) -> str:
    """What is left however a chat template strips them."""
    return "" if ends_in_thought(text) else _ANY_TAG.split(text)[-1]
