"""IS-IS. A session is a neighbour on an interface. FRR 8.1 has no JSON for it, so its text is read."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from arena.lab.daemons.routing.router import Protocol, Router, Session, Timers

_CLEAR = re.compile(r"\bcl(?:e|ea|ear)?\s+is")
_NEIGHBOUR = re.compile(
    r"Interface: (\S+), Level: \d, State: (\w+)(?:, Expires in (\S*))?.*\n"
    r" *Adjacency flaps: (\d+), Last: (\S*)"
)
_UNITS = {"Y": 31_556_952, "M": 2_628_000, "w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_HELLO, _MULTIPLIER, _GENERATION, _SPF = 3, 10, 30, 1  # FRR's defaults
_CSNP_SECONDS = 10  # after which a lost LSP is missed
_ROUNDING_SECONDS = 2  # of two ages


class _Neighbour(NamedTuple):
    port: str
    is_up: bool
    expires: int
    flaps: int
    age: int


def _seconds(text: str) -> int:
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)([YMwdhms])", text))


def _neighbours(router: Router) -> Iterator[_Neighbour]:
    for port, state, left, flaps, age in _NEIGHBOUR.findall(router.ask("isisd", "show isis neighbor detail")):
        yield _Neighbour(port, state == "Up", _seconds(left), int(flaps), _seconds(age))


def _values(text: str, command: str, default: int) -> list[int]:
    """One for both levels, or one for each."""
    found = re.findall(rf"^ {command} (level-\d )?(?:gen-interval )?(\d+)", text, re.MULTILINE)
    is_complete = len(found) == 2 or any(not level for level, _ in found)
    return [int(value) for _, value in found] + [default] * (not is_complete)


def _reaction(config: str) -> float:
    """The time from a change of a neighbour to the routes that follow from it."""
    backoff = [int(each) / 1000 for each in re.findall(r" (?:init|short|long)-delay (\d+)", config)]
    spf = max([*_values(config, "spf-interval", _SPF), *backoff])
    return max(_values(config, "lsp-timers", _GENERATION)) + spf + _CSNP_SECONDS


class Isis(Protocol):
    name, daemon = "IS-IS", "isisd"

    def sessions(self, router: Router) -> Iterator[Session]:
        if not (config := router.ask("isisd", "show running-config")):
            return
        for each in (each for each in _neighbours(router) if each.is_up):
            # Its hold time may be from a hello before the timers changed.
            yield Session(
                "IS-IS", each.port, Timers(each.expires + 1, math.inf), each.flaps + 1, each.age + 1
            )
        reaction = _reaction(config)
        for port, body in re.findall(r"^interface (\S+).*\n((?: .*\n)*)", config, re.MULTILINE):
            if " router isis " in body and " isis passive" not in body and port not in router.stub_ports:
                hellos = _values(body, "isis hello-interval", _HELLO)
                factors = _values(body, "isis hello-multiplier", _MULTIPLIER)
                # A handshake takes up to three hellos.
                patience = max(max(hellos) * max(*factors, 3), reaction)
                yield Session("IS-IS", port, Timers(patience, min(hellos) * (min(factors) - 1)))

    def marks(self, router: Router) -> Mapping[str, float]:
        """Each has the time when it came up, since one that is cleared counts its flaps anew."""
        return {each.port: router.now() - each.age for each in _neighbours(router) if each.is_up}

    def was_reset(self, before: float, now: float | None, said: str) -> bool:
        """Only by `clear`, as with OSPF."""
        return bool(_CLEAR.search(said)) and (now is None or now > before + _ROUNDING_SECONDS)

    def suspend(self, router: Router, session: str, wanted: bool) -> None:
        router.configure("isisd", f"interface {session}", f"{'' if wanted else 'no '}isis passive")
