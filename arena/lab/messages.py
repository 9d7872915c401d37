"""What a lab answers. Apart from the code that fills them, so that a client need not import Mininet."""

from typing import NamedTuple


class Result(NamedTuple):
    output: str
    exit_code: int
    timed_out: bool
    over_caps: bool
    seconds: float


class Findings(NamedTuple):
    """Positions in the intent's flows and in the network's links, which its adjacencies follow."""

    violated: list[int]
    dead: list[int]
    overwhelmed: bool = False
