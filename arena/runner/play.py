"""Plays every agent on every task."""

from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol, runtime_checkable

from arena.agents.agent import Gone, LoadedAgent
from arena.agents.timeout import describe_crash
from arena.episode import Episode
from arena.errors import AgentError, ArenaError, Unreachable
from arena.parallel import as_completed
from arena.programs.jail import NoJail
from arena.protocol import Observation, Reply
from arena.runner.attempts import retried, start
from arena.runner.budget import Budget
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Task


class Match(NamedTuple):
    task: Task
    agent: LoadedAgent
    repeat: int = 0


@runtime_checkable
class Mindful(Protocol):
    """An agent that is told of its episode's end."""

    def end(self, last: Observation, record: EpisodeRecord) -> EpisodeRecord:
        """The record, with whatever it has to add. The verdicts stay."""


def _break_off(episode: Episode, error: Exception, halt: Callable[[], str | None]) -> None:
    """For what an agent raised."""
    if isinstance(error, Gone):
        episode.finish()
    elif isinstance(error, Unreachable):
        reason = halt()  # then it was we who hung up
        episode.abort("stopped" if reason else "unreachable", reason or str(error))
    elif isinstance(error, NoJail):
        episode.abort("arena_error", str(error))
    else:
        episode.abort("agent_error", str(error) if isinstance(error, AgentError) else describe_crash(error))


def play(
    match: Match,
    settings: EpisodeSettings,
    halt: Callable[[], str | None] = lambda: None,
    charge: Callable[[float | None], None] = lambda cost: None,
) -> EpisodeRecord:
    """One attempt. `halt` is asked before each step for a reason to stop; `charge` is told each cost."""
    task, loaded, _ = match
    if loaded.stop_on_fix:
        settings = settings.model_copy(update={"stop_on_fix": True})
    episode = start(task, loaded.name, settings)
    if isinstance(episode, EpisodeRecord):
        return episode
    agent = None
    try:
        while not episode.record:
            if reason := halt():
                episode.abort("stopped", reason)
                break
            try:
                agent = loaded.make(task) if agent is None else agent
                reply: Any = agent.act(episode.observation)
            except Exception as error:
                _break_off(episode, error, halt)
                break
            if isinstance(reply, Reply) and reply.usage:
                charge(reply.usage.cost)
            try:
                episode.step(reply)
            except ArenaError:
                break  # the episode has recorded it
    finally:
        record = episode.finish()
        if isinstance(agent, Mindful):
            record = agent.end(episode.observation, record)
    if record.program:  # it tells only at its end
        charge(record.usage.cost)
    return record


def paid_attempts(match: Match, settings: EpisodeSettings, budget: Budget) -> list[EpisodeRecord]:
    def once() -> EpisodeRecord:
        if not match.agent.priced:
            return play(match, settings)
        record = play(match, settings, lambda: budget.objection, budget.charge)
        if record.usage.cost is not None:
            budget.learn(record.agent, record.usage.cost)
        return record

    return retried(once)


def play_all(
    matches: Sequence[Match], settings: EpisodeSettings, workers: int | None, budget: Budget
) -> Generator[tuple[Match, list[EpisodeRecord]]]:
    """Each match with its attempts, as it ends. Once the budget is spent, the remaining matches have none."""

    def afford(match: Match) -> list[EpisodeRecord]:
        with budget.turn(match.agent.name) if match.agent.priced else nullcontext():
            return [] if budget.exhausted else paid_attempts(match, settings, budget)

    ended = as_completed(afford, matches, workers, lambda match: match.agent.waits)
    return ((matches[at], records) for at, records in ended)
