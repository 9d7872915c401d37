"""Work that is done before it is needed. All environments of a process share its few threads."""

import _thread
import atexit
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, finalize

from arena.lab.group import LabGroup
from arena.parallel import default_workers

Result = TypeVar("Result")


class _Attempt(Generic[Result]):
    """The work on a thread. It is a daemon, unlike an executor's, so that it cannot hold up Ctrl-C."""

    def __init__(self, work: Callable[[], Result], then: Callable[[], None]) -> None:
        self.labs, self.outcome = LabGroup(), Future[Result]()
        self.thread = threading.Thread(target=self._run, args=(work, then), name="arena-ahead", daemon=True)
        self.thread.start()

    def _run(self, work: Callable[[], Result], then: Callable[[], None]) -> None:
        try:
            self.outcome.set_result(self.labs.run(work))
        except BaseException as error:
            self.outcome.set_exception(error)
        then()

    @property
    def has_succeeded(self) -> bool:
        return self.outcome.done() and not self.outcome.exception()


class Work(Generic[Result]):
    """It is begun ahead only once `after` has succeeded. It may be given up, and begun again.

    With `discard`, its result holds a lab, and is thrown away in that way if nobody wants it.
    """

    def __init__(
        self,
        do: Callable[[], Result],
        after: "Work[Any] | None" = None,
        discard: Callable[[Result], object] | None = None,
    ) -> None:
        self.do, self.after, self.discard = do, after, discard
        self.attempt: _Attempt[Result] | None = None

    @property
    def has_succeeded(self) -> bool:
        return bool(self.attempt and self.attempt.has_succeeded)


class _Background:
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        """Also in a forked child, which has none of the threads and must not end its parent's labs."""
        self._lock = threading.RLock()
        self._wishes = WeakKeyDictionary[object, Sequence[Work[Any]]]()
        self._awaited: list[Work[Any]] = []
        self._begun: dict[Work[Any], _Attempt[Any]] = {}  # those that run, or hold a lab
        self._ending: list[threading.Thread] = []
        self._is_paused = False

    def watch(self, owner: object) -> None:
        """If the owner is dropped without withdrawing, its work is given up all the same."""
        finalize(owner, self._arrange_elsewhere).atexit = False

    def _arrange_elsewhere(self) -> None:
        """A finalizer may run under any lock, so it takes none. Even `threading.Thread.start` would."""
        if self._begun:
            with suppress(RuntimeError):  # no thread is to be had, so the next wish tidies up
                _thread.start_new_thread(self._arrange, ())

    def wish(self, owner: object, works: Sequence[Work[Any]]) -> None:
        """In place of the owner's earlier wishes, and the most urgent first."""
        with self._lock:
            self._wishes[owner] = works
            self._arrange()

    def forget(self, owner: object, work: Work[Any]) -> None:
        with self._lock:
            self.wish(owner, [each for each in self._wishes.get(owner, ()) if each is not work])

    def withdraw(self, *owners: object) -> None:
        """Their wishes, or everyone's. Returns when the work that nobody else wants has stopped."""
        with self._lock:
            for owner in owners or list(self._wishes):
                self._wishes.pop(owner, None)
        self._wait_for_the_unwanted()

    def pause(self) -> None:
        """For a fork, since a lock that one of the threads held would stay locked in the child."""
        self._is_paused = True
        self._wait_for_the_unwanted()

    def resume(self) -> None:
        self._is_paused = False
        self._arrange()

    def _wait_for_the_unwanted(self) -> None:
        with self._lock:
            self._arrange()
            ending = set(self._ending) - {threading.current_thread()}
        for thread in ending:
            thread.join()

    def result(self, work: Work[Result]) -> Result:
        """Begins it now if need be. What failed ahead of time is tried again, so a bad moment is not kept."""
        with self._lock:
            attempt = work.attempt
            if not attempt or not (self._runs(work) or attempt.has_succeeded):
                attempt = self._begin(work)
            self._awaited.append(work)
        try:
            while not wait([attempt.outcome], 0.2).done:  # a signal's handler runs only when this wakes
                pass
            return attempt.outcome.result()
        finally:
            with self._lock:
                self._awaited.remove(work)
                self._arrange()

    def take(self, work: Work[Result]) -> Result | None:
        """For the caller to keep. None unless it was begun ahead, went well, and its lab is still alive."""
        with self._lock:
            attempt = self._begun.get(work)
        while attempt and not wait([attempt.outcome], 0.2).done:
            pass
        with self._lock:
            if not attempt or attempt is not work.attempt:  # a fork on another thread gives work up
                return None
            if not attempt.has_succeeded or attempt.labs.has_lost_a_lab():
                return None
            self._begun.pop(work, None)
            taken: Result = attempt.outcome.result()
            return taken

    def _runs(self, work: Work[Any]) -> bool:
        return work in self._begun and not self._begun[work].outcome.done()

    def _begin(self, work: Work[Result]) -> _Attempt[Result]:
        work.attempt = self._begun[work] = _Attempt(work.do, self._arrange)
        return work.attempt

    def _give_up(self, work: Work[Any]) -> None:
        attempt, work.attempt = self._begun.pop(work), None
        attempt.labs.end()
        self._ending.append(attempt.thread)
        if discard := work.discard:
            attempt.outcome.add_done_callback(lambda done: done.exception() or discard(done.result()))

    def _arrange(self) -> None:
        """Gives up what nobody wants, and begins what there is room for. The owners take turns."""
        with self._lock:
            in_turn = chain.from_iterable(zip_longest(*self._wishes.values()))
            wished = (work for work in in_turn if work and (not self._is_paused or work.has_succeeded))
            wanted = dict.fromkeys((*self._awaited, *wished))
            self._ending = [thread for thread in self._ending if thread.is_alive()]
            for work, attempt in list(self._begun.items()):
                if attempt.outcome.done() and not (work.discard and attempt.has_succeeded):
                    del self._begun[work]
                    self._ending.append(attempt.thread)
                elif work not in wanted:
                    self._give_up(work)
            # Half of a run's workers, since the episodes that are being played need the cores too.
            room = max(default_workers() // 2, 2) - sum(map(self._runs, self._begun))
            ready = [w for w in wanted if not w.attempt and (not w.after or w.after.has_succeeded)]
            for work in ready[: max(room, 0)]:
                self._begin(work)


BACKGROUND = _Background()
atexit.register(BACKGROUND.withdraw)
os.register_at_fork(
    before=BACKGROUND.pause, after_in_parent=BACKGROUND.resume, after_in_child=BACKGROUND.start_afresh
)
