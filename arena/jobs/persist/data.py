"""A persist task's stage. Each of its faults says whether it is in the files, the running state or both."""

from typing import Annotated

from pydantic import Field

from arena.task import Stage, Task
from arena.topologies.model.network import EtcPath, Network

Files = Annotated[dict[EtcPath, Annotated[str, Field(max_length=2**16)]], Field(max_length=20)]


class PersistStage(Stage):
    # For each machine with a fault in its running state, the wrong files. An empty one is missing.
    boots_from: dict[str, Files] = Field(default_factory=dict)

    job = "persist"
    checks_of_the_fault = ("intent", "restart")

    def as_booted(self, network: Network) -> Network:
        for name, wrong in self.boots_from.items():
            files = {
                path: text for path, text in (network[name].files | wrong).items() if wrong.get(path) != ""
            }
            network = network.replacing(network[name], files=files)
        return network

    def check_in(self, task: Task) -> None:
        super().check_in(task)
        if not task.network.by_name.keys() >= self.boots_from.keys():
            raise ValueError("`boots_from` names a machine that the network lacks")
