"""The pages that scripts/write_reference.py writes."""

import subprocess
import sys
from importlib import import_module

import pytest
from command_line import arena
from places import ROOT

REFERENCE = ROOT / "docs/reference"


@pytest.mark.slow
def test_the_generated_pages_are_up_to_date(tmp_path):
    """To bring them up to date, run `python scripts/write_reference.py`."""
    subprocess.run([sys.executable, ROOT / "scripts/write_reference.py", tmp_path], check=True)
    for name in ("commands.md", "python.md"):
        assert (REFERENCE / name).read_text() == (tmp_path / name).read_text()


@pytest.mark.parametrize("command", ["run", "serve mcp"])
def test_a_commands_section_has_each_option_of_its_help(command):
    section = (REFERENCE / "commands.md").read_text().split(f"## `arena {command}`\n")[1].split("\n## ")[0]
    lines = arena(*command.split(), "--help").stdout.splitlines()
    options = [line.split()[0] for line in lines if line.startswith("  --")]
    assert len(options) > 10
    assert [row.split("`")[1].split()[0] for row in section.splitlines() if row[:5] == "| `--"] == options


@pytest.mark.parametrize("module", ["arena", "arena.gym", "arena.plugins", "arena.training"])
def test_each_public_name_has_a_section(module):
    page = (REFERENCE / "python.md").read_text()
    assert [name for name in import_module(module).__all__ if f"\n### `{name}`\n" not in page] == []
