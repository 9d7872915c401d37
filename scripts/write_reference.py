"""Writes docs/reference/commands.md from the commands, and python.md from the public names' docstrings.

Given a folder, it writes them there instead.
"""

import ast
import inspect
import re
import sys
import textwrap
from functools import cache
from importlib import import_module
from pathlib import Path

import griffe
import typer

from arena.cli import app

COMMANDS = """\
# Commands

This page lists every command and option. `scripts/write_reference.py` writes it from the texts that `--help`
prints. In a clone, type `./scripts/arena` for `arena`. [Settings](settings.md) shows how the options of a run
work together.

{index}

`arena --version` prints the version and the commit, and every command takes `-h` or `--help`.

## Output and exit codes

A command writes its result to standard output, and its progress and remarks to standard error. With `--json`,
standard output has JSON and nothing else. No command overwrites a file, except that a run's summary, plots
and report are rebuilt from its records.

| Exit code | Meaning |
|---|---|
| 0 | The command did its work, whatever the agents scored, and whichever tasks `verify` left out |
| 1 | The machine or the arena failed, an episode stayed invalid, or a replay did not confirm a verdict |
| 2 | An option, an agent spec or a file is wrong |
| 3 | `arena compare --fail-if-worse` found a regression |
| 130 | The command was interrupted. [`--resume`](../how-to/runs.md#resuming) goes on with a run from there |
"""
PYTHON = """\
# Python interface

The names on this page are the supported interface. Every other module of `arena` is internal.
`scripts/write_reference.py` writes the page from the signatures and docstrings.

{index}

A `Task` is [a network with its faults and its intent](tasks.md), and an `EpisodeRecord` is [what a run
stores](runs.md) of an episode. You get them from these functions, and need not make either yourself.
"""
# Each with the page that shows it in use.
MODULES = {
    "arena": "[Writing an agent](../how-to/agents.md)",
    "arena.training": "[Training](../how-to/training.md)",
    "arena.gym": "[Gymnasium](../how-to/gymnasium.md)",
    "arena.plugins": "[Plug-ins](../how-to/plugins.md)",
}
# In the order in which a program meets them. The other names follow by the alphabet.
FIRST = """
    generate load_tasks Episode EpisodeSettings Command Finish Observation Chat TOOLS ArenaError InputError
    Inventory fault on together
"""
INTERNAL = ("EpisodeSettings.observing", "EpisodeSettings.limited")
WIDTH = 76  # of a signature that fits the site's column


def escaped(text):
    """Plain text with code spans, as Markdown. Options are set as code, so that they stay in one piece."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [
        re.sub(r"(?<![\w-])--[a-z][\w-]*", r"`\g<0>`", re.sub(r"[*<]", r"\\\g<0>", part))
        for part in parts[::2]
    ]
    return "`".join(parts)


def prose(text):
    wrap = textwrap.TextWrapper(120, break_on_hyphens=False, break_long_words=False).fill
    paragraphs = text.split("\n\n")  # in a command's help, \b marks one that keeps its lines
    return [
        f"```text{each[1:]}\n```" if each.startswith("\b") else wrap(escaped(each)) for each in paragraphs
    ]


def table(heads, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (heads, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(heads) + "|", *(f"| {line} |" for line in lines[1:])])


def link(heading, text=None):
    return f"[`{text or heading}`](#{heading.lower().replace('.', '').replace(' ', '-')})"


def leaves(command, name):
    if hasattr(command, "commands"):
        for word, each in command.commands.items():
            yield from leaves(each, f"{name} {word}")
    else:
        yield name, command


def spelling(parameter):
    words = parameter.opts if parameter.param_type_name == "option" else []
    return " ".join(filter(None, [*words, parameter.metavar]))


def meaning(parameter):
    text = escaped(parameter.help)
    if parameter.default not in (None, False) and not re.search(r"\((the )?default", text):
        text += f" The default is `{parameter.default}`."
    return text + " Required." * (parameter.required and parameter.param_type_name == "option")


def command_section(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each.param_type_name == "option" and not each.hidden]
    needed = [spelling(each) for each in (*arguments, *(each for each in options if each.required))]
    usage = " ".join([name, *needed, *["[OPTIONS]"] * any(not each.required for each in options)])
    yield from (f"## `{name}`", *prose(command.help), f"```text\n{usage}\n```")
    if rows := [(f"`{spelling(each)}`", meaning(each)) for each in (*arguments, *options)]:
        yield table(("Argument or option" if arguments else "Option", "Meaning"), rows)


def commands_page():
    commands = dict(leaves(typer.main.get_command(app), "arena"))
    rows = [(link(name), escaped(command.help.split("\n\n")[0])) for name, command in commands.items()]
    yield COMMANDS.format(index=table(("Command", "What it does"), rows)).strip()
    for name, command in commands.items():
        yield from command_section(name, command)


@cache
def source_of(module):
    """Read from its file, since griffe's loader cannot follow the folders that install inside `arena`."""
    path = Path(import_module(module).__file__)
    return griffe.visit(module, path, path.read_text(), docstring_parser="google")


