"""Who is on the cluster, and who may play. Each worker is examined when it is first seen."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from arena.agents.agent import LoadedAgent
from arena.cluster import ClusterError, compatibility, relay
from arena.cluster.compatibility import Profile
from arena.cluster.connection import Call, Scheduler, Worker
from arena.cluster.messages import LoadAgents
from arena.errors import ArenaError, InputError

_ROLL_CALL_SECONDS = 0.5
_CRASHES = 3


@dataclass(eq=False)
class Seat:
    """One player on one worker."""

    worker: Worker
    calls: list[Call] = field(default_factory=list)  # the door, the player's start, and its agents
    crashes: int = 0  # of the players before it, while they were examined
    token: str = ""
    profile: Profile | None = None
    is_fit: bool = False
    refusal: ArenaError | None = None
    busy: int = 0

    def vacate(self) -> None:
        """Its player ends once nobody holds the result of its start."""
        self.is_fit = False
        while self.calls:
            self.calls.pop().drop()


class Workers:
    def __init__(
        self, scheduler: Scheduler, load: LoadAgents, remark: Callable[[str], None], wake: Callable[[], None]
    ) -> None:
        self._scheduler, self._load, self._remark, self._wake = scheduler, pickle.dumps(load), remark, wake
        self._roll_call, self._called = scheduler.roll_call(), time.monotonic()
        self._seats: dict[str, Seat] = {}
        self._needs: set[str] = set()
        self._told: set[str] = set()
        self._deserted: float | None = None  # since when nobody could play
        self.ours = Profile.of_this_machine()
        self.agents: list[LoadedAgent] | None = None  # as the first fit worker found them

    @property
    def fit(self) -> list[Seat]:
        return [seat for seat in self._seats.values() if seat.is_fit]

    def require(self, needs: set[str]) -> None:
        self._needs |= needs
        for seat in self._seats.values():
            if seat.profile and not seat.refusal:
                self._judge(seat, seat.profile)

    def refuse(self, seat: Seat, why: ArenaError) -> None:
        seat.vacate()
        seat.refusal = why
        self._remark(f"the worker {seat.worker} cannot play: {why}")

    def replace(self, seat: Seat, crashes: int = 0) -> None:
        """Its player has died. The worker may be another by now, so it is examined again."""
        seat.vacate()
        self._admit(seat.worker, crashes)

    def _admit(self, worker: Worker, crashes: int = 0) -> None:
        seat = self._seats[worker.address] = Seat(worker, [self._scheduler.door(worker)], crashes)
        self._await(seat, self._scheduler.start(worker, seat.calls[0]))

    def _await(self, seat: Seat, call: Call) -> None:
        seat.calls.append(call)
        call.outcome.add_done_callback(lambda _: self._wake())

    def _judge(self, seat: Seat, profile: Profile) -> bool:
        if reason := compatibility.objection(self.ours, profile, self._needs):
            self.refuse(seat, ArenaError(reason))
        return not reason

    def _crashed(self, seat: Seat) -> None:
        if seat.crashes + 1 < _CRASHES:
            self.replace(seat, seat.crashes + 1)
        else:
            self.refuse(seat, ArenaError("the arena's process dies there as it starts; see the worker's log"))

    def _started(self, seat: Seat, token: str, digest: str, profile: str | None) -> None:
        if profile is None:
            return self._crashed(seat)
        seat.token, seat.profile = token, Profile.model_validate_json(profile)
        if not self._judge(seat, seat.profile):
            return None
        if digest != relay.DIGEST:
            return self.refuse(seat, ArenaError("it has run an older arena; restart it"))
        return self._await(seat, self._scheduler.send(seat.worker, seat.calls[0], token, self._load, -1))

    def _loaded(self, seat: Seat, answer: tuple[bytes, object] | None) -> None:
        if answer is None:
            return self._crashed(seat)
        if isinstance(agents := pickle.loads(answer[0]), ArenaError):
            return self.refuse(seat, agents)
        self.agents = self.agents or agents
        for first, found in zip(self.agents, agents, strict=True):
            if found != first:
                return self.refuse(
                    seat, ArenaError(f"{first.name} is another agent there than on other workers")
                )
        seat.is_fit = True
        assert seat.profile
        if (
            differences := compatibility.differences(self.ours, seat.profile)
        ) and seat.worker.address not in self._told:
            self._told.add(seat.worker.address)
            self._remark(f"the worker {seat.worker} plays with {', '.join(differences)}")
        return None

    def _examine(self, seat: Seat) -> None:
        try:
            answer = seat.calls[-1].outcome.result()
            if seat.profile:
                self._loaded(seat, answer)
            else:
                self._started(seat, *answer)
        except Exception as error:  # whatever another version of the arena or of dask makes of the call
            self._scheduler.check()
            why = f"{type(error).__name__}: {error!s:.200}"
            self.refuse(
                seat, ArenaError(f"it needs this version of the arena and its `cluster` extra ({why})")
            )

    def _take_attendance(self) -> None:
        try:
            present = {worker.address: worker for worker in self._roll_call.result()}
        except Exception:
            raise ClusterError(f"the scheduler at {self._scheduler.address} is lost") from None
        for address in self._seats.keys() - present.keys():
            if (seat := self._seats.pop(address)).is_fit:
                self._remark(f"the worker {seat.worker} has gone; others take over its work")
            seat.vacate()
        for address, worker in present.items():
            if address not in self._seats:
                self._admit(worker)
        if all(seat.refusal for seat in self._seats.values()):
            self._deserted = self._deserted or time.monotonic()
            self._give_up_in_time(time.monotonic() - self._deserted)
        else:
            self._deserted = None

    def _give_up_in_time(self, waited: float) -> None:
        seats, where = list(self._seats.values()), f"at {self._scheduler.address}"
        if seats and not self.agents and all(isinstance(seat.refusal, InputError) for seat in seats):
            raise InputError(f"no worker {where} can load the agents: {seats[0].refusal}")
        if waited < self._scheduler.patience:
            return
        if seats:
            raise ClusterError(f"no worker {where} is fit to play; {seats[0].worker}: {seats[0].refusal}")
        what = (
            f"every worker {where} has gone, and none" if self.agents else f"no worker is {where}, and none"
        )
        raise ClusterError(f"{what} has joined in {self._scheduler.patience:g} s")

    def update(self) -> None:
        """Raises once nobody has been able to play for too long."""
        self._scheduler.check()
        if self._roll_call.done() and time.monotonic() - self._called > _ROLL_CALL_SECONDS:
            self._take_attendance()
            self._roll_call, self._called = self._scheduler.roll_call(), time.monotonic()
        for seat in list(self._seats.values()):
            if seat.calls and not seat.is_fit and seat.calls[-1].outcome.done():
                self._examine(seat)
