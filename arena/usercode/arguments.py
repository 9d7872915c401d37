"""From the options that a user gave to the arguments of the user's class."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter
from pathlib import PurePath

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from arena.errors import InputError, explain, unknown


def _converted(value: object, parameter: Parameter) -> object:
    """A command line gives only text. The annotation says what is meant, or else the default does."""
    kind = parameter.annotation
    if kind is Parameter.empty or isinstance(kind, str):
        kind = type(parameter.default) if isinstance(parameter.default, int | float | PurePath) else object
    with suppress(PydanticUserError):  # a type that only the class knows how to make
        return TypeAdapter(kind).validate_python(value)
    return value


def arguments_for(made: type, options: Mapping[str, object], what: str) -> dict[str, object]:
    """Keywords with which `made` can be constructed. `what` names it in an error."""
    try:
        signature = inspect.signature(made)
    except ValueError:  # its constructor is a built-in type's
        signature = inspect.Signature()
    with suppress(Exception):  # an annotation in quotes may name what is not imported
        signature = inspect.signature(made, eval_str=True)
    by_keyword = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
    named = {name: each for name, each in signature.parameters.items() if each.kind in by_keyword}
    takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in signature.parameters.values())
    found = dict(options)
    for name, value in options.items():
        if name in named:
            try:
                found[name] = _converted(value, named[name])
            except ValidationError as error:
                raise InputError(f"{what}: {name}: {explain(error)}") from None
        elif not takes_any:
            reason = unknown("option", name, named, listed=True) if named else f"it takes no option {name}"
            raise InputError(f"{what}: {reason}")
    try:
        signature.bind(**found)
    except TypeError as error:
        raise InputError(f"{what} cannot be constructed: {error}; add it as ,NAME=VALUE") from None
    return found
