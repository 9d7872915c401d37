"""The face for a person: a prompt on one machine of the network at a time."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from prompt_toolkit import PromptSession

from arena.episode import Episode
from arena.errors import unknown
from arena.lab.features import is_installed
from arena.serve import screen
from arena.serve.completion import Completions
from arena.serve.screen import show
from arena.serve.series import Series
from arena.serve.wording import count
from arena.task import Task

_WORDS = {
    "status": "the steps used, and what is still wrong",
    "brief": "the network, its intent and the rules",
    "finish": "end the task: `finish fixed` or `finish unresolved`",
    "quit": "end the task without a claim, and leave (also Ctrl-D)",
    "help": "this list",
}
_HELP = "\n".join(
    [
        "Type bash to run it on the machine that the prompt names. Tab completes; Up and Ctrl-R recall.",
        f"  {'@MACHINE BASH':<15}run it on another machine, and stay here",
        "These cost no step:",
        f"  {'@MACHINE':<15}move to that machine",
        *(f"  {word:<15}{meaning}" for word, meaning in _WORDS.items()),
    ]
)
_FIRST_LINES = 10  # of violations, so that they do not push the help off the screen


class _Cancelled(Exception):
    """Ctrl-C at the prompt. It is no KeyboardInterrupt, which is what SIGTERM raises."""


class _Keyboard:
    """Lines from a terminal, with history and completion, or else from whatever standard input is."""

    def __init__(self) -> None:
        self._session: PromptSession[str] | None = None
        if os.isatty(0) and os.isatty(1):
            self._session = PromptSession(complete_while_typing=False, interrupt_exception=_Cancelled)
        elif isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")

    def read(self, prompt: str, completions: Completions) -> str:
        if not self._session:
            line = ((sys.stdin and sys.stdin.readline()) or "quit").lstrip("\ufeff")
            show(prompt + line.strip())
            return line
        try:
            return self._session.prompt([("bold", prompt)], completer=completions)
        except _Cancelled:
            return ""
        except EOFError:
            return "quit"

    def pause(self) -> bool:
        """Whether to go on, once the person has read what the next brief would push off the screen."""
        if self._session:
            try:
                PromptSession[str](interrupt_exception=EOFError).prompt("Enter goes on, and Ctrl-D leaves. ")
            except EOFError:
                return False
        return True

    @contextmanager
    def patient(self, note: str) -> Iterator[None]:
        """People stop a `ping` with Ctrl-C, and that must not cost them the task."""
        if not self._session:
            yield
            return
        usual = signal.signal(signal.SIGINT, lambda *_: os.write(1, f" {note}\n".encode()))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)


class _Sitting:
    """One episode at the prompt."""

    def __init__(self, series: Series, task: Task, episode: Episode, keyboard: _Keyboard) -> None:
        self._series, self._task, self._episode, self._keyboard = series, task, episode, keyboard
        self._machines = task.network.by_name
        self._machine = task.network.nodes[0].name
        self.has_quit = False

    def play(self) -> None:
        show(f"Task {self._series.position}\n", "cyan")
        show(f"{self._episode.observation.brief.rstrip()}\n\n# At this prompt\n{_HELP}\n")
        if (violations := self._episode.observation.violations) is None:
            show("`brief` shows the complaint again. You are not told which flows fail.")
        else:
            screen.show_violations(violations, _FIRST_LINES)
        limit = f"/{self._series.settings.max_steps}" if self._series.settings.max_steps else ""
        while not self._episode.record:
            prompt = f"[{self._episode.observation.step}{limit}] {self._machine}# "
            line = self._keyboard.read(prompt, Completions(self._task.network, self._machine, _WORDS)).strip()
            if not all(part.lstrip().startswith("#") for part in line.splitlines()):
                self._obey(line)
        screen.show_verdict(self._episode.record)
        if self._series.task is None:  # or it is to be played again
            screen.show_debrief(self._task, self._episode.record)

    def _obey(self, line: str) -> None:
        match line.split(maxsplit=1):
            case ["help" | "?"]:
                show(_HELP)
            case ["brief"]:
                show(self._episode.observation.brief.rstrip())
            case ["status"]:
                show(f"Task {self._series.position}, {count(self._episode.observation.step, 'step')} used.")
                screen.show_violations(self._episode.observation.violations)
            case ["clear"]:
                typer.echo("\x1b[H\x1b[2J", nl=False)
            case ["quit" | "exit"]:
                self.has_quit = True
                self._series.finish(None)
            case ["finish", "fixed" | "unresolved" as claim]:
                self._series.finish("fixed" if claim == "fixed" else "unresolved")
            case ["finish", *_]:
                show("Say `finish fixed` or `finish unresolved`.", "yellow")
            # The @ may be left out, as in Mininet's console, unless a program has the machine's name.
            case [first, *rest] if first[0] == "@" or (first in self._machines and not is_installed(first)):
                self._address(first.removeprefix("@"), *rest)
            case _:
                self._step(self._machine, line)

    def _address(self, machine: str, command: str | None = None) -> None:
        if command:
            self._step(machine, command)
        elif machine in self._machines:
            self._machine = machine
        else:
            show(str(unknown("machine", machine, self._machines, listed=True)), "yellow")

    def _step(self, machine: str, command: str) -> None:
        before = self._episode.observation.step
        seen = self._series.step({"machine": machine, "command": command})
        if seen.step > before:
            screen.show_result(seen)
            if seen.violations is not None:
                screen.show_changes(self._task, self._episode._so_far(), seen.violations)

    def wants_more(self) -> bool:
        return not self.has_quit and not self._series.is_over and self._keyboard.pause()


def play(series: Series) -> None:
    """However it ends, the run folder is written."""
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # the window was closed
    keyboard = _Keyboard()
    note = f"A step cannot be taken back. Its command is stopped after {series.settings.command_seconds:g} s."
    try:
        while episode := series.take_next():
            assert series.task
            sitting = _Sitting(series, series.task, episode, keyboard)
            with keyboard.patient(note):
                sitting.play()
            if not sitting.wants_more():
                break
    finally:
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # a second one must not cost the record
        series.close("the player left")
    series.check()
