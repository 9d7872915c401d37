"""Optional dependencies, imported only when they are used."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from arena.errors import ArenaError

_INSTALLERS = {"uv-receipt.toml": "uv tool install", "pipx_metadata.json": "pipx install"}  # by their marks


class MissingExtra(ArenaError, ImportError):
    pass


def _remedy(extra: str) -> str:
    """uv and pipx keep an environment that pip would miss. Naming one extra there could drop the others."""
    for mark, command in _INSTALLERS.items():
        if Path(sys.prefix, mark).exists():
            words = ["--python", str(Path(sys.executable).resolve()), f"netfault-arena[all] @ {_source()}"]
            return f"run `{command} --force {shlex.join(words)}`"
    return f"in a clone, run `./scripts/setup --extra {extra}` or `pip install '.[{extra}]'`"


def _source() -> str:
    """The URL that this copy was installed from, at the same commit."""
    from importlib.metadata import distribution  # slow to import

    origin = json.loads(distribution("netfault-arena").read_text("direct_url.json") or "{}")
    url, git = str(origin.get("url", "URL")), origin.get("vcs_info")
    return f"git+{url}@{git['commit_id']}" if git else url


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if isinstance(error, MissingExtra):
            raise
        raise MissingExtra(
            f"{what} needs the `{extra}` extra ({error.name or 'a library'} is missing); {_remedy(extra)}"
        ) from None
