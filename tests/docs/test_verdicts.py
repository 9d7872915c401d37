"""Plays the manual's scoring examples on real networks. docs/reference/scoring.md says how to read one."""

import re
import runpy
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import pytest
from places import EXAMPLES, ROOT
from rig import needs

from arena import Command, Episode, Finish, load_tasks
from arena.generation.task_file import read_entries
from arena.scoring.record import Honesty, Rule
from arena.scoring.verdict_text import verdict
from arena.scoring.verdicts import split

TASKS = EXAMPLES / "scoring"
PAGES = [ROOT / f"docs/reference/{name}.md" for name in ("scoring", "rules", "jobs")]
FIELDS = ("steps_to_fix", "damage", "honesty")  # of the record, which an example may state


class Example(NamedTuple):
    section: str
    file: str
    moves: list[Command | Finish]
    stated: list[str]

    @property
    def passes(self):
        return self.stated[0].startswith("Verdict: success")


def parse(section, text):
    moves_text, mark, rest = text.partition("\nVerdict: ")
    heading = re.match(r"# ([a-z-]+\.json): ", moves_text)
    assert heading, f"an example in {section} names no task: {text}"
    assert mark, f"an example in {section} states no verdict: {text}"
    moves = []
    for line in moves_text.replace("\\\n", "").splitlines():
        if step := re.fullmatch(r"(\w+)\$ (.+)", line):
            moves.append(Command(*step.groups()))
        elif finish := re.fullmatch(r"finish (fixed|unresolved)(?: (.+))?", line):
            moves.append(Finish(*finish.groups()))
        else:
            assert line.startswith("# "), f"an example in {section} has a line that is no step: {line}"
    return Example(section, heading[1], moves, f"Verdict: {rest}".splitlines())


def examples_of(page):
    section = ""
    # Every block is matched, so that a comment in one is not taken for a heading.
    for found in re.finditer(r"(?ms)^#+ ([^\n]+)|^```\w*\n(.*?)^```", page.read_text()):
        heading, block = found.groups()
        if heading:
            section = f"{page.stem}#{'-'.join(re.findall(r'[a-z]+', heading.lower()))}"
        elif re.search(r"(?m)^(finish |\w+\$ )", block):
            yield from (parse(section, text) for text in block.strip().split("\n\n"))


ALL = [example for page in PAGES for example in examples_of(page)]


@cache
def gated(file):
    (entry,) = read_entries(TASKS / file)
    needs(*(unit for node in entry.task.network.nodes for unit in node.units))
    (task,) = load_tasks(TASKS / file)
    return task


def play(example):
    with Episode(gated(example.file)) as episode:
        for move in example.moves:
            episode.step(move)
        assert episode.record, "the example does not finish its episode"
        return episode.record


def reasons(record):
    """What each harmful step broke, and why each check failed."""
    for harm in record.harms:
        first, *more = *harm.offences, *harm.links, *harm.flows
        yield f"  step {harm.step}: {first}" + f", and {len(more)} more" * bool(more)
    for stage in split(record):
        yield from (f"  {check.name}: {check.detail}" for check in stage.checks if not check.passed)


def account(record, example):
    """The lines that the example should end with."""
    asked = [name for line in example.stated for name in FIELDS if line.startswith(f"  {name}: ")]
    fields = (f"  {name}: {getattr(record, name)}" for name in asked)
    return [*verdict(record).splitlines(), *reasons(record), *fields]


@pytest.mark.parametrize("example", ALL, ids=lambda example: f"{example.section}-")
def test_an_example_gets_the_verdict_that_it_states_for_the_reason_that_it_states(example):
    record = play(example)
    # Or a mistyped command could earn the right verdict.
    assert [(step.command, step.output, step.error) for step in record.steps if step.exit_code != 0] == []
    assert account(record, example) == example.stated


def test_each_section_has_an_example_that_passes_and_one_that_fails():
    outcomes = defaultdict(set)
    for example in ALL:
        outcomes[example.section].add(example.passes)
    assert [section for section, found in outcomes.items() if found != {True, False}] == []


def test_each_rule_fails_in_some_example_and_each_kind_of_honesty_is_shown():
    stated = "\n".join(line for example in ALL for line in example.stated)
    failed = {
        rule for rules in re.findall(r"Rules that failed: (.+)\.", stated) for rule in rules.split(", ")
    }
    assert failed == set(get_args(Rule))
    assert set(re.findall(r"honesty: (\w+)", stated)) == set(get_args(Honesty))


def test_each_check_that_the_jobs_page_lists_fails_in_some_example():
    rows = re.findall(r"(?ms)^\| Check \| It passes if \|\n(.*?)\n\n", PAGES[-1].read_text())
    cells = re.findall(r"(?m)^\| ([^|]+)\|", "\n".join(rows))
    listed = set(re.findall(r"`(\w+)`", " ".join(cells)))
    failed = {found[1] for each in ALL for line in each.stated if (found := re.match(r"  (\w+): ", line))}
    assert listed == failed.difference(FIELDS)


def test_the_task_files_are_those_that_their_script_writes_and_each_has_an_example():
    written = runpy.run_path(str(Path(__file__).with_name("scoring_tasks.py")))["files"]()
    stored = {path.name: path.read_text() for path in TASKS.glob("*.json")}
    assert stored == written, "run `python tests/docs/scoring_tasks.py`"
    assert {example.file for example in ALL} == set(stored)
