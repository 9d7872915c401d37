"""From `--defender` and `--challenger` specs to those who speak."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from arena.agents.agent import Voice
from arena.debate import baselines
from arena.debate.case import Case
from arena.debate.record import Role, Speech
from arena.errors import InputError, NoAnswer, Unreachable, unknown
from arena.runner import agent_specs
from arena.runner.resume import stored_agents
from arena.runner.settings import AgentSpec
from arena.store.reader import StoredAgent

BASELINE = "baseline"
_FORMS = ("python:FILE.py:Class", "llm:PROVIDER/MODEL", "a2a:URL")
_FOR_EPISODES = ("prompt_type", "style", "template", "tools", "context_tokens")

Speak = Callable[[str, Case, Sequence[Speech]], object]  # from the message, and what it was made of


class Speaker(NamedTuple):
    agent: StoredAgent
    begin: Callable[[], Speak]  # once for each debate


def with_voice(agent: StoredAgent, make: Callable[[], Voice]) -> Speaker:
    def begin() -> Speak:
        voice = make()
        return lambda message, case, transcript: voice(message)

    return Speaker(agent, begin)


def absent(agent: StoredAgent, error: NoAnswer) -> Speaker:
    """Its debates go on record as unverified."""

    def begin() -> NoReturn:
        raise Unreachable(str(error))

    return Speaker(agent, begin)


def speaker(role: Role, text: str, reply_seconds: float) -> Speaker:
    written = AgentSpec.parse(text)
    name = agent_specs.check_name(written.spec[:60] or role if written.name is None else written.name)
    if written.spec == BASELINE:
        write = baselines.defend if role == "defender" else baselines.challenge
        return Speaker(
            StoredAgent(name=name, spec=BASELINE), lambda: lambda _, case, so_far: write(case, so_far)
        )
    if not written.argument or not written.spec.startswith(("python:", "llm:", "a2a:")):
        raise unknown(role, written.spec, [BASELINE, *_FORMS])
    for option in written.options.keys() & _FOR_EPISODES:
        raise InputError(f"the option {option} is for episodes, and a {role} cannot take it")
    try:
        [found] = agent_specs.load_agents([written], reply_seconds, are_all=False)
    except NoAnswer as error:
        return absent(StoredAgent(name=name, spec=written.spec, options=written.options), error)
    assert found.voice
    return with_voice(stored_agents([written], [found])[0], found.voice)
