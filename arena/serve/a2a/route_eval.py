"""The skill `route_eval`: one participant plays every query, and leaves an ordinary run folder."""

import json
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from arena.agents.a2a.agent import Connection, Options
from arena.agents.agent import LoadedAgent
from arena.errors import ArenaError
from arena.runner.agent_specs import check_name
from arena.runner.attempts import retried
from arena.runner.play import Match, play
from arena.runner.recorder import Recorder
from arena.serve.a2a import netarena_results, queries
from arena.serve.a2a.folder import ServerFolder
from arena.serve.a2a.netarena_results import Grade
from arena.serve.a2a.request import Config, SkillRequest, read_config
from arena.serve.a2a.task import News
from arena.store.reader import StoredAgent
from arena.store.writer import replace_file

_CANCELLED = "the assessment was cancelled"


class RouteEval:
    """Making one checks the request. It calls nobody and writes nothing."""

    def __init__(self, request: SkillRequest, folder: ServerFolder) -> None:
        [(role, self._url)] = request.participants.items()
        self._role, self._folder = check_name(role), folder
        self._config = config = read_config(Config, request.config)
        self._connection = Connection(
            self._url, Options(prompt_type=config.prompt_type), config.reply_seconds
        )
        self._path = folder.new_run(config.output_dir)
        self._source, self._save_as = queries.choose(config, folder)
        self._stopped = threading.Event()
        self._settings = self._config.episode_with(self._source.max_steps)
        self._written: dict[int, object] = {}
        self._invalid: dict[str, str] = {}

    def stop(self) -> None:
        self._stopped.set()
        self._connection.close()

    def run(self) -> Generator[News]:
        source = self._source
        yield self._opening()
        try:
            agent = self._connection.open()._replace(name=self._role)
            options: dict[str, Any] = {"prompt_type": self._config.prompt_type}
            stored = StoredAgent(name=self._role, spec=f"a2a:{self._url}", options=options)
            with Recorder(self._path) as recorder:
                # Without the seed and the tasks, since the participant may run on this machine.
                recorder.begin([stored], self._settings, source.count)
                try:
                    scored = yield from self._play_all(agent, recorder)
                finally:
                    left_out = {f"query {at + 1}": why for at, why in source.left_out.items()}
                    recorder.amend({**source.origin, "tasks": source.planned, "left_out": left_out})
                recorder.conclude()
        finally:
            self._connection.close()
        if self._stopped.is_set():
            return
        if not scored:
            name, reason = next(iter((self._invalid or left_out).items()))
            raise ArenaError(f"no query could be scored; {name}: {reason}")
        if self._save_as:
            replace_file(self._save_as, queries.as_file([v for _, v in sorted(self._written.items())]))
        yield {
            **netarena_results.averages(scored),
            "invalid": self._invalid,
            "left_out": left_out,
            "ignored": self._config.ignored,
            "seed": self._source.origin["seed"],
            "run": str(self._path.relative_to(self._folder.path)),
        }

    def _opening(self) -> str:
        total, file = self._source.count, self._source.origin.get("task_file")
        source = f"from {file}" if file else "newly drawn"
        ignored = f" Ignoring {', '.join(self._config.ignored)}." if self._config.ignored else ""
        return f"Starting assessment of {total} quer{'ies' if total > 1 else 'y'}, {source}.{ignored}"

    def _play_all(self, agent: LoadedAgent, recorder: Recorder) -> Generator[News, None, list[Grade]]:
        """In the order of the queries, however many are played at once."""
        scored = []
        about = {"base_url": self._url, "name": self._role, "prompt_type": self._config.prompt_type}
        with ThreadPoolExecutor(self._config.workers) as pool:
            ended = pool.map(lambda index: self._play(index, agent, recorder), range(self._source.count))
            try:
                for number, outcome in enumerate(ended, start=1):
                    if isinstance(outcome, str):
                        yield f"Query {number} {outcome}"
                    elif outcome:
                        grade, result = outcome
                        scored.append(grade)
                        yield {"agent_info": about, **result, "query": number}
                        yield f"Query {number} of {self._source.count}: {grade.outcome}"
            except BaseException:
                self.stop()  # or the pool would play on to the end
                raise
        return scored

    def _halt(self) -> str | None:
        return _CANCELLED if self._stopped.is_set() else None

    def _play(
        self, index: int, agent: LoadedAgent, recorder: Recorder
    ) -> tuple[Grade, dict[str, Any]] | str | None:
        """Text says why it has no score. None means that it was cancelled."""
        if self._halt():
            return None
        task, reason, _, query = self._source.take(index)
        if not task:
            return f"is left out: {reason}"
        if self._halt():
            return None
        if self._save_as:
            self._written[index] = query or json.loads(task.to_json())
        records = retried(lambda: play(Match(task, agent), self._settings, self._halt))
        recorder.write(task, records)  # only now, as it holds the answer
        if (last := records[-1]).outcome == "invalid":
            self._invalid[f"query {index + 1}"] = error = self._folder.hide(str(last.error))
            return f"is invalid, and not scored: {error}"
        return netarena_results.grade(task, last), netarena_results.result(task, query or {}, last)
