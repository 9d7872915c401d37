"""One short request before the run, so that a wrong key or name costs a line and not every episode."""

import asyncio
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pydantic_ai.messages import ModelRequest

from arena.agents.http_client import Oversized, Transient, wait_for
from arena.agents.llm.client import Client
from arena.agents.llm.failures import BadCall, NotListening, Refused, ToolsRefused
from arena.errors import InputError, NoAnswer

_SECONDS = 30
_QUESTION = "This is a connection check. Reply with the one word OK."


class Abilities(NamedTuple):
    """What was not disproved is assumed."""

    takes_tools: bool
    is_priced: bool


async def _try(client: Client, with_tools: bool, had_bad_call: bool = False) -> Abilities:
    assumed = Abilities(client.options.tools != "text", client.tariff.is_known)
    try:
        async with asyncio.timeout(min(client.reply_seconds, _SECONDS)):
            response = await client.request([ModelRequest.user_text_prompt(_QUESTION)], with_tools)
    except NotListening as failure:
        raise NoAnswer(f"{client.endpoint.spec}: {failure}") from None
    except (Transient, TimeoutError, Oversized):
        return assumed
    except BadCall as failure:
        if not with_tools or failure.rest.text.strip():
            return assumed
        if not had_bad_call:
            return await _try(client, with_tools, had_bad_call=True)
        # The question asks for no call, so this server would charge the model for every step.
        words = f"{client.endpoint.url} twice found a bad tool call in the connection check ({failure})"
        return await _try_without_tools(client, with_tools, ToolsRefused(words))
    except Refused as failure:
        return await _try_with_less(client, with_tools, failure)
    return Abilities(with_tools, client.tariff.usage(response.usage).cost is not None)


async def _try_with_less(client: Client, with_tools: bool, failure: Refused) -> Abilities:
    """Not every server says what it objects to."""
    if with_tools and client.asks_for_one_call:
        client.asks_for_one_call = False
        return await _try(client, with_tools=True)
    return await _try_without_tools(client, with_tools, failure)


async def _try_without_tools(client: Client, with_tools: bool, failure: Refused) -> Abilities:
    if not with_tools or client.options.tools != "auto":
        remedy = "; try tools=text" if isinstance(failure, ToolsRefused) else ""
        raise InputError(f"{client.endpoint.spec}: {failure}{remedy}") from None
    found = await _try(client, with_tools=False)
    if not found.takes_tools:
        client.remark_on_text(failure)
    return found


def preflight(client: Client) -> Abilities:
    return wait_for(_try(client, with_tools=client.options.tools != "text"))


@contextmanager
def heeding_warnings(spec: str) -> Iterator[None]:
    """pydantic-ai only warns when it drops a setting, and the run would be labelled with one it lacked."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    remarks = dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, UserWarning))
    for remark in remarks:
        if "ignored" in remark:
            raise InputError(f"{spec} cannot take all its options, so leave some out: {remark}")
    for remark in remarks:  # such as that the model is retired
        logging.getLogger(__name__).warning("%s: %s", spec, remark)
