"""Gives what is registered with Inspect the same name, however the arena was installed."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def registered(kind: Callable[..., Any], **options: object) -> Callable[[Function], Function]:
    """As `arena/` and the function's name. `kind` is one of Inspect's decorators, such as `task`."""

    def register(function: Function) -> Function:
        # Inspect adds a prefix of its own to what it traces to site-packages, and takes an editable
        # install of ours for a loose file. It does neither to a function whose module it cannot find.
        function.__module__ = "netfault-arena"
        return cast(Function, kind(name=f"arena/{function.__name__}", **options)(function))

    return register
