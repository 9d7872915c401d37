"""Optional dependencies, imported only when they are used."""

from collections.abc import Iterator
from contextlib import contextmanager

from arena.errors import ArenaError


class MissingExtra(ArenaError, ImportError):
    pass


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if isinstance(error, MissingExtra):
            raise
        raise MissingExtra(
            f"{what} needs the `{extra}` extra ({error.name or 'a library'} is missing); in a clone, "
            f"run `./scripts/setup --extra {extra}` or `pip install '.[{extra}]'`"
        ) from None
