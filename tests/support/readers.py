"""Each way in which the arena takes a user's file, as far as it goes before a network is built."""

from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import jinja2

from arena.audit import replay
from arena.cli import audit, export, report, show
from arena.debate.case import read_cases
from arena.errors import InputError
from arena.export import FORMATS
from arena.generation import incident_file
from arena.generation.task_file import read_entries
from arena.generation.topology_option import choose_topology
from arena.report import page, publish
from arena.runner import resume
from arena.scoring.statistics.rows import Traits
from arena.scoring.verdicts import split
from arena.sets import baselines, catalogue
from arena.settings import DrawSettings
from arena.store.collection import Collection
from arena.store.reader import StoredRun
from arena.suites import SUITES
from arena.topologies.labs.reading import LabFile, Learned
from arena.topologies.model.intent import Intent
from arena.topologies.model.network import Interface


class _Compiled(jinja2.BytecodeCache):
    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get(bucket.key)

    def dump_bytecode(self, bucket):
        self._code[bucket.key] = bucket.code


_CACHING = partial(jinja2.Environment, bytecode_cache=_Compiled())
_ADDRESSED = Interface(name="lo", address="10.0.0.1/32")


def tasks(path):
    for entry in read_entries(path):
        Traits.of(entry.task)  # as a run stores and scores it


def cases(path):
    for case in read_cases(path):
        case.model_dump_json()


def topology(path, member="", suite="static"):
    choose_topology(DrawSettings(topology=f"{path}{member}", suite=suite), SUITES[suite])


def _as_if_learned(file):
    """Whatever an incident's reader does after the boot is still done."""
    nodes = (
        node.model_copy(update={"interfaces": (_ADDRESSED, *node.interfaces)})
        for node in file.lab.network.nodes
    )
    return Learned(file.lab.network.with_all(nodes=tuple(nodes)), Intent(promises=()), {}, [])


def lab(path, main):
    """Without booting it."""
    path = path / main if path.is_dir() else path
    if main == "incident.yaml":
        with patch.object(incident_file, "learn", _as_if_learned):
            tasks(path)
    else:
        LabFile.require(str(path))


def public_set(folder):
    """`folder` stands for the package's own."""
    for number, chosen in enumerate(catalogue.sets_in(folder).values()):
        with patch("os.fsync"):
            baselines.unpack(chosen, folder / f"out{number}")


def debates(folder):
    show.show(folder)


def _replay(folder):
    for played in Collection([folder]).episodes():
        for stage in split(played.record):
            replay.commands(stage)


def _resume(folder):
    stored = StoredRun(folder)
    resume.progress(stored)
    with suppress(InputError):  # it names the setting, which may as well be from the command line
        resume.continued(stored, {})


def _show(folder):
    show.show(folder)
    for task in {played.record.task_id for played in Collection([folder]).episodes()}:
        show.show(folder, task)


def run(folder, with_plots=False):
    """Every command. One may refuse what another takes, so each refusal must be as clear as the first."""
    commands = [
        _show,
        lambda _: report.report([folder]),
        *(lambda _, form=form: export.export([folder], form, Path(folder, form)) for form in FORMATS),
        audit.regrade,
        lambda _: audit.calibrate([folder]),
        _replay,
    ]
    refusals = []
    try:
        Collection([folder])
    except InputError as error:
        refusals, commands = [error], []  # they all begin with this
    # Plots, compiling the template and waiting for the disk would be most of the time.
    plots = nullcontext() if with_plots else patch.object(publish, "render", lambda chart: {"svg": b""})
    with plots, patch.object(page, "Environment", _CACHING), patch("os.fsync"):
        for command in (*commands, _resume):
            try:
                command(folder)
            except InputError as error:
                refusals.append(error)
    if refusals:
        raise min(refusals, key=lambda error: str(folder) in str(error) and str(error).isprintable())


def greedy(_, size):
    return bytearray(size)


def vague(_, message):
    raise InputError(message)
