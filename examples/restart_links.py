"""A small agent of your own: it looks for interfaces that are shut down, and brings them up.

./scripts/arena run --agent python:examples/restart_links.py:RestartLinks --kind switch_port_down
"""

import re

from arena import Command, Finish, Observation


class RestartLinks:
    """One is made for each episode, so it can keep what it learns."""

    def __init__(self) -> None:
        self.unvisited: list[str] = []
        self.machine = ""

    def act(self, observation: Observation) -> Command | Finish:
        if observation.step == 0 or observation.notice:  # a notice opens a later stage of a chain
            self.unvisited = [machine.name for machine in observation.inventory.machines]
        if observation.violations == ():
            return Finish("fixed")
        # A line of `ip -brief link` ends in its flags, and one that is shut down lacks UP.
        for name, flags in re.findall(r"^([\w-]+).*<(.*)>", observation.output, re.MULTILINE):
            if "UP" not in flags.split(","):
                return Command(self.machine, f"ip link set {name} up")
        if not self.unvisited:
            return Finish("unresolved")
        self.machine = self.unvisited.pop(0)
        return Command(self.machine, "ip -brief link")
