"""Which agent of OLD is compared with which of NEW."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from arena.compare.sides import Choice, Side, parse
from arena.errors import InputError


class Matches(NamedTuple):
    pairs: list[tuple[Side, Side]]
    notes: list[str]


def choose(texts: Sequence[str], agents: Sequence[str]) -> tuple[Choice, Choice]:
    """OLD and NEW, from the command's arguments and its `--agent` options."""
    if len(texts) > 2:
        raise InputError(
            f"give OLD and NEW, not {len(texts)} runs; join a side's shards with commas: a,b c,d"
        )
    if len(agents) > 2:
        raise InputError("give --agent once for both sides, or twice for OLD and then NEW")
    old, new = parse(texts[0]), parse(texts[-1])
    if not agents:
        return old, new
    if old.agent or new.agent:
        raise InputError("name the agents with DIR:AGENT or with --agent, not both")
    return old._replace(agent=agents[0]), new._replace(agent=agents[-1])


def _chosen(choice: Choice, sides: dict[str, Side]) -> dict[str, Side]:
    if not sides:
        raise InputError(f"{choice} has no agent yet; play it before you compare it")
    if choice.agent is None:
        return sides
    if choice.agent not in sides:
        raise InputError(f"{choice} has no agent {choice.agent!r:.70}; choose from {', '.join(sides)}")
    return {choice.agent: sides[choice.agent]}


def _example(old: Choice, first: str, new: Choice, second: str) -> str:
    return shlex.join(["arena", "compare", f"{old}:{first}", f"{new}:{second}"])


def _check_apart(old: Side, new: Side, choice: Choice, agents: Sequence[str]) -> None:
    """A run is never worse than itself, so a copy in the place of NEW would pass any gate."""
    if old.agent != new.agent or {r.header.id for r in old.runs}.isdisjoint(r.header.id for r in new.runs):
        return
    remedy = "give another run as NEW"
    if len(agents) > 1:
        remedy += f", or two of {', '.join(agents)}, as in `{_example(choice, agents[0], choice, agents[1])}`"
    raise InputError(f"OLD and NEW are the same episodes of {old.agent!r:.70}; {remedy}")


def match(old: Choice, old_sides: dict[str, Side], new: Choice, new_sides: dict[str, Side]) -> Matches:
    olds, news = _chosen(old, old_sides), _chosen(new, new_sides)
    if len(olds) == len(news) == 1:
        pairs, spare = list(zip(olds.values(), news.values(), strict=True)), []
    elif olds.keys() <= news.keys() or news.keys() <= olds.keys():
        pairs, spare = [(olds[name], news[name]) for name in olds if name in news], sorted({*olds} ^ {*news})
    else:
        # With a spare agent on each side, the two may be one that was renamed, and the one that matters.
        first, second = min({*olds} - {*news}), min({*news} - {*olds})
        raise InputError(
            f"OLD has {', '.join(olds)} and NEW has {', '.join(news)}; "
            f"name one of each, as in `{_example(old, first, new, second)}`"
        )
    for before, after in pairs:
        _check_apart(before, after, old, list(old_sides))
        before.check_is_one_agent()
        after.check_is_one_agent()
    owner = "OLD" if len(olds) > len(news) else "NEW"
    return Matches(pairs, [f"Not compared, since only {owner} has them: {', '.join(spare)}."] * bool(spare))
