"""The skill `change_debate`: two participants argue over one case, and leave a run folder."""

import threading
from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import Field

from arena.agents.a2a.agent import Connection, Options
from arena.debate import draw, store
from arena.debate.case import Case, case_of
from arena.debate.judge import MAX_TURNS, TURNS, Judge
from arena.debate.record import Debate, Role
from arena.debate.speakers import Speaker, absent, with_voice
from arena.debate.summary import summary
from arena.errors import ArenaError, InputError, NoAnswer
from arena.generation.draw import fresh_seed
from arena.protocol import Frozen
from arena.runner.recorder import Recorder
from arena.serve.a2a.folder import ServerFolder
from arena.serve.a2a.request import Place, Seed, SkillRequest, read_config
from arena.serve.a2a.task import News
from arena.store.reader import StoredAgent

ROLES: tuple[Role, ...] = get_args(Role)
_CASE_KEYS = {*Case.model_fields, "expected_behaviour"}


class _Config(Frozen):
    turns: Annotated[int, Field(ge=1, le=MAX_TURNS)] = TURNS
    seed: Seed | None = None
    reply_seconds: Annotated[float, Field(gt=0, le=3600)] = 300
    output_dir: Place = "results"


class ChangeDebate:
    """Making one checks the request. It calls nobody and writes nothing."""

    def __init__(self, request: SkillRequest, folder: ServerFolder) -> None:
        own = {key: value for key, value in request.config.items() if key in _CASE_KEYS}
        config = read_config(_Config, {k: v for k, v in request.config.items() if k not in own})
        if own and config.seed:
            raise InputError("config: seed is for drawing a case, and cannot go with one of your own")
        self._case = case_of(own, "config") if own else None
        self._seed = None if own else config.seed or fresh_seed()
        if self._seed:
            draw.check_seed(self._seed)
        self._urls, self._turns, self._folder = request.participants, config.turns, folder
        self._connections = {
            role: Connection(self._urls[role], Options(), config.reply_seconds) for role in ROLES
        }
        self._path = folder.new_run(config.output_dir)
        self._stopped = threading.Event()

    def stop(self) -> None:
        self._stopped.set()
        self._hang_up()

    def _hang_up(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _speaker(self, role: Role) -> Speaker:
        agent = StoredAgent(name=role, spec=f"a2a:{self._urls[role]}")
        try:
            voice = self._connections[role].open().voice
        except NoAnswer as error:
            return absent(agent, error)
        assert voice
        return with_voice(agent, voice)

    def run(self) -> Iterator[News]:
        yield f"Starting a debate of {self._turns} turn{'s' * (self._turns > 1)}."
        try:
            sides = {role: self._speaker(role) for role in ROLES}
            judge = Judge(self._case or draw.stage(str(self._seed), 0), sides, self._turns)
            with Recorder(self._path) as recorder:
                store.begin(recorder, sides, 1, self._turns)
                for news in store.hold(recorder, judge):
                    if not isinstance(news, Debate):
                        yield f"The {news.role} has spoken in turn {news.turn}."
                recorder.amend({"seed": self._seed})
        finally:
            self._hang_up()
        assert isinstance(news, Debate)
        if news.outcome == "invalid":
            raise ArenaError(str(news.error))
        if not self._stopped.is_set():
            run = str(self._path.relative_to(self._folder.path))
            yield {**news.model_dump(mode="json"), "summary": summary(news), "seed": self._seed, "run": run}
