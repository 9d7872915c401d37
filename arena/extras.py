"""Optional dependencies, imported only when they are used."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from arena.errors import ArenaError

_INSTALLERS = {"uv-receipt.toml": "uv tool install", "pipx_metadata.json": "pipx install"}  # by their marks
_BESIDE_OPENENV = "a2a,cluster,gym,llm,openenv"


class MissingExtra(ArenaError, ImportError):
    pass


def _remedy(extra: str) -> str:
    """uv and pipx keep an environment that pip would miss. Naming one extra there could drop the others."""
    is_apart = extra == "openenv"  # it needs an mcp older than ours, so it is not in `all`
    for mark, command in _INSTALLERS.items():
        if Path(sys.prefix, mark).exists():
            wanted = f"netfault-arena[{_BESIDE_OPENENV if is_apart else 'all'}] @ {_source()}"
            words = ["--python", str(Path(sys.executable).resolve()), wanted]
            return f"run `{command} --force {shlex.join(words)}`"
    if is_apart:
        setup = "ARENA_VENV=~/arena-openenv ./scripts/setup --extra openenv"
        return f"in a clone, run `{setup}`, and then use ~/arena-openenv/bin/arena"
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
