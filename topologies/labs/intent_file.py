"""The file that `arena learn` writes: a lab's name, and its intent for people to read and edit."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Literal, NamedTuple

import yaml
from pydantic import Field, ValidationError

from arena.errors import InputError, explain
from arena.topologies.files.document import Flow, Part, Text, parsed, place
from arena.topologies.files.yamltree import Steps
from arena.topologies.labs.written import Stated
from arena.topologies.model.intent import MAX_FLOWS, PING6_SIZE, PING_SIZE, Intent, Promise
from arena.topologies.model.network import MAX_LINKS, Network

_OPENING = """\
# What this lab did while it was healthy. Give this file to --topology in the lab's place.
# Delete a line that an agent need not keep, or add a flow. Each must hold on the healthy lab.
"""


class IntentFile(Part):
    """A lab with its intent, for netfault-arena's `--topology FILE`. `arena learn` writes one."""

    schema_: str | None = Field(None, alias="$schema", description="For editors.")
    format: Literal[1, "1"] = 1
    lab: Annotated[str, Field(min_length=1, max_length=2000)] = Field(description="Its path, from this file.")
    flows: list[Flow] = Field(
        min_length=1, max_length=5000, description="The whole intent, between machines."
    )
    links: list[Text] | None = Field(None, max_length=MAX_LINKS, description="The cables that must stay up.")
    adjacencies: list[Text] | None = Field(None, max_length=MAX_LINKS, description="Those that must stay up.")


class Edited(NamedTuple):
    lab: str
    flows: list[Stated]
    links: dict[str, str] | None  # each with its place in the file
    adjacencies: dict[str, str] | None


def stated(flow: Flow, sources: list[str], destinations: list[str], where: str) -> Stated:
    traffic = flow.model_dump(exclude={"sources", "destinations"})
    if flow.ipv6 and "size" not in flow.model_fields_set:
        traffic["size"] = PING6_SIZE
    try:
        ends = {"sources": tuple(dict.fromkeys(sources)), "destinations": tuple(dict.fromkeys(destinations))}
        return Stated(where, Promise.model_validate(traffic | ends))
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None


def check_count(flows: list[Stated], file: str) -> None:
    if sum(len(each.sources) * len(each.destinations) for _, each in flows) > MAX_FLOWS // 2:
        raise InputError(f"{file} has more than {MAX_FLOWS // 2} flows")


def read(value: object, file: str, lines: Mapping[Steps, int]) -> Edited:
    given, where = parsed(IntentFile, value, file, lines), partial(place, file, lines)
    flows = [stated(f, f.sources, f.destinations, where("flows", at)) for at, f in enumerate(given.flows)]
    check_count(flows, file)
    links, adjacencies = (
        None if names is None else {" ".join(name.split()): where(key, at) for at, name in enumerate(names)}
        for key, names in (("links", given.links), ("adjacencies", given.adjacencies))
    )
    return Edited(given.lab, flows, links, adjacencies)


def _line(value: object) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=2**20).strip()[1:-1]


def _flow(promise: Promise) -> dict[str, object]:
    usual = {"size": PING6_SIZE if promise.ipv6 else PING_SIZE}
    rest = promise.model_dump(exclude={"sources", "destinations"}, exclude_defaults=True)
    ends = {"from": list(promise.sources), "to": list(promise.destinations)}
    return {key: value for key, value in (ends | rest).items() if usual.get(key) != value}


def text(lab: str, network: Network, intent: Intent) -> str:
    parts = {
        "flows": [_line(_flow(promise)) for promise in intent.promises],
        "links": [str(link) for link in network.links if str(link) not in network.unjudged],
        "adjacencies": list(map(str, network.adjacencies)),
    }
    blocks = (
        f"{key}:{' []' * (not own)}\n" + "".join(f"  - {each}\n" for each in own)
        for key, own in parts.items()
    )
    return f"{_OPENING}lab: {_line(lab)}\n{''.join(blocks)}"
