"""From `--defender` and `--challenger` specs to those who speak."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from arena.agents.agent import Voice
from arena.debate import baselines
from arena.debate.case import Case
from arena.debate.record import Role, Speech
from arena.errors import InputError, NoAnswer, Unreachable, unknown
from arena.runner import agent_specs
from arena.runner.resume import lineup
from arena.runner.settings import AgentSpec
from arena.store.reader import StoredAgent

BASELINE = "baseline"
_FORMS = ("python:FILE.py:Class", "llm:PROVIDER/MODEL", "a2a:URL")
_FOR_EPISODES = ("prompt_type", "style", "template", "tools", "context_tokens")

Speak = Callable[[str, Case, Sequence[Speech]], object]  # from the message, and what it was made of


class Speaker(NamedTuple):
    entrant: StoredAgent
    begin: Callable[[], Speak]  # once for each debate


def with_voice(entrant: StoredAgent, make: Callable[[], Voice]) -> Speaker:
    def begin() -> Speak:
        voice = make()
        return lambda message, case, transcript: voice(message)

    return Speaker(entrant, begin)


def absent(entrant: StoredAgent, error: NoAnswer) -> Speaker:
    """Its debates go on record as unverified."""

    def begin() -> NoReturn:
        raise Unreachable(str(error))

    return Speaker(entrant, begin)


def speaker(role: Role, text: str, reply_seconds: float) -> Speaker:
    entry = AgentSpec.parse(text)
    name = agent_specs.check_name(entry.spec[:60] or role if entry.name is None else entry.name)
    if entry.spec == BASELINE:
        write = baselines.defend if role == "defender" else baselines.challenge
        return Speaker(
            StoredAgent(name=name, spec=BASELINE), lambda: lambda _, case, so_far: write(case, so_far)
        )
    if not entry.argument or not any(form.startswith(f"{entry.spec.partition(':')[0]}:") for form in _FORMS):
        raise unknown(role, entry.spec, [BASELINE, *_FORMS])
    for option in entry.options.keys() & _FOR_EPISODES:
        raise InputError(f"the option {option} is for episodes, and a {role} cannot take it")
    try:
        [found] = agent_specs.contestants([entry], reply_seconds)
    except NoAnswer as error:
        return absent(StoredAgent(name=name, spec=entry.spec, options=entry.options), error)
    assert found.voice
    return with_voice(lineup([entry], [found])[0], found.voice)
