"""Whatever is done to a file, its reader takes it or refuses it in one line, within the caps."""

import damaged
import pytest
import readers
from mutations import as_lines


@pytest.mark.parametrize(
    ("damage", "share"),
    [
        (damaged.task_file, 1),
        (damaged.netarena_file, 1),
        (damaged.case_file, 1),
        (damaged.yaml_file, 1),
        (damaged.json_file, 1),
        (damaged.gml_file, 1),
        (damaged.graphml_file, 1),
        (damaged.dot_file, 1),
        (damaged.miniedit_file, 1),
        (damaged.mininet_file, 1),
        (damaged.debate_folder, 1),
        (damaged.run_folder, 1),
        (damaged.plotted_run_folder, 0.02),
    ],
)
def test_a_damaged_file_is_read_or_refused_in_one_line(sweep, damage, share):
    sweep(damage, share)


def test_the_runs_that_are_damaged_open_while_they_are_whole(child):
    for run in damaged.runs():
        refusal = child.refusal(readers.run, {name: as_lines(lines) for name, lines in run.items()})
        assert refusal is None or "nothing to export" in refusal


@pytest.mark.parametrize(
    ("reader", "argument", "complaint"),
    [(readers.greedy, 2**30, "MemoryError"), (readers.vague, "it is all no good", "names no file")],
)
def test_a_reader_that_breaks_the_rule_is_caught(child, reader, argument, complaint):
    with pytest.raises(AssertionError, match=complaint):
        child.refusal(reader, {}, argument)
