"""The skill `route_eval`: one participant plays every query, and leaves an ordinary run folder."""

import threading
from collections import Counter
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from arena.agents.a2a.agent import Options, Peer
from arena.errors import ArenaError
from arena.jobs.fault_gates import Rejected
from arena.report.publish import conclude
from arena.runner import play
from arena.runner.agent_specs import LoadedAgent, check_name
from arena.runner.play import Match
from arena.scoring.record import EpisodeRecord
from arena.serve.a2a import netarena_results, queries
from arena.serve.a2a.folder import Home
from arena.serve.a2a.request import Request, read_config
from arena.serve.a2a.task import News
from arena.store.reader import StoredAgent
from arena.store.writer import RunFolder, replace_file

_CANCELLED = "the assessment was cancelled"
_plotting = threading.Lock()  # matplotlib is not made for threads


class _Scored(NamedTuple):
    grade: netarena_results.Grade
    result: dict[str, Any]


class Assessment:
    """Making one checks the request. It calls nobody and writes nothing."""

    def __init__(self, request: Request, home: Home) -> None:
        [(role, self._url)] = request.participants.items()
        self._role, self._home = check_name(role), home
        self._config = config = read_config(request)
        self._peer = Peer(self._url, Options(prompt_type=config.prompt_type), config.reply_seconds)
        self._path = home.new_run(config.output_dir)
        self._queries = queries.choose(config, home)
        self._stopped = threading.Event()
        self._written: dict[int, object] = {}
        self._replaced: list[str] = []
        self._left_out: dict[str, str] = {}
        self._invalid: dict[str, str] = {}

    def stop(self) -> None:
        self._stopped.set()
        self._peer.close()

    def run(self) -> Generator[News]:
        yield self._opening()
        try:
            remote = self._peer.open()
            contestant = LoadedAgent(self._role, lambda task: remote.make(), True, remote.stop_on_fix)
            with RunFolder(self._path) as folder:
                folder.begin(self._header())
                try:
                    scored = yield from self._play_all(contestant, folder)
                finally:
                    self._disclose(folder)
                with _plotting:
                    conclude(folder.path)
        finally:
            self._peer.close()
        if self._stopped.is_set():
            return
        if not scored:
            name, reason = next(iter((self._invalid or self._left_out).items()))
            raise ArenaError(f"no query could be scored; {name}: {reason}")
        if self._queries.save_as:
            replace_file(
                self._queries.save_as, queries.as_file([v for _, v in sorted(self._written.items())])
            )
        yield {
            **netarena_results.averages(scored),
            "invalid": self._invalid,
            "left_out": self._left_out,
            "ignored": self._config.ignored,
            "seed": self._queries.origin["seed"],
            "run": str(self._path.relative_to(self._home.path)),
        }

    def _opening(self) -> str:
        total, file = self._queries.total, self._queries.origin.get("task_file")
        source = f"from {file}" if file else "newly drawn"
        ignored = f" Ignoring {', '.join(self._config.ignored)}." if self._config.ignored else ""
        return f"Starting assessment of {total} quer{'ies' if total > 1 else 'y'}, {source}.{ignored}"

    def _header(self) -> dict[str, object]:
        """Without the seed, since the participant may run on this machine."""
        options = {"prompt_type": self._config.prompt_type}
        entrant = StoredAgent.model_validate(
            {"name": self._role, "spec": f"a2a:{self._url}", "options": options}
        )
        return {
            "seed": None,
            "tasks": self._queries.total,
            "agents": [entrant.model_dump()],
            "settings": self._config.episode.model_dump(),
        }

    def _disclose(self, folder: RunFolder) -> None:
        counts = {"tasks": self._queries.total - len(self._left_out), "replaced": Counter(self._replaced)}
        folder.amend({**self._queries.origin, **counts, "left_out": self._left_out})

    def _play_all(
        self, contestant: LoadedAgent, folder: RunFolder
    ) -> Generator[News, None, list[netarena_results.Grade]]:
        """In the order of the queries, however many are played at once."""
        scored = []
        about = {"base_url": self._url, "name": self._role, "prompt_type": self._config.prompt_type}
        with ThreadPoolExecutor(self._config.workers) as pool:
            ended = pool.map(lambda index: self._play(index, contestant, folder), range(self._queries.total))
            try:
                for number, outcome in enumerate(ended, start=1):
                    if isinstance(outcome, str):
                        yield f"Query {number} {outcome}"
                    elif outcome:
                        scored.append(outcome.grade)
                        yield {"agent_info": about, **outcome.result, "query": number}
                        yield f"Query {number} of {self._queries.total}: {outcome.grade.outcome}"
            except BaseException:
                self.stop()  # or the pool would play on to the end
                raise
        return scored

    def _play(self, index: int, contestant: LoadedAgent, folder: RunFolder) -> _Scored | str | None:
        """Text says why it has no score. None means that it was cancelled."""
        name = f"query {index + 1}"
        if self._stopped.is_set():
            return None
        try:
            query = self._queries.make(index)
        except Rejected as failure:
            self._left_out[name] = str(failure)
            return f"is left out: {failure}"
        if self._stopped.is_set():
            return None
        self._replaced += query.replaced
        if self._queries.save_as:
            self._written[index] = query.written
        records = play.attempts(Match(query.task, contestant), self._once)
        folder.add_task(query.task)  # only now, as it holds the answer
        for record in records:
            folder.append(record)
        if (last := records[-1]).outcome == "invalid":
            self._invalid[name] = self._home.hide(str(last.error))
            return f"is invalid, and not scored: {self._invalid[name]}"
        return _Scored(netarena_results.grade(query.task, last), netarena_results.result(query, last))

    def _once(self, match: Match) -> EpisodeRecord:
        record = play.play(
            match, self._config.episode, lambda: _CANCELLED if self._stopped.is_set() else None
        )
        if record.ending == "unreachable" and self._stopped.is_set():  # it was we who hung up
            return record.model_copy(update={"ending": "stopped", "error": _CANCELLED})
        return record
