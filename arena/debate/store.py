"""Keeps debates in a run folder, and reads them back."""

from collections.abc import Iterator, Mapping

from arena.debate.judge import Judge
from arena.debate.record import Debate, Role, Speech
from arena.debate.speakers import Speaker
from arena.store.reader import DEBATES, StoredRun
from arena.store.writer import RunFolder


def begin(folder: RunFolder, speakers: Mapping[Role, Speaker], count: int, turns: int) -> None:
    """Without the seed, which a side on this machine could read."""
    agents = [each.entrant.model_dump() | {"role": role} for role, each in speakers.items()]
    folder.begin({"seed": None, "tasks": count, "agents": agents, "settings": {}, "turns": turns})
    folder.add_lines(DEBATES, b"")


def _keep(folder: RunFolder, judge: Judge, debate: Debate) -> Debate:
    if judge.staged:  # only now, as it holds the answer
        folder.add_task(judge.staged.task)
    folder.add_lines(DEBATES, f"{debate.model_dump_json()}\n".encode())
    return debate


def hold(folder: RunFolder, judge: Judge) -> Iterator[Speech | Debate]:
    """Each speech, and then the result. What was said before an interruption is kept too."""
    try:
        yield from judge.speeches()
        debate = judge.result()
    except BaseException:
        _keep(folder, judge, judge.result(with_claims=False))
        raise
    yield _keep(folder, judge, debate)


def stored(run: StoredRun) -> list[Debate]:
    return [debate for _, _, debate in run.lines(DEBATES, Debate)]
