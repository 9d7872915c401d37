"""Plays every agent on every task."""

from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from arena.agents.agent import LoadedAgent
from arena.agents.timeout import describe_crash
from arena.errors import AgentError, ArenaError, Unreachable
from arena.parallel import as_completed
from arena.protocol import Reply
from arena.runner.attempts import retried, start
from arena.runner.budget import Budget
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Task


class Match(NamedTuple):
    task: Task
    agent: LoadedAgent
    repeat: int = 0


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
    with episode:
        agent = None
        while not episode.record:
            if reason := halt():
                return episode.abort("stopped", reason)
            try:
                agent = loaded.make(task) if agent is None else agent
                reply: Any = agent.act(episode.observation)
            except Unreachable as error:
                reason = halt()  # then it was we who hung up
                return episode.abort("stopped" if reason else "unreachable", reason or str(error))
            except Exception as error:
                return episode.abort(
                    "agent_error", str(error) if isinstance(error, AgentError) else describe_crash(error)
                )
            if isinstance(reply, Reply) and reply.usage:
                charge(reply.usage.cost)
            try:
                episode.step(reply)
            except ArenaError:
                break  # the episode has recorded it
        return episode.finish()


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
