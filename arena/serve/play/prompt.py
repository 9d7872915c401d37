"""The interface for a person: a prompt on one machine of the network at a time."""

import io
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import get_args

import typer
from prompt_toolkit import PromptSession

from arena.episode import Episode
from arena.errors import unknown
from arena.lab.features import is_installed
from arena.protocol import Claim
from arena.runner.session import Session
from arena.scoring.wording import counted
from arena.serve.play import screen
from arena.serve.play.completion import Completions
from arena.serve.play.screen import show
from arena.task import Task

_WORDS = {
    "status": "the steps used, and what is still wrong",
    "brief": "the network, its intent and the rules",
    "finish": "end the task or stage: `finish fixed` or `finish unresolved`, then any answer",
    "quit": "end the whole task without a claim, and leave (also Ctrl-D)",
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


class _Prompt:
    """One episode at the prompt."""

    def __init__(self, session: Session, task: Task, episode: Episode, keyboard: _Keyboard) -> None:
        self._session, self._task, self._episode, self._keyboard = session, task, episode, keyboard
        self._machines = task.network.by_name
        self._machine = task.network.nodes[0].name
        self._first_step = 0  # of the stage
        self.has_quit = False

    def _begin_stage(self) -> None:
        seen = self._episode.observation
        self._first_step = seen.step
        show(f"{self._place}\n", "heading")
        show(f"{seen.brief.rstrip()}\n")
        show(
            f"{seen.notice}\n" if seen.notice else f"# At this prompt\n{_HELP}\n",
            "heading" if seen.notice else None,
        )
        if seen.violations is None:
            show("`brief` shows all this again. You are not told which flows fail.")
        else:
            screen.show_violations(seen.violations, _FIRST_LINES)

    @property
    def _place(self) -> str:
        seen = self._episode.observation
        return f"Task {self._session.position}" + f", stage {seen.stage} of {seen.stages}" * (seen.stages > 1)

    @property
    def _steps_used(self) -> int:
        return self._episode.observation.step - self._first_step

    def _read(self) -> str:
        seen, limit = self._episode.observation, self._session.settings.max_steps
        stage = f"stage {seen.stage}/{seen.stages}, " * (seen.stages > 1)
        prompt = f"[{stage}{self._steps_used}{f'/{limit}' * bool(limit)}] {self._machine}# "
        completions = Completions(self._task.plan(seen.stage - 1), self._machine, _WORDS)
        return self._keyboard.read(prompt, completions).strip()

    def play(self) -> None:
        self._begin_stage()
        while not self._episode.record:
            line = self._read()
            if not all(part.lstrip().startswith("#") for part in line.splitlines()):
                self._obey(line)
        screen.show_verdict(self._episode.record)
        if self._session.task is None:  # or it is to be played again
            screen.show_debrief(self._task, self._episode.record)

    def _obey(self, line: str) -> None:
        match line.split(maxsplit=1):
            case ["help" | "?"]:
                show(_HELP)
            case ["brief"]:
                show(self._episode.observation.brief.rstrip())
            case ["status"]:
                show(f"{self._place}, {counted(self._steps_used, 'step')} used.")
                screen.show_violations(self._episode.observation.violations)
            case ["clear"]:
                typer.echo("\x1b[H\x1b[2J", nl=False)
            case ["quit" | "exit"]:
                self.has_quit = True
                self._session.finish(None)
            case ["finish", *_]:
                self._finish(*line.split(maxsplit=2)[1:])
            # The @ may be left out, as in Mininet's console, unless a program has the machine's name.
            case [first, *rest] if first[0] == "@" or (first in self._machines and not is_installed(first)):
                self._address(first.removeprefix("@"), *rest)
            case _:
                self._act({"machine": self._machine, "command": line})

    def _address(self, machine: str, command: str | None = None) -> None:
        if command:
            self._act({"machine": machine, "command": command})
        elif machine in self._machines:
            self._machine = machine
        else:
            show(str(unknown("machine", machine, self._machines, listed=True)), "odd")

    def _finish(self, claim: str | None = None, answer: str | None = None) -> None:
        if claim in get_args(Claim):
            self._act({"claim": claim, "answer": answer})
        else:
            show(
                "Say `finish fixed` or `finish unresolved`, and then your answer if one is asked for.",
                "odd",
            )

    def _act(self, action: Mapping[str, object]) -> None:
        before = self._episode.observation
        seen = self._session.step(action)
        if seen.step > before.step:
            screen.show_result(seen)
            if seen.violations is not None:
                screen.show_changes(self._task, self._episode.record or self._episode.snapshot())
        if seen.notice:
            show(f"\nStage {before.stage} is over. Its verdict comes at the end.\n")
            self._begin_stage()

    def wants_more(self) -> bool:
        return not self.has_quit and not self._session.is_over and self._keyboard.pause()


def play(session: Session) -> None:
    """However it ends, the run folder is written."""
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # the window was closed
    keyboard = _Keyboard()
    note = (
        f"A step cannot be taken back. Its command is stopped after {session.settings.command_seconds:g} s."
    )
    try:
        while episode := session.take_next():
            assert session.task
            prompt = _Prompt(session, session.task, episode, keyboard)
            with keyboard.patient(note):
                prompt.play()
            if not prompt.wants_more():
                break
    finally:
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # a second one must not cost the record
        session.close("the player left")
    session.check()
