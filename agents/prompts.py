"""The words around the brief: a style or the user's template, and then the form of a reply."""

from functools import cache
from importlib.resources import files
from typing import Literal, get_args

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from arena.errors import InputError, unknown

Style = Literal["zero-shot", "chain-of-thought", "few-shot"]

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
_SAMPLE_BRIEF = "The brief goes here."


@cache
def _packaged(name: str) -> Template:
    """By its path, since importing `llm` takes the extra."""
    return _JINJA.from_string((files(__package__) / "llm" / f"{name}.jinja").read_text(encoding="utf-8"))


def _checked(text: str) -> Template:
    try:
        template = _JINJA.from_string(text)
        sample = template.render(brief=_SAMPLE_BRIEF)
    except TemplateSyntaxError as error:
        raise InputError(f"the template, line {error.lineno}: {error.message}") from None
    except Exception as error:  # it is a program, and may fail like one
        raise InputError(f"the template fails: {error}; it is given only `brief`") from None
    if _SAMPLE_BRIEF not in sample:
        raise InputError("the template must hold {{ brief }}, since the model is judged by it")
    return template


class Prompt:
    def __init__(self, style: Style, template: str | None) -> None:
        if style not in get_args(Style):
            raise unknown("style", str(style), get_args(Style), listed=True)
        self._body = _packaged(style) if template is None else _checked(template)
        self._form = _packaged("form")

    def render(self, brief: str, with_tools: bool) -> str:
        parts = self._body.render(brief=brief.strip()), self._form.render(tools=with_tools)
        return "\n\n".join(part.strip() for part in parts)
