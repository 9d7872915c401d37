"""Tells a lab from a plain topology, and reads it once."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from arena import jsonfile
from arena.errors import InputError
from arena.escape import visible_line
from arena.topologies.files import document
from arena.topologies.files.reading import MAX_BYTES, tree_in
from arena.topologies.files.yamltree import Steps
from arena.topologies.labs import containerlab, intent_file, kathara, own
from arena.topologies.labs.assembly import Assembled, assemble
from arena.topologies.labs.folder import Folder
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Network, Route

_CONTAINERLAB = (".clab.yml", ".clab.yaml")
_SUFFIXES = (".yaml", ".yml", ".json")


class Learned(NamedTuple):
    network: Network
    intent: Intent
    routes: Mapping[str, tuple[Route, ...]]  # that each machine has from its protocols
    remarks: list[str]


def tree_of(path: Path) -> tuple[object, Mapping[Steps, int]]:
    if not (text := jsonfile.read_text(path, MAX_BYTES)).strip():
        raise InputError(f"{path} is empty")
    return tree_in(text, path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """For errors in a lab to which this file has led."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _main_file(folder: Path) -> Path:
    """In the folder, or else in one just below it."""
    names = ("lab.conf", *(f"*{ending}" for ending in _CONTAINERLAB))
    own, below = ([path for name in names for path in folder.glob(start + name)] for start in ("", "*/"))
    found = own or below
    if len(found) != 1:
        problem = "several labs; name the file of one" if found else "no lab.conf and no *.clab.yml"
        raise InputError(f"the folder {folder} has {problem}")
    return found[0]


class LabFile(str):
    """What the user gave for `--topology`, with what its files held then. It goes wherever a family does."""

    name: str
    path: Path  # of the lab, as the user named it
    where: str
    digest: str
    lab: Assembled
    edited: intent_file.Edited | None = None  # if the file was an intent, which names the lab
    learned: Learned | None = None

    @classmethod
    def _of(cls, given: str, path: Path, is_wanted: bool, may_be_an_intent: bool) -> Self | None:
        found, bound = cls(given), path.parent
        found.path = path
        if os.path.isdir(path):  # noqa: PTH112 (Path's raises on a long name)
            bound, path = path, _main_file(path)
        folder = Folder(path.parent, bound)
        if path.suffix.lower() == ".conf":
            written = kathara.read(folder, path.name)
        elif path.name.lower().endswith(_CONTAINERLAB):
            written = containerlab.read(folder, path.name)
        elif path.suffix.lower() not in _SUFFIXES:
            return None
        elif os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path's raises on a long name)
            if is_wanted:
                raise InputError(f"{path} is not a plain file")
            return None  # a pipe can be read only once, and that is left to the reader of topologies
        elif not isinstance((tree := tree_of(path))[0], dict):
            return None
        elif ("lab" in tree[0] or "adjacencies" in tree[0]) and may_be_an_intent:
            return cls._with_intent(given, path, intent_file.read(tree[0], str(path), tree[1]))
        elif "topology" in tree[0]:
            written = containerlab.read(folder, path.name)
        elif not isinstance(tree[0].get("nodes"), dict) and not is_wanted:
            return None
        elif own.is_a_lab(topology := document.checked(tree[0], str(path), tree[1])) or is_wanted:
            folder.digest.update(jsonfile.read_bytes(path, MAX_BYTES))
            written = own.read(topology, folder, str(path), tree[1])
        else:
            return None
        written.remarks += folder.remarks
        # Every lab of Kathará's has one name, and most of containerlab's do.
        is_usual = path.name.startswith(("lab.", "topology."))
        found.name = visible_line(f"{path.absolute().parent.name}/" * is_usual + path.name)
        found.where, found.digest = str(path), folder.digest.hexdigest()
        found.lab = assemble(written, f"file/{found.name:.90}")
        return found

    @classmethod
    def _with_intent(cls, given: str, path: Path, edited: intent_file.Edited) -> Self:
        with naming(path):
            lab = path.parent / edited.lab
            if "\0" in edited.lab or not (
                found := cls._of(given, lab, is_wanted=True, may_be_an_intent=False)
            ):
                raise InputError(f"{edited.lab!r:.100} is no lab")
        found.edited = edited
        found.digest = hashlib.sha256(
            found.digest.encode() + jsonfile.read_bytes(path, MAX_BYTES)
        ).hexdigest()
        return found

    @classmethod
    def read(cls, topology: str, is_wanted: bool = False) -> Self | None:
        """None for a plain topology. If a lab `is_wanted`, any file of our own format is read as one."""
        if isinstance(topology, cls):
            return topology
        path = Path(os.path.expanduser(topology))  # noqa: PTH111 (Path's raises on an unknown user)
        try:
            return None if "\0" in topology else cls._of(topology, path, is_wanted, may_be_an_intent=True)
        except OSError as error:  # even asking whether a file exists fails in a folder that is closed
            raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None

    @classmethod
    def require(cls, topology: str) -> Self:
        if not (found := cls.read(topology, is_wanted=True)):
            raise InputError(
                f"{topology!r:.200} is no lab; give a lab.conf, a *.clab.yml, or a YAML topology"
            )
        return found
