"""All that passes between an agent and the arena.

`inventory` and `turns` have it as data, which is imported from here. `render` puts an observation into words.
`chat` reads the action in a model's message, and `parse` that in plain text.
"""

from arena.protocol.frozen import Frozen
from arena.protocol.inventory import (
    Adjacency,
    Cable,
    Closed,
    Complaint,
    End,
    Expectation,
    Failover,
    Flow,
    Interface,
    Inventory,
    Machine,
    Promise,
    Transport,
)
from arena.protocol.turns import (
    REPLY_BYTES,
    Claim,
    Command,
    Finish,
    Garbled,
    Observation,
    Reply,
    ToolCall,
    ToolMode,
    Usage,
)

__all__ = [
    "REPLY_BYTES",
    "Adjacency",
    "Cable",
    "Claim",
    "Closed",
    "Command",
    "Complaint",
    "End",
    "Expectation",
    "Failover",
    "Finish",
    "Flow",
    "Frozen",
    "Garbled",
    "Interface",
    "Inventory",
    "Machine",
    "Observation",
    "Promise",
    "Reply",
    "ToolCall",
    "ToolMode",
    "Transport",
    "Usage",
]
