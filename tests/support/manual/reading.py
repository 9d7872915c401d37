"""What can be found wrong with a page's examples without running them."""

import ast
import io
import json
import pkgutil
import shlex
import tomllib
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import PurePath

import tree_sitter
import tree_sitter_bash
import typer
import yaml

from arena.cli import app

# A block that is run may call only these and the files in its folder. So one that is meant for an emulated
# router, or for root, never runs on the machine of whoever runs the tests.
_PROGRAMS = """
    . [ arena awk cat cd chmod cmp cp curl cut dask diff echo grep head inspect jq kill less ls mkdir mv
    printf python rm sed sleep sort source split tail tee test touch tr true uniq wait wc
"""
_OTHER_NAMES = {"bash": "sh", "console": "sh", "shell": "sh", "py": "python", "yml": "yaml"}


def _descendants(node):
    yield node
    for child in node.children:
        yield from _descendants(child)


def _commands(script):
    """Each as its words, from pipelines, loops and substitutions too."""
    tree = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(script.encode())
    assert not tree.root_node.has_error, "it is no shell script"
    for node in _descendants(tree.root_node):
        if node.type == "command":
            parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            yield [" ".join(shlex.split(part.text.decode())) for part in parts]


@cache
def _arena():
    return typer.main.get_command(app)


def _parse_command_line(words):
    command, words = _arena(), list(words)
    while words and words[0] in getattr(command, "commands", {}):
        command = command.commands[words.pop(0)]
    assert not hasattr(command, "commands") or not words or words[0][0] == "-", f"no command {words[0]}"
    with suppress(typer.Exit), redirect_stdout(io.StringIO()):  # --help and --version
        command.make_context("arena", words, **app.info.context_settings)


def _read_shell(block):
    for program, *words in _commands(block.text):
        if PurePath(program).name == "arena":
            _parse_command_line(words)
        if block.is_run:
            is_known = program in _PROGRAMS.split() or program.startswith(("./", ".venv/bin/", "examples/"))
            assert is_known, f"the tests do not run `{program}`; mark the block `not run`"


def _read_python(block):
    compile(block.text, "the block", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for node in ast.walk(ast.parse(block.text)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + alias.name for alias in node.names):
                if name.startswith("arena."):
                    pkgutil.resolve_name(name)


_READERS = {
    "sh": _read_shell,
    "python": _read_python,
    "json": lambda block: json.loads(block.text),
    "jsonl": lambda block: [json.loads(line) for line in block.text.splitlines()],
    "toml": lambda block: tomllib.loads(block.text),
    "yaml": lambda block: list(yaml.safe_load_all(block.text)),
}


def _read(block, source):
    assert block.language not in _OTHER_NAMES, f"call its language `{_OTHER_NAMES.get(block.language)}`"
    assert block.marks.get("not run") != "", "say why it is not run"
    if block.file:
        assert not {"/", ".."} & set(PurePath(block.file).parts), "its file is outside the folder"
    if "output" in block.marks:
        assert source, "it is marked as output, and follows no block that is run"
        assert source.is_run, "it is marked as output, and the block before it is not run"
    if block.language in _READERS and not ("output" in block.marks and "..." in block.text):
        _READERS[block.language](block)


def flaws(blocks):
    """One line for each block that is wrong."""
    found, source = [], None
    for block in blocks:
        try:
            _read(block, source)
        except Exception as error:  # each parser has errors of its own
            found.append(f"line {block.line}: {getattr(error, 'format_message', error.__str__)()}")
        source = source if "output" in block.marks else block
    return found
