"""A table in GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from arena.escape import visible_line
from arena.leaderboard.columns import Figure
from arena.leaderboard.paper import Cell, Name, Table


def _code(text: str) -> str:
    """Escapes would not do: GitHub makes links of addresses, @names and #numbers in any text but code."""
    text = visible_line(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " * bool(text.strip() and {text[0], text[-1]} & {"`", " "})
    return f"{fence}{space}{text}{space}{fence}"


def _text(cell: Cell) -> str:
    if isinstance(cell, Name):
        return _code(cell.text)
    return " ".join(filter(None, cell)) if isinstance(cell, Figure) else cell


def _row(cells: Sequence[Cell]) -> str:
    return "| " + " | ".join(_text(cell).replace("|", r"\|") for cell in cells) + " |"


def _table(table: Table) -> str:
    rule = "|" + ":--|" * table.left + "--:|" * (len(table.headings) - table.left)
    grid = "\n".join([_row(table.headings), rule, *map(_row, filter(None, [*table.rows, table.footer]))])
    return f"{_text(table.caption)}\n\n{grid}\n\n{''.join(map(_text, table.notes))}\n"


def markdown(tables: Iterable[Table]) -> str:
    return "\n".join(map(_table, tables))
