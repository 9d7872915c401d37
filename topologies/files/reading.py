"""Reads a topology file once, by the reader for its suffix."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from arena import jsonfile
from arena.errors import InputError
from arena.escape import visible_line
from arena.topologies import filespec
from arena.topologies.files import document, dot, graphs, miniedit, mininet_topo
from arena.topologies.files.checked import Plan
from arena.topologies.files.parsed import Sketch
from arena.topologies.files.strays import leave_out_strays
from arena.topologies.files.yamltree import Steps, YamlTree

MAX_BYTES = 2 * 2**20
_GRAPH_READERS = {
    ".graphml": graphs.from_graphml,
    ".xml": graphs.from_graphml,
    ".gml": graphs.from_gml,
    ".dot": dot.from_dot,
    ".gv": dot.from_dot,
}
_SUFFIXES = (".yaml", ".yml", ".json", *_GRAPH_READERS, ".mn", ".py")


def _text(data: bytes, path: Path) -> str:
    try:
        return jsonfile.decoded(data, path)
    except InputError:
        if path.suffix.lower() not in _GRAPH_READERS:
            raise
    # GML is Latin-1 by its standard. A wrong guess costs only a name's accents, which are dropped anyway.
    return jsonfile.decoded(data.decode("latin-1").encode(), path)


def tree_in(text: str, path: Path) -> tuple[object, Mapping[Steps, int]]:
    """Of a YAML or JSON file, with the line of each part if it has that."""
    if path.suffix.lower() in (".yaml", ".yml"):
        tree = YamlTree(text, str(path))
        return tree.value, tree.lines
    values = [value for _, value in jsonfile.values_in(text, path)]
    return values[0] if len(values) == 1 else values, {}


def _foreign(sketch: Sketch) -> Sketch:
    """Only in our own format is a node that stands apart surely a mistake."""
    leave_out_strays(sketch)
    return sketch


def _sketch(data: bytes, path: Path, member: str) -> Sketch:
    suffix, file = path.suffix.lower(), str(path)
    if suffix == ".py":
        return _foreign(mininet_topo.from_topo(data, path, member))
    text = _text(data, path)
    if not text.strip():
        raise InputError(f"{path} is empty")
    if suffix in _GRAPH_READERS:
        return _foreign(_GRAPH_READERS[suffix](text, file))
    value, lines = tree_in(text, path)
    if suffix == ".mn":
        return _foreign(miniedit.from_miniedit(value, file))
    if suffix == ".json" and graphs.is_node_link(value):
        return _foreign(graphs.from_node_link(value, file))
    return document.sketch_of(value, file, lines)


class TopologyFile(str):
    """What the user gave for `--topology`, with what the file held then.

    It goes wherever a family's name does, so a file that changes during a draw changes no task.
    """

    name: str
    digest: str
    plan: Plan

    @property
    def family(self) -> str:
        """As a task records it."""
        return f"file/{self.name:.90}"

    @classmethod
    def read(cls, topology: str | os.PathLike[str]) -> Self:
        if isinstance(topology, cls):
            return topology
        found = cls(os.fspath(topology))
        file, member = filespec.split(found)
        path = Path(os.path.expanduser(file))  # noqa: PTH111 (Path's raises on an unknown user)
        if path.suffix.lower() not in _SUFFIXES or "\0" in file:
            raise InputError(
                f"{file!r:.200}: a topology file's name must end in one of {', '.join(_SUFFIXES)}"
            )
        data = jsonfile.read_bytes(path, MAX_BYTES)
        found.name = visible_line(path.name + f":{member}" * bool(member))
        found.digest = hashlib.sha256(data).hexdigest()
        found.plan = Plan(_sketch(data, path, member))
        return found
