"""Plays every agent on every task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from arena.agents.timeout import describe_crash
from arena.episode import Episode, make_record
from arena.errors import AgentError, ArenaError, Unreachable
from arena.parallel import as_completed
from arena.protocol import Reply
from arena.runner.agent_specs import LoadedAgent
from arena.runner.budget import Budget
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.task import Task

_ATTEMPTS = 3


class Match(NamedTuple):
    task: Task
    contestant: LoadedAgent
    repeat: int = 0


def play(
    match: Match,
    settings: EpisodeSettings,
    halt: Callable[[], str | None] = lambda: None,
    charge: Callable[[float | None], None] = lambda cost: None,
) -> EpisodeRecord:
    """`halt` is asked before each step for a reason to stop, and `charge` is told each reply's cost."""
    task, contestant, _ = match
    if contestant.stop_on_fix:
        settings = settings.model_copy(update={"stop_on_fix": True})
    try:
        episode = Episode(task, agent=contestant.name, settings=settings)
    except ArenaError as error:
        return make_record(task, contestant.name, settings, [], "arena_error", error=str(error))
    with episode:
        agent = None
        while not episode.record:
            if reason := halt():
                return episode._abort("stopped", reason)
            try:
                agent = contestant.make(task) if agent is None else agent
                reply: Any = agent.act(episode.observation)
            except Unreachable as error:
                return episode._abort("unreachable", str(error))
            except Exception as error:
                return episode._abort(
                    "agent_error", str(error) if isinstance(error, AgentError) else describe_crash(error)
                )
            if isinstance(reply, Reply) and reply.usage:
                charge(reply.usage.cost)
            try:
                episode.step(reply)
            except ArenaError:
                break  # the episode has recorded it
        return episode.finish()


def attempts(match: Match, once: Callable[[Match], EpisodeRecord]) -> list[EpisodeRecord]:
    """Only an invalid attempt is followed by another."""
    records = [once(match)]
    while records[-1].outcome == "invalid" and len(records) < _ATTEMPTS:
        records.append(once(match))
    return [record.model_copy(update={"repeat": match.repeat}) for record in records]


def paid_attempts(match: Match, settings: EpisodeSettings, budget: Budget) -> list[EpisodeRecord]:
    def once(match: Match) -> EpisodeRecord:
        if not match.contestant.priced:
            return play(match, settings)
        record = play(match, settings, lambda: budget.objection, budget.charge)
        if record.usage.cost is not None:
            budget.learn(record.agent, record.usage.cost)
        return record

    return attempts(match, once)


def run(
    matches: Sequence[Match], settings: EpisodeSettings, workers: int | None, budget: Budget
) -> Iterator[list[EpisodeRecord]]:
    """Each match's attempts, as it ends. Once the budget is spent, the remaining matches have none."""

    def afford(match: Match) -> list[EpisodeRecord]:
        with budget.turn(match.contestant.name) if match.contestant.priced else nullcontext():
            return [] if budget.exhausted else paid_attempts(match, settings, budget)

    ended = as_completed(afford, matches, workers, lambda match: match.contestant.waits)
    return (records for _, records in ended)
