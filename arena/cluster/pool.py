"""Gives orders to fit workers, one for each free thread, and yields one answer for each."""

import pickle
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

from arena.cluster import ClusterError
from arena.cluster.connection import Call, Scheduler
from arena.cluster.messages import LoadAgents, Order, Unfit
from arena.cluster.workers import Seat, Workers
from arena.errors import ArenaError, InputError
from arena.runner.budget import Budget

Item = TypeVar("Item")

_LOSSES = 5
_POLL_SECONDS = 0.1


class Errands(NamedTuple, Generic[Item]):
    items: Iterable[Item]
    order: Callable[[Item], Order]  # made only when a worker is free for it
    describe: Callable[[Item], str]
    payer: Callable[[Item], str | None] = lambda item: None  # the agent, if the budget counts it


@dataclass
class _Errand(Generic[Item]):
    item: Item
    payer: str | None
    losses: int = 0


@dataclass
class _Sent(Generic[Item]):
    errand: _Errand[Item]
    seat: Seat
    call: Call
    charged: set[int] = field(default_factory=set)  # a charge is told at once, and again in the answer


class Pool:
    def __init__(
        self, address: str, load: LoadAgents, most: int | None, remark: Callable[[str], None]
    ) -> None:
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()  # a charge, or None for anything else
        self._scheduler = Scheduler(address, self._news.put)
        self._most, self._remark = most, remark
        self._sent: dict[int, _Sent[Any]] = {}
        self._numbers = count()
        self._halted: set[str] = set()
        try:
            self.workers = Workers(self._scheduler, load, remark, self._wake)
            while not self.workers.fit:
                self._listen(Budget())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._scheduler.close()

    def _wake(self, *_: object) -> None:
        self._news.put(None)

    def _listen(self, budget: Budget) -> None:
        with suppress(queue.Empty):
            news = self._news.get(timeout=_POLL_SECONDS)
            while True:
                if news and (sent := self._sent.get(news[0])):
                    _charge(sent, [news[1]], budget)
                news = self._news.get_nowait()
        self.workers.update()

    def _halt(self, reason: str) -> None:
        for seat in self.workers.fit:
            if seat.token not in self._halted:
                self._halted.add(seat.token)
                self._scheduler.halt(seat.worker, seat.token, reason)

    def _free_seat(self) -> Seat | None:
        if self._most and len(self._sent) >= self._most:
            return None
        free = (seat for seat in self.workers.fit if seat.busy < seat.worker.threads)
        return min(free, key=lambda seat: seat.busy / seat.worker.threads, default=None)

    def _send(self, errand: _Errand[Item], order: Order, seat: Seat) -> None:
        number = next(self._numbers)
        call = self._scheduler.send(seat.worker, seat.calls[0], seat.token, pickle.dumps(order), number)
        self._sent[number] = _Sent(errand, seat, call)
        seat.busy += 1
        call.outcome.add_done_callback(self._wake)

    def _answer(self, sent: _Sent[Item], budget: Budget) -> Any:
        """None if another worker must try."""
        seat, outcome, answer = sent.seat, sent.call.outcome, None
        if outcome.done() and not outcome.cancelled() and not outcome.exception():
            answer = outcome.result()
        sent.call.drop()
        seat.busy -= 1
        if answer is None:
            self._scheduler.check()
            sent.errand.losses += not seat.refusal
            if seat.is_fit:
                self._remark(f"the arena's process on the worker {seat.worker} died; its work is done again")
                self.workers.replace(seat)
            return None
        _charge(sent, enumerate(answer[1]), budget)
        result = pickle.loads(answer[0])
        if isinstance(result, Unfit):
            if seat.is_fit:
                self.workers.refuse(seat, result)
            return None
        if isinstance(result, ArenaError):
            raise result if isinstance(result, InputError) else ArenaError(f"on {seat.worker}: {result}")
        return result

    def as_completed(self, errands: Errands[Item], budget: Budget) -> Iterator[tuple[Item, Any, Seat | None]]:
        """Each item, its answer and who gave it. Once the budget is spent, the rest have neither."""
        fresh = (_Errand(item, errands.payer(item)) for item in errands.items)
        waiting: deque[_Errand[Item]] = deque()
        while True:
            while errand := waiting.popleft() if waiting else next(fresh, None):
                if budget.exhausted:
                    yield errand.item, None, None
                elif (seat := self._free_seat()) and (not errand.payer or budget.try_turn(errand.payer)):
                    self._send(errand, errands.order(errand.item), seat)
                else:
                    waiting.appendleft(errand)
                    break
            if not waiting and not self._sent:
                return
            self._listen(budget)
            for number, sent in list(self._sent.items()):
                if sent.seat.is_fit and not sent.call.outcome.done():
                    continue
                # From here on nothing that this call does is heard, so no item can be answered twice.
                errand = self._sent.pop(number).errand
                if errand.payer:
                    budget.end_turn(errand.payer)
                if (result := self._answer(sent, budget)) is not None:
                    yield errand.item, result, sent.seat
                elif errand.losses < _LOSSES:
                    waiting.appendleft(errand)
                else:
                    raise ClusterError(
                        f"workers died {_LOSSES} times during {errands.describe(errand.item)}, "
                        f"last {sent.seat.worker}; see its log"
                    )
            if reason := budget.objection:
                self._halt(reason)


def _charge(sent: _Sent[Any], costs: Iterable[tuple[int, float | None]], budget: Budget) -> None:
    for position, cost in costs:
        if position not in sent.charged:
            sent.charged.add(position)
            budget.charge(cost)
