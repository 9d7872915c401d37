"""Holds one debate: asks each side in turn, keeps what it says, and gives the result."""

import time
from collections.abc import Iterator, Mapping

from arena.debate import claims, prompts
from arena.debate.case import Case
from arena.debate.draw import Staged
from arena.debate.record import Debate, Role, Speech
from arena.debate.scores import SCORER, grade
from arena.debate.speakers import Speak, Speaker
from arena.errors import AgentError, ArenaError, Unreachable
from arena.protocol import Reply
from arena.validation import as_text

TURNS, MAX_TURNS = 3, 10


class Judge:
    def __init__(self, matter: Case | Staged, speakers: Mapping[Role, Speaker], turns: int) -> None:
        self.staged = matter if isinstance(matter, Staged) else None
        self._case = matter.case if isinstance(matter, Staged) else matter
        self._speakers, self._turns = speakers, turns
        self._voices: dict[Role, Speak] = {}
        self._transcript: list[Speech] = []
        self._error: str | None = "the debate was stopped"

    def _ask(self, role: Role, turn: int) -> Speech:
        if role not in self._voices:
            self._voices[role] = self._speakers[role].begin()
        message = prompts.message(role, self._case, self._transcript, takes_claims=bool(self.staged))
        began = time.monotonic()
        said = self._voices[role](message, self._case, tuple(self._transcript))
        reply = said if isinstance(said, Reply) else Reply(said)
        if not isinstance(text := "" if reply.action is None else reply.action, str):
            raise AgentError(f"its reply is of the type {type(text).__name__}, and not text")
        if len(text) > prompts.REPLY_CHARACTERS:
            raise AgentError(f"its reply has more than {prompts.REPLY_CHARACTERS} characters")
        if not text.strip():
            raise AgentError("it said nothing")
        seconds = round(max(0, time.monotonic() - began - reply.waited_seconds), 4)
        text = as_text(text, prompts.REPLY_CHARACTERS).replace("\r\n", "\n")
        return Speech(role=role, turn=turn, text=text, seconds=seconds, usage=reply.usage)

    def speeches(self) -> Iterator[Speech]:
        """As they are made. They end early if a side fails."""
        for number in range(2 * self._turns + 1):
            role: Role = "challenger" if number % 2 else "defender"
            try:
                self._transcript.append(self._ask(role, (number + 1) // 2))
            except (AgentError, Unreachable) as error:
                self._error = as_text(f"the {role} failed: {error}")
                return
            yield self._transcript[-1]
        self._error = None

    def result(self, with_claims: bool = True) -> Debate:
        """Of the debate as far as it got. Only a whole one has scores."""
        debate = Debate(
            scorer=SCORER,
            outcome="unverified" if self._error else "complete",
            defender=self._speakers["defender"].agent.name,
            challenger=self._speakers["challenger"].agent.name,
            turns=self._turns,
            case=self._case,
            transcript=tuple(self._transcript),
            error=self._error,
        )
        found: dict[str, object] = {}
        if not self._error:
            scores, structure, notes = grade(self._case, self._transcript)
            found |= {"scores": scores, "structure_score": structure, "notes": tuple(notes)}
        try:
            found["truth"] = (
                claims.check(self._transcript, self.staged) if self.staged and with_claims else None
            )
        except ArenaError as error:
            found |= {"outcome": "invalid", "error": f"the claims could not be tried: {error}"}
        return debate.model_copy(update=found)