def definition(module, name):
    found = source_of(module).members[name]
    return definition(*found.target_path.rsplit(".", 1)) if found.is_alias else found


def parameter_text(name, annotation, default):
    text = f"{name}: {annotation}" if annotation else name
    return text if default is None else f"{text} = {default}"


def parameters(function):
    is_keyword_only = False
    for each in function.parameters:
        stars = {"var_positional": "*", "var_keyword": "**"}.get(each.kind.name, "")
        if each.kind.name == "keyword_only" and not is_keyword_only:
            yield "*"
        is_keyword_only |= each.kind.name in ("keyword_only", "var_positional")
        if each.name not in ("self", "cls"):
            yield parameter_text(stars + each.name, each.annotation, None if stars else each.default)


def fields(found, live):
    """Those of a class that is only data, with their types as written and the defaults' values."""
    if hasattr(live, "model_fields"):
        defaults = {name: each.default for name, each in live.model_fields.items() if not each.is_required()}
    else:
        taken = inspect.signature(live).parameters.values()
        defaults = {each.name: each.default for each in taken if each.default is not each.empty}
    if hasattr(live, "model_fields") and "__init__" not in found.members:
        yield "*"
    for name in inspect.get_annotations(live):
        annotation = ast.parse(str(found.members[name].annotation), mode="eval").body
        if ast.unparse(annotation).startswith("Annotated["):
            annotation = annotation.slice.elts[0]
        default = repr(defaults[name]) if name in defaults else None
        yield parameter_text(
            name, ast.unparse(annotation), default and re.sub(r"(?<=\w)\(.*\)", "()", default)
        )


def signature(name, taken, returns=None):
    taken, tail = list(taken), f" -> {returns}" if returns else ""
    text = f"{name}({', '.join(taken)}){tail}"
    if len(text) > WIDTH:
        text = "\n".join([f"{name}(", *(f"    {each}," for each in taken), f"){tail}"])
    return "```pyi\n" + text.replace("'", '"') + "\n```"


def described(found):
    assert found.docstring, f"{found.path} is public, and has no docstring"
    for section in found.docstring.parse(warnings=False):
        if section.kind.name == "text":
            yield from prose(section.value)
        else:
            head = {"parameters": "Argument", "attributes": "Attribute"}[section.kind.name]
            yield table((head, "Meaning"), [(f"`{e.name}`", escaped(e.description)) for e in section.value])


def class_section(found, live):
    if issubclass(live, Exception):
        yield f"A subclass of {' and '.join(f'`{base}`' for base in found.bases)}."
    elif inspect.get_annotations(live):
        yield signature(found.name, fields(found, live))
    else:
        yield signature(found.name, parameters(found.members["__init__"]))
    yield from described(found)
    for name, member in found.members.items():
        if member.docstring and not name.startswith("_") and f"{found.name}.{name}" not in INTERNAL:
            yield f"#### `{found.name}.{name}`"
            if member.is_function:
                yield signature(name, parameters(member), member.returns)
            else:
                yield f"An attribute, of type `{member.annotation}`."
            yield from described(member)


def public_names(module):
    first = FIRST.split()
    names = import_module(module).__all__
    return sorted(names, key=lambda name: (first.index(name) if name in first else len(first), name))


def python_page():
    rows = [(link(module), ", ".join(map(link, public_names(module)))) for module in MODULES]
    yield PYTHON.format(index=table(("Module", "Names"), rows)).strip()
    for module, guide in MODULES.items():
        yield from (f"## `{module}`", f"{guide} shows these names in use.")
        if module in ("arena.training", "arena.gym"):  # the others' docstrings are for the source's reader
            yield from described(source_of(module))
        for name in public_names(module):
            found = definition(module, name)
            yield f"### `{name}`"
            if found.is_class:
                yield from class_section(found, getattr(import_module(module), name))
                continue
            if found.is_function:
                yield signature(name, parameters(found), found.returns)
            yield from described(found)


folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "docs/reference"
for file, page in (("commands.md", commands_page), ("python.md", python_page)):
    (folder / file).write_text("\n\n".join(page()) + "\n")
