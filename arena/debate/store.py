"""Keeps debates in a run folder, and reads them back."""

from collections.abc import Iterator, Mapping

from arena.debate.judge import Judge
from arena.debate.record import Debate, Role, Speech
from arena.debate.speakers import Speaker
from arena.runner.recorder import Recorder
from arena.store.reader import DEBATES, StoredAgent, StoredRun


class _Side(StoredAgent):
    role: Role


def begin(recorder: Recorder, speakers: Mapping[Role, Speaker], count: int, turns: int) -> None:
    """Without the seed, which a side on this machine could read."""
    agents = [_Side(**dict(each.agent), role=role) for role, each in speakers.items()]
    recorder.begin(agents, None, count, turns=turns)
    recorder.add_lines(DEBATES, b"")


def _keep(recorder: Recorder, judge: Judge, debate: Debate) -> Debate:
    if judge.staged:  # only now, as it holds the answer
        recorder.write(judge.staged.task, [])
    recorder.add_lines(DEBATES, f"{debate.model_dump_json()}\n".encode())
    return debate


def hold(recorder: Recorder, judge: Judge) -> Iterator[Speech | Debate]:
    """Each speech, and then the result. What was said before an interruption is kept too."""
    try:
        yield from judge.speeches()
        debate = judge.result()
    except BaseException:
        _keep(recorder, judge, judge.result(with_claims=False))
        raise
    yield _keep(recorder, judge, debate)


def stored(run: StoredRun) -> list[Debate]:
    return [debate for _, _, debate in run.lines(DEBATES, Debate)]
