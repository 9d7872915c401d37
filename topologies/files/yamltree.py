"""YAML as plain data, with the line of each part. Every scalar stays text, so a node may be named `no`."""

from collections.abc import Mapping
from typing import Any

import yaml

from arena.errors import InputError

_MOST_VALUES, _MOST_DEPTH = 100_000, 20
_MOST_CHARACTERS = 2**22
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_PLAIN = {_TAG + name for name in ("map", "seq", "str", "int", "float", "bool", "null", "timestamp", "value")}

Steps = tuple[str | int, ...]


def nearest_line(file: str, lines: Mapping[Steps, int], steps: Steps) -> str | None:
    """The place of that part, or else of the closest one around it."""
    known = (lines[steps[:end]] for end in range(len(steps), 0, -1) if steps[:end] in lines)
    return next((f"{file}, line {number}" for number in known), None)


class YamlTree:
    def __init__(self, text: str, file: str) -> None:
        self._file, self._count, self._characters = file, 0, 0
        self.lines: dict[Steps, int] = {}
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
        try:
            self._check_extent(text)
            root = yaml.compose(text, _LOADER)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            has_tab = "\t" in "".join(text.split("\n")[line - 1 : line])
            reason = (
                ", ".join(filter(None, [error.context, error.problem])) + "; indent with spaces" * has_tab
            )
            raise InputError(f"{file}, line {line}: not valid YAML ({reason})") from None
        except (yaml.YAMLError, ValueError) as error:
            raise InputError(f"{file}: not valid YAML ({str(error).splitlines()[0]})") from None
        self.value = root and self._value(root, (), 0)

    def _check_extent(self, text: str) -> None:
        """Before composing, which recurses in C."""
        depth = 0
        for count, event in enumerate(yaml.parse(text, _LOADER)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._check_bounds(event, count, depth)

    def _check_bounds(self, part: Any, count: int, depth: int) -> None:
        if count > _MOST_VALUES:
            raise self._error(part, f"more than {_MOST_VALUES} values, with what aliases repeat")
        if depth > _MOST_DEPTH:
            raise self._error(part, f"nested more than {_MOST_DEPTH} deep, or an alias contains itself")

    def _error(self, part: Any, text: str) -> InputError:
        return InputError(f"{self._file}, line {part.start_mark.line + 1}: {text}")

    def _value(self, node: yaml.Node, steps: Steps, depth: int) -> object:
        self._count += 1
        self._check_bounds(node, self._count, depth)
        self.lines.setdefault(steps, node.start_mark.line + 1)
        if node.tag not in _PLAIN:
            raise self._error(node, f"the tag {node.tag.replace(_TAG, '!!')!r:.60} is not allowed")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*steps, at), depth + 1) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, steps, depth + 1)
        return None if node.tag == f"{_TAG}null" else self._text(node)

    def _text(self, node: yaml.Node) -> str:
        self._characters += len(node.value)
        if self._characters > _MOST_CHARACTERS:
            raise self._error(node, f"more than {_MOST_CHARACTERS} characters, with what aliases repeat")
        return str(node.value)

    def _mapping(self, node: yaml.MappingNode, steps: Steps, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag == f"{_TAG}merge":
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(defaults := self._value(part, steps, depth), dict):
                        raise self._error(key, "<< takes a mapping")
                    merged = defaults | merged
            elif key.value in own:
                raise self._error(key, f"the key {key.value!r:.60} is given twice")
            else:
                self.lines[*steps, key.value] = key.start_mark.line + 1
                own[self._text(key)] = self._value(value, (*steps, key.value), depth)
        return merged | own
