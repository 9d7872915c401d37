"""What differs from one kind of program to another."""

from collections.abc import Sequence
from pathlib import Path

from arena.errors import AgentError
from arena.programs.jail import Ended, Launch
from arena.protocol import Usage


class Reader:
    """Follows one episode's output."""

    turns = 0  # that its model is known to have had
    usage = Usage()

    def hear(self, line: bytes) -> None:
        """Each line of standard output, as it comes. It must not raise."""

    def overhear(self, line: bytes) -> None:
        """The same, of standard error."""

    def provider_failure(self, ended: Ended) -> str | None:
        """Of a program that exited without a finish: why that is not to be held against it."""
        return None

    def silence(self, seconds: float, turns: int) -> Exception:
        """What to raise for a program that does not act, though its model had that many `turns`."""
        return AgentError(f"no step or finish within {seconds:g} s")


class Kind:
    """Making one raises InputError for whatever would fail every episode."""

    name: str
    programs: Sequence[Path] = ()  # that it runs
    files: Sequence[Path] = ()  # and folders, which are its own
    digest: str | None = None
    modules: dict[str, str] | None = None
    priced = False
    is_followed = False  # its reader hears every line
    grace_seconds = 5.0  # for its last words, once the episode is over

    def trial(self) -> Launch:
        """Something quick, which exits with 0 only if the program can start. It may print the version."""
        raise NotImplementedError

    def launch(self, brief: str, url: str) -> Launch:
        """`url` is that of the episode's MCP endpoint."""
        raise NotImplementedError

    def reader(self) -> Reader:
        raise NotImplementedError
