"""Parses Graphviz's DOT language into nodes and edges.

Not by pydot, whose time doubles with each level of braces, nor by pygraphviz, which needs Graphviz.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from arena.errors import InputError
from arena.topologies.files.parsed import MAX_LINKS, check_count
from arena.topologies.model.network import MAX_NODES

_MOST_TOKENS, _MOST_ATTRIBUTES, _DEEPEST = 200_000, 100, 20
_TOKEN = re.compile(
    r"""(?P<blank> (?: \s+ | //[^\n]* | \#[^\n]* | /\*.*?\*/ )++ )
    | (?P<sign> -- | -> | [{}\[\];,:=+] )
    | " (?P<quoted> (?: [^"\\]+ | \\. )*+ ) "
    # Graphviz would read `leaf-1` or `10.0.0.1` as two names.
    | (?P<bare> (?> [^\W\d]\w* | -?(?: \.\d+ | \d+(?:\.\d*)? ) ) ) (?! [\w.] | -(?![->]) )
    | (?P<html> < )""",
    re.VERBOSE | re.DOTALL,
)
_ANGLE = re.compile("[<>]")
_KEYWORDS = ("strict", "graph", "digraph", "subgraph", "node", "edge")
_NAME, _END = "a name", "the end of the file"

Attributes = dict[str, str]


class End(NamedTuple):
    node: str
    port: str | None = None


class DotEdge(NamedTuple):
    line: int
    tail: End
    head: End
    attributes: Attributes


class _Token(NamedTuple):
    sort: str  # a sign or a keyword is its own
    text: str
    line: int


class _Scope(NamedTuple):
    depth: int
    defaults: dict[str, Attributes]  # for "node", "edge" and "graph"
    members: dict[str, None]


def _invalid(file: str, line: int, why: str) -> InputError:
    return InputError(f"{file}, line {line}: not valid DOT ({why})")


def _end_of_html(text: str, start: int) -> int | None:
    depth = 0
    for angle in _ANGLE.finditer(text, start):
        if not (depth := depth + (1 if angle[0] == "<" else -1)):
            return angle.end()
    return None


def _tokens(text: str, file: str) -> Iterator[_Token]:
    start, line, count = 0, 1, 0
    while start < len(text):
        found = _TOKEN.match(text, start)
        if not found or not (end := _end_of_html(text, start) if found["html"] else found.end()):
            word = text[start : start + 30].split()[0]
            why = "is never closed" if word.startswith(('"', "<", "/*")) else "needs straight double quotes"
            raise _invalid(file, line, f"{word!r} {why}")
        if found["sign"] or (found["bare"] and found[0].lower() in _KEYWORDS):
            yield _Token(found[0].lower(), found[0], line)
        elif found["quoted"] is not None:
            yield _Token(_NAME, found["quoted"].replace("\\\n", "").replace('\\"', '"'), line)
        elif not found["blank"]:
            yield _Token(_NAME, found["bare"] or text[start + 1 : end - 1], line)
        start, line, count = end, line + text.count("\n", start, end), count + (not found["blank"])
        if count > _MOST_TOKENS:
            raise InputError(
                f"{file} has more than {_MOST_TOKENS} words and signs; remove what is not cabling"
            )
    while True:
        yield _Token(_END, "", line)


class DotGraph:
    """Making one parses the text. Nodes are in the order in which they are first named."""

    def __init__(self, text: str, file: str) -> None:
        self.nodes: dict[str, Attributes] = {}
        self.edges: list[DotEdge] = []
        self._file, self._rest = file, _tokens(text, file)
        self._next = next(self._rest)
        self._subgraphs: dict[str, _Scope] = {}
        self.is_strict, self.is_directed = self._skip("strict"), self._skip("digraph")
        if not self.is_directed:
            self._take("graph")
        if self._next.sort == _NAME:
            self._name()
        self._body(_Scope(0, {"node": {}, "edge": {}, "graph": {}}, {}))
        self._skip(";")
        self._take(_END)

    def _take(self, sort: str) -> str:
        taken = self._next
        if taken.sort != sort:
            found = _END if taken.sort == _END else f"{taken.text!r:.40}"
            wanted = sort if sort in (_NAME, _END) else repr(sort)
            raise _invalid(self._file, taken.line, f"expected {wanted}, and found {found}")
        self._next = next(self._rest)
        return taken.text

    def _skip(self, sort: str) -> bool:
        if is_there := self._next.sort == sort:
            self._take(sort)
        return is_there

    def _name(self) -> str:
        parts = [self._take(_NAME)]
        while self._skip("+"):
            parts.append(self._take(_NAME))
        return "".join(parts)

    def _merged(self, old: Attributes, new: Attributes) -> Attributes:
        """With a limit, since defaults are copied into every node."""
        check_count(
            f"{self._file}, line {self._next.line}", len(both := old | new), "attributes", _MOST_ATTRIBUTES
        )
        return both

    def _attributes(self) -> Attributes:
        found = {}
        while self._skip("["):
            while not self._skip("]"):
                key = self._name()
                self._take("=")
                found[key] = self._name()
                if not self._skip(","):
                    self._skip(";")
        return self._merged({}, found)

    def _body(self, scope: _Scope) -> None:
        self._take("{")
        while self._next.sort not in ("}", _END):
            if (sort := self._next.sort) in scope.defaults:
                self._take(sort)
                scope.defaults[sort] = self._merged(scope.defaults[sort], self._attributes())
            elif not self._skip(";"):
                self._statement(scope)
        self._take("}")

    def _subgraph(self, outer: _Scope) -> dict[str, None]:
        if outer.depth == _DEEPEST:
            raise _invalid(self._file, self._next.line, f"braces are nested more than {_DEEPEST} deep")
        scope = _Scope(outer.depth + 1, dict(outer.defaults), {})
        if self._skip("subgraph") and self._next.sort == _NAME:  # one of the same name goes on
            scope = self._subgraphs.setdefault(self._name(), scope)._replace(depth=scope.depth)
        self._body(scope)
        outer.members.update(scope.members)
        return scope.members

    def _node(self, name: str, scope: _Scope) -> End:
        if name not in self.nodes and len(self.nodes) == MAX_NODES:
            raise InputError(f"{self._file} has too many nodes; a topology file may have at most {MAX_NODES}")
        self.nodes.setdefault(name, scope.defaults["node"])
        scope.members[name] = None
        port = self._name() if self._skip(":") else None
        if self._skip(":"):
            self._name()  # the side on which the port is drawn
        return End(name, port)

    def _ends(self, scope: _Scope, first: str | None = None) -> list[End] | dict[str, None]:
        """A list of nodes, or the members of a subgraph."""
        if first is None and self._next.sort in ("subgraph", "{"):
            return self._subgraph(scope)
        ends = [self._node(self._name() if first is None else first, scope)]
        while self._skip(","):
            ends.append(self._node(self._name(), scope))
        return ends

    def _statement(self, scope: _Scope) -> None:
        line, first = self._next.line, self._name() if self._next.sort == _NAME else None
        if first is not None and self._skip("="):  # an attribute of the graph
            self._name()
            return
        groups = [self._ends(scope, first)]
        while self._next.sort in ("--", "->"):
            self._take("->" if self.is_directed else "--")
            groups.append(self._ends(scope))
        attributes = self._attributes()
        if len(groups) == 1 and isinstance(groups[0], list):
            for name in {end.node for end in groups[0]}:
                self.nodes[name] = self._merged(self.nodes[name], attributes)
        attributes = scope.defaults["edge"] | attributes
        for tails, heads in pairwise(groups):
            if len(self.edges) + len(tails) * len(heads) > 2 * MAX_LINKS:  # a link can be two edges
                raise InputError(
                    f"{self._file} has too many links; a topology file may have at most {MAX_LINKS}"
                )
            for pair in product(tails, heads) if tails and heads else ():
                tail, head = (end if isinstance(end, End) else End(str(end)) for end in pair)
                self.edges.append(DotEdge(line, tail, head, attributes))
