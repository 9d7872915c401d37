"""What a release stored opens whole, reports the same figures, and replays to the same verdicts."""

import csv
import json
from pathlib import Path

import pytest
from release import RELEASES, command_output, leaves, lines_read_by_programs
from rig import needs

from arena import Episode
from arena.cli import app
from arena.task import Task

RUNS = sorted(RELEASES.glob("*/stored/*"))
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda path: f"{path.parts[-3]}-{path.name}")


def task_of(run: Path) -> Task:
    return Task.model_validate_json((run / "tasks.jsonl").read_text())


def needs_its_daemons(run):
    needs(*(unit for node in task_of(run).network.nodes for unit in node.units))


@each_run
def test_its_task_is_read_and_written_again_to_the_letter(run):
    assert task_of(run).to_json() + "\n" == (run / "tasks.jsonl").read_text()


@pytest.mark.slow
@each_run
def test_it_reports_every_figure_that_it_did(run, tmp_path, capsys):
    stored = leaves(json.loads((run / "summary.json").read_text()))
    code = app(["report", str(run), "--out", str(tmp_path / "report"), "--json"], standalone_mode=False)
    assert not code
    now = leaves(json.loads(capsys.readouterr().out))
    assert {key: now.get(key, "gone") for key in stored} == pytest.approx(stored)
    assert "blunt" in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
@pytest.mark.slow
def test_its_runs_export_the_same_columns(release, tmp_path):
    def rows(*files):
        found = (row for file in files for row in csv.DictReader(file.read_text("utf-8-sig").splitlines()))
        return {(row["task_id"], row["agent"]): row for row in found}

    runs = sorted(release.glob("stored/*"))
    command_output("export", *runs, "--format", "csv", "--out", tmp_path / "now.csv")
    stored, now = rows(*(run / "episodes.csv" for run in runs)), rows(tmp_path / "now.csv")
    assert len(stored) == 2 * len(runs)
    for key, row in stored.items():
        kept = {name: value for name, value in row.items() if name not in ("episode",)}
        assert {name: now[key].get(name) for name in kept} == kept


@each_run
def test_it_replays_to_the_same_verdicts(run):
    needs_its_daemons(run)
    result = json.loads(command_output("replay", run, "--json"))
    assert (result["episodes"], result["agree"]) == (2, 2)


@each_run
def test_its_brief_keeps_the_lines_that_programs_read(run):
    needs_its_daemons(run)
    promised = lines_read_by_programs((run / "brief.txt").read_text())
    with Episode(task_of(run)) as episode:
        now = iter(lines_read_by_programs(episode.observation.brief))
    assert len(promised) > 15
    assert [line for line in promised if line not in now] == []  # in their order, with any between
