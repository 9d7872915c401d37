"""Adds flows to an intent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from arena.protocol import Flow
from arena.topologies.model.intent import Intent, Promise


def with_flows(intent: Intent, flows: Iterable[Flow]) -> Intent:
    """What is stated first stands. The rest are gathered into few promises, to keep the brief short."""
    stated = set(map(str, intent.flows))
    targets: dict[Flow, list[str]] = defaultdict(list)
    for flow in flows:
        if str(flow) not in stated:
            stated.add(str(flow))
            targets[replace(flow, dst="")].append(flow.dst)
    callers: dict[tuple[Flow, tuple[str, ...]], list[str]] = defaultdict(list)
    for flow, destinations in targets.items():
        callers[replace(flow, src=destinations[0], dst=destinations[0]), tuple(destinations)].append(flow.src)
    added = (
        Promise.of(model).model_copy(update={"sources": tuple(sources), "destinations": destinations})
        for (model, destinations), sources in callers.items()
    )
    return Intent(promises=(*intent.promises, *added))
