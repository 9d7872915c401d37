"""The brief: what an operator would have, and every rule that is graded. Never routes, faults or seed."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from arena.jobs.inventory import audited, take_inventory
from arena.jobs.toolbox import installed_tools
from arena.lab import limits
from arena.lab.daemons.base import DAEMONS
from arena.protocol import REPLY_BYTES, Complaint, Flow, Inventory
from arena.settings import EpisodeSettings
from arena.task import Task


class Brief(NamedTuple):
    text: str
    inventory: Inventory


@cache
def _templates() -> Environment:
    loader = PackageLoader("arena.jobs", ".")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@cache
def _compiled(text: str) -> Template:
    return _templates().from_string(text)


def complaint_about(task: Task, flows: Sequence[Flow]) -> Complaint | None:
    """A user notices one symptom, not all of them."""
    return Complaint.about(flows[zlib.crc32(task.id.encode()) % len(flows)]) if flows else None


def render(
    task: Task,
    number: int,
    settings: EpisodeSettings,
    facts: Mapping[str, object],
    source: str | None,
    complaint: Complaint | None,
) -> Brief:
    """The templates see the network only through the inventory, so the two say the same."""
    stage = task.stages[number]
    complaint = complaint if settings.observe == "complaint" and not stage.words else None
    inventory = take_inventory(task.plan(number), stage.intent, complaint)
    inventory = audited(inventory, task.plan(number), task.rules, stage.proof.sample if stage.proof else None)
    template = _compiled(source) if source else _templates().get_template(f"{task.job}/brief.jinja")
    daemons = [DAEMONS[unit] for unit in inventory.daemons if unit in DAEMONS]
    shown = {"inventory": inventory, "settings": settings, "limits": limits, "reply_bytes": REPLY_BYTES}
    shown["programs"] = installed_tools()
    paragraphs = [_compiled(daemon.brief).render(shown).strip() for daemon in daemons if daemon.brief]
    switch = " or ".join(daemon.switch for daemon in daemons if daemon.switch)
    is_audited = bool(stage.proof and stage.proof.sample)
    text = template.render(
        facts,
        **shown,
        paragraphs=paragraphs,
        switch=switch,
        is_audited=is_audited,
        is_learned=task.network.is_learned,
        words=(stage.words or "").splitlines(),
        has_records=bool(task.stage.records),
    )
    if "\n# Complaint\n" not in text:  # a job whose template leaves it out wants it kept secret
        inventory = inventory.model_copy(update={"complaint": None})
    return Brief(text.rstrip(), inventory)
