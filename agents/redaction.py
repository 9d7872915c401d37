"""Takes a secret out of what a server sent."""

import re


def redact(text: str, secret: str, mark: str) -> str:
    """Also where JSON escapes spell it, since parsing would bring it back."""
    pattern = "".join(rf"(?:{re.escape(c)}|\\u(?i:{ord(c):04x}))" for c in secret)
    return re.sub(pattern.replace("/", r"\\?/"), mark, text)
