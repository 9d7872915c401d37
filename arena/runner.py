"""Plays every agent on every task."""

from collections.abc import Iterator, Sequence

from arena.episode import Episode, make_record
from arena.errors import ArenaError
from arena.parallel import as_completed
from arena.scoring.record import EpisodeRecord
from arena.settings import EpisodeSettings
from arena.specs import Contestant, describe_crash
from arena.task import Task

_ATTEMPTS = 3


def play(task: Task, contestant: Contestant, settings: EpisodeSettings) -> EpisodeRecord:
    try:
        episode = Episode(task, agent=contestant.name, settings=settings)
    except ArenaError as error:
        return make_record(task, contestant.name, settings, [], "arena_error", error=str(error))
    with episode:
        agent = None
        while not episode.record:
            try:
                agent = contestant.make(task) if agent is None else agent
                reply = agent.act(episode.observation)
            except BaseException as error:  # even sys.exit(); Ctrl-C goes to the main thread, not here
                return episode._forfeit(describe_crash(error))
            try:
                episode.step(reply)
            except ArenaError:
                break  # the episode has recorded it
        return episode.finish()


def run(
    tasks: Sequence[Task], contestants: Sequence[Contestant], settings: EpisodeSettings, workers: int | None
) -> Iterator[list[EpisodeRecord]]:
    """For each agent and task, as it ends, its attempts. Only an invalid one is followed by another."""

    def attempts(job: tuple[Task, Contestant]) -> list[EpisodeRecord]:
        records = [play(*job, settings)]
        while records[-1].outcome == "invalid" and len(records) < _ATTEMPTS:
            records.append(play(*job, settings))
        return records

    jobs = [(task, contestant) for task in tasks for contestant in contestants]
    return (records for _, records in as_completed(attempts, jobs, workers))
