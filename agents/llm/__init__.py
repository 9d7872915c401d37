"""A language model as an agent.

`providers` finds the server and its key, and `client` makes one request of it. `agent` takes a turn: it
sends the conversation in the form that `messages` gives it, and `messages` also reads the answer.
`failures`, `endings` and `truncation` tell the server's faults from the model's.
"""

from collections.abc import Mapping
from functools import partial

from arena.agents.agent import LoadedAgent
from arena.agents.llm.agent import ModelAgent, converse
from arena.agents.llm.client import Client
from arena.agents.llm.options import Options
from arena.agents.llm.preflight import heeding_warnings, preflight
from arena.agents.llm.providers import locate
from arena.agents.prompts import Prompt


def connect(argument: str, options: Mapping[str, object], reply_seconds: float) -> LoadedAgent:
    """`argument` is PROVIDER/MODEL. Raises InputError for whatever would fail every episode."""
    chosen = Options.read(argument, options)
    prompt = Prompt(chosen.style, chosen.template)
    endpoint = locate(argument, chosen)
    with heeding_warnings(endpoint.spec):
        client = Client(endpoint, chosen, reply_seconds)
        found = preflight(client)
    return LoadedAgent(
        endpoint.model,
        lambda task: ModelAgent(client, prompt, found.takes_tools),
        waits=True,
        voice=lambda: partial(converse, client),
        priced=found.is_priced,
    )
