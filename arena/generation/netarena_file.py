"""Turns one query of NetArena's error_config.json into a task that has yet to pass the gates."""

import re
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from arena.errors import unknown
from arena.faults.catalogue import kinds
from arena.faults.model import Fault
from arena.faults.netarena import TYPES, Detail, incident, kind_name
from arena.jobs.repair.netarena import task_of
from arena.task import Task
from arena.topologies.designs import netarena
from arena.topologies.model.values import Address

MAX_HOSTS = 240  # every pair is a flow

# Queries of one size share a network, since each is 100 bytes and it takes up to a megabyte.
_network = lru_cache(maxsize=512)(netarena.build)

# NetArena puts a prefix such as p31_ before its names.
_INTERFACE = re.compile(r"(?:\w+_)?r0-eth(\d{1,3})")
_SUBNET = re.compile(r"192\.168\.(\d{1,3})\.0/24")


class _Detail(BaseModel):
    """Other keys, such as `action`, only describe the fault."""

    method: Annotated[int, Field(ge=1, le=4)]
    subnet: str | None = None
    interface: str | None = None
    from_: Annotated[str | None, Field(alias="from")] = None
    del_interface: str | None = None
    add_interface: str | None = None
    to_ip: Address | None = None
    wrong_mask: Annotated[int, Field(ge=0, le=32)] | None = None
    delay_ms: Annotated[int, Field(ge=0, le=60_000)] | None = None
    metric: Annotated[int, Field(ge=0, lt=2**32)] | None = None


class Query(BaseModel):
    num_switches: Annotated[int, Field(ge=1, le=MAX_HOSTS)]
    num_hosts_per_subnet: Annotated[int, Field(ge=1, le=255 - netarena.FIRST_HOST)]
    errornumber: int | None = None
    errortype: Annotated[list[str], Field(min_length=1, max_length=len(TYPES))]
    errordetail: Annotated[list[_Detail], Field(fail_fast=True)]

    @model_validator(mode="before")
    @classmethod
    def _one_fault_is_a_list_of_one(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        single = [key for key in ("errortype", "errordetail") if not isinstance(data.get(key, []), list)]
        return data | {key: [data[key]] for key in single}

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if len(self.errortype) != len(self.errordetail) or self.errornumber not in (
            None,
            len(self.errortype),
        ):
            raise ValueError("errornumber, errortype and errordetail disagree on the number of faults")
        if self.num_switches * self.num_hosts_per_subnet > MAX_HOSTS:
            raise ValueError(f"the network has more than {MAX_HOSTS} hosts")
        return self

    def task(self, index: int) -> Task:
        """Raises ValueError if a detail is missing, or names what the network does not have."""
        faults = [self._fault(*pair) for pair in zip(self.errortype, self.errordetail, strict=True)]
        return task_of(index, *_network(self.num_switches, self.num_hosts_per_subnet), faults)

    def _fault(self, fault_type: str, given: _Detail) -> Fault:
        if fault_type not in TYPES:
            raise unknown("errortype", fault_type[:60], TYPES)
        method, values = given.method, given.model_dump(by_alias=True)
        if kind_name(fault_type, method) not in kinds():
            raise ValueError(f"{fault_type} has no method {method}")

        def need(key: str) -> Any:
            if values[key] is None:
                raise ValueError(f"{fault_type}, method {method}, needs `{key}` in its errordetail")
            return values[key]

        def number(key: str) -> int:
            match = (_INTERFACE if "interface" in key else _SUBNET).fullmatch(need(key).strip())
            if not match or not 1 <= int(match[1]) <= self.num_switches:
                raise ValueError(f"`{key}` is {values[key]!r:.60}, which this network does not have")
            return int(match[1])

        here: int = 1
        chosen: dict[str, Any] = {}
        match fault_type, method:
            case ("disable_routing", 4) | ("drop_traffic_to_from_subnet", 1 | 2 | 3):
                here = number("subnet")
            case "drop_traffic_to_from_subnet", 4:
                here, chosen = number("subnet"), {"delay_ms": need("delay_ms")}
            case "remove_ip", 3:
                here, chosen = number("interface"), {"mask": need("wrong_mask")}
            case "remove_ip" | "disable_interface", _:
                here = number("interface")
            case "wrong_routing_table", _:
                here = number("from")
                if given.del_interface and number("del_interface") != here:
                    raise ValueError("`del_interface` is not the interface of the subnet `from`")
                if method in (1, 3):
                    chosen = {"other": number("add_interface")}
                if method == 3 and given.metric is not None:
                    chosen["metric"] = given.metric
                if method == 4:
                    chosen = {"via": need("to_ip")}
        # NetArena draws some addresses at injection. Here they follow from the query, so that runs repeat.
        drawn = Detail.drawn(self.num_switches, Random(self.model_dump_json(exclude={"errornumber"})), here)
        return incident(fault_type, method, replace(drawn, **chosen)).of_kind(kind_name(fault_type, method))
