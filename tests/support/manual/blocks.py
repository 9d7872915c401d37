"""The fenced blocks of a Markdown page, each with what the comments above it say of it."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from places import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_MARK = re.compile(r"<!-- *(output|file|not run)\b:? *(.*?) *-->", re.DOTALL)
_FILE_NAME = re.compile(r"# (\w[\w./-]*\.\w+)\n")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    marks: dict[str, str]  # `output`, `file` or `not run`, and the words after it

    @property
    def file(self):
        """The name that it is saved under, if any."""
        named = _FILE_NAME.match(self.text) if self.language in ("python", "sh", "toml", "yaml") else None
        return self.marks.get("file") or (named and named[1])

    @property
    def is_run(self):
        return self.language in ("python", "sh") and not self.file and "not run" not in self.marks


def blocks(markdown):
    found, marks = [], {}
    for token in MarkdownIt().parse(markdown):
        if token.type == "html_block":
            marks |= dict(_MARK.findall(token.content))
        elif token.type == "fence":
            found.append(Block(token.map[0] + 1, token.info.strip(), token.content, marks))
            marks = {}
        elif marks:
            raise AssertionError(f"no block follows the comment `{next(iter(marks))}`, before {token.map}")
    return found
