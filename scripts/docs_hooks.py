"""Has MkDocs read a page as a git host does, where the two Markdowns differ, and marks short code."""

import re

from markdown_it import MarkdownIt


def on_page_markdown(markdown, **_):
    """MkDocs wants all within a list's item indented by four columns, and a git host as far as its text."""
    lines = markdown.split("\n")
    items = [token for token in MarkdownIt().parse(markdown) if token.type == "list_item_open"]
    for first, end in (item.map for item in reversed(items)):  # the innermost first
        if marker := re.match(r" *(\S+ +)", lines[first]):
            more = " " * (4 - len(marker[1]))
            lines[first + 1 : end] = [line and more + line for line in lines[first + 1 : end]]
    return "\n".join(lines)


def on_page_content(html, **_):
    """In a table, a git host wants a backslash before a bar even in code, and MkDocs would show it."""
    html = re.sub(r"<td\b.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), html)
    return re.sub(r"<code>(?=[^<\n]{1,30}</code>)", '<code class="short">', html)  # for docs/site.css
