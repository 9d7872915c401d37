"""The one text message of each step, for an agent that remembers nothing. Its layout is NetArena's."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Literal, get_args

from arena.protocol import Claim, Flow, Inventory, Observation
from arena.protocol.parse import Unreadable, parse
from arena.protocol.render import narrate, narrate_result

PromptType = Literal["zeroshot_base", "zeroshot_cot", "fewshot_base", "fewshot_cot"]

HISTORY_CHARACTERS = 127_000
_REPEATED_MATRIX = 4000  # a larger one would push the commands' output out of the history
_SHOWN_REPLY = 2000

_FORM = """\
# Your reply
Each message holds the whole story so far. Answer it with exactly one JSON object: your next step, or your
finish. A matrix of pings lists, for each source, the destinations that it must reach, with X for a lost one.\
"""
_THINK = "First reason in prose about what the evidence shows and what a step could break. End with the JSON."
_EXAMPLES = """\
# Examples, from other networks
They are repairs. Your brief says what is asked of you, and what you may change.
- Nobody reaches lab7, and nothing is known yet. Look before you change anything:
  {"machine": "gw9", "command": "ip -br address; ip route; iptables -S"}
- That showed a route to lab7's subnet through a neighbour that does not exist. Change only that:
  {"machine": "gw9", "command": "ip route replace 172.30.7.0/24 via 172.30.0.7"}
- Of two drop rules, the intent asks for the first, and the second cuts off a service. Do not flush:
  {"machine": "gw9", "command": "iptables -D FORWARD 2"}\
"""


def promised_pings(inventory: Inventory | None) -> list[Flow]:
    """The ordinary pings that must work, in the brief's order."""
    flows = inventory.flows() if inventory else ()
    return [flow for flow in flows if flow == Flow(flow.src, flow.dst, "icmp", None, 84, "reachable")]


def loss_percent(lost: int, sent: int) -> int:
    """Rounded down, as NetArena does. No verdict of ours rests on it."""
    return 100 * lost // sent if sent else 0


def matrix(pings: Sequence[Flow], lost: Collection[Flow]) -> str:
    """To the last space, since some agents parse it."""
    rows: dict[str, list[str]] = {}
    for ping in pings:
        rows.setdefault(ping.src, []).append("X" if ping in lost else ping.dst)
    dropped, sent = sum(ping in lost for ping in pings), len(pings)
    lines = [f"{source} -> {' '.join(cells)} \n" for source, cells in rows.items()]
    total = f"*** Results: {loss_percent(dropped, sent)}% dropped ({sent - dropped}/{sent} received)\n"
    return "".join(["Pingall result:\n", *lines, total])


def _step_taken(reply: str) -> str:
    with suppress(Unreadable):
        action = parse(reply)
        if isinstance(machine := action.get("machine"), str) and isinstance(action.get("command"), str):
            return f"Machine: {machine:.100}\nCommand: {action['command']}"
        claim, answer = str(action.get("claim")).lower(), action.get("answer") or ""
        if action.get("command") is None and claim in get_args(Claim) and isinstance(answer, str):
            return f"Finish: {claim}" + f"\nAnswer: {answer[:_SHOWN_REPLY]}" * bool(answer)
    return f"Your reply: {reply[:_SHOWN_REPLY]}"


class Transcript:
    """Of one episode. `ask` and `answered` take turns."""

    def __init__(self, prompt_type: PromptType) -> None:
        examples, think = prompt_type.startswith("fewshot"), prompt_type.endswith("cot")
        self._advice = [_FORM + f"\n{_THINK}" * think, *[_EXAMPLES] * examples]
        self._stage = 0
        self._pings: list[Flow] = []
        self._history = self._matrix = ""
        self._reply: str | None = None

    def _remember(self, text: str) -> None:
        self._history = f"{self._history}{text}\n"[-HISTORY_CHARACTERS:]

    def ask(self, observation: Observation) -> str:
        if self._reply is not None:
            if 0 < len(self._matrix) <= _REPEATED_MATRIX:
                self._remember(self._matrix)
            self._remember(_step_taken(self._reply))
        is_new, self._stage = observation.stage != self._stage, observation.stage
        if is_new:
            self._pings, self._matrix = promised_pings(observation.inventory), ""
        if self._pings and observation.violations is not None:
            self._matrix = matrix(self._pings, set(observation.violations))
        history = f"# Your steps so far\n{self._history}" if self._history else ""
        sections = [observation.brief, *self._advice, history, f"# Now\n{narrate(observation)}"]
        if result := narrate_result(observation):
            self._remember(f"{result}\n")
        if is_new and observation.stages > 1:
            self._remember(f"## {observation.notice or f'Stage 1 of {observation.stages} begins.'}")
        message = "".join(f"{section.rstrip()}\n\n" for section in sections if section) + self._matrix
        return message.encode(errors="replace").decode()  # JSON can carry half a surrogate pair; A2A cannot

    def answered(self, reply: str) -> None:
        self._reply = reply
