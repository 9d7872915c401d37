"""A table in LaTeX. It is all ASCII, and compiles with any engine and font encoding, whatever the names."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from arena.escape import visible_line
from arena.leaderboard.columns import Figure
from arena.leaderboard.paper import Cell, Name, Table

_NAME_WIDTH = 26  # characters, beyond which a name takes another line
_SPELLED = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "`": r"\`{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # After \\ or a rule, these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "–": "{--}",
    **{
        letter: f"{{\\{name}}}"
        for letter, name in zip("ßæÆœŒøØłŁ", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"], strict=True)
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_NO_SYMBOL = "\N{GREEK SMALL LETTER OMICRON}\N{GREEK SMALL LETTER FINAL SIGMA}"
_PREAMBLE = "% Needs \\usepackage{booktabs,graphicx}\n"
# pdfLaTeX stops at a character that it does not know, and the other engines drop one that the font lacks.
_ANY_CHARACTER = r"""\providecommand{\arenachar}[1]{\ifdefined\Umathchar
  \iffontchar\font"#1 \char"#1 \else{[U+#1]}\fi\else{[U+#1]}\fi}
"""


def _letter(letter: str) -> str:
    if letter in _SPELLED or letter.isascii():
        return _SPELLED.get(letter, letter)
    if (
        "\N{GREEK SMALL LETTER ALPHA}" <= letter <= "\N{GREEK SMALL LETTER OMEGA}"
        and letter not in _NO_SYMBOL
    ):
        return f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        dotless = r"\i" if base == "i" else base
        return f"\\{_ACCENTS[marks[0]]}{{{dotless}}}"
    return f"\\arenachar{{{ord(letter):04X}}}"


def _escaped(text: str) -> str:
    # Two of these in a row would join into a dash or a quotation mark.
    pieces = re.split(r"(?<=[-',])(?=[-',])", unicodedata.normalize("NFC", text))
    return r"\kern0pt".join("".join(map(_letter, piece)) for piece in pieces)


def _words(words: str | Name) -> str:
    return _escaped(visible_line(words.text) if isinstance(words, Name) else words)


def _wrapped(name: str) -> list[str]:
    """A character that has to be spelled out is as wide as eight."""
    width = len(name) + 7 * _escaped(name).count(r"\arenachar")
    return textwrap.wrap(name, max(1, _NAME_WIDTH * len(name) // max(1, width)))


def _cell(cell: Cell) -> str:
    if isinstance(cell, Figure):
        return _escaped(cell.value) + f" {{\\scriptsize {_escaped(cell.interval)}}}" * bool(cell.interval)
    if isinstance(cell, Name) and len(lines := _wrapped(visible_line(cell.text))) > 1:
        return r"\begin{tabular}[t]{@{}l@{}}" + r"\\".join(map(_escaped, lines)) + r"\end{tabular}"
    return _words(cell)


def _row(cells: Sequence[Cell]) -> str:
    return "    " + " & ".join(map(_cell, cells)) + r" \\"


def _table(table: Table) -> str:
    alignment = "l" * table.left + "r" * (len(table.headings) - table.left)
    lines = [
        r"\begin{table}[tbp]",
        r"  \centering\small\setlength{\tabcolsep}{4pt}",
        rf"  \caption{{{_escaped(table.caption)}}}",
        r"  \smallskip",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"    \toprule",
        _row(table.headings),
        r"    \midrule",
        *map(_row, table.rows),
        *([r"    \midrule", _row(table.footer)] if table.footer else []),
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"  \par\smallskip",
        rf"  \parbox{{\linewidth}}{{\footnotesize {''.join(map(_words, table.notes))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def latex(tables: Iterable[Table]) -> str:
    body = "\n".join(map(_table, tables))
    return _PREAMBLE + _ANY_CHARACTER * (r"\arenachar" in body) + body
