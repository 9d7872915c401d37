"""Leaves out what a map or a drawing has beside its network: planned sites, legends and spare icons."""

import networkx as nx

from arena.topologies.files.parsed import Sketch


def leave_out_nodes(sketch: Sketch, names: set[str], why: str) -> None:
    """With their links."""
    if names:
        sketch.remarks.append(f"left out {why}: {sketch.titles(n for n in sketch.machines if n in names)}")
        sketch.machines = {name: machine for name, machine in sketch.machines.items() if name not in names}
        sketch.cables = [cable for cable in sketch.cables if names.isdisjoint((cable.a.node, cable.b.node))]


def leave_out_strays(sketch: Sketch) -> None:
    """What stays apart after this is refused later, since a link is more likely to be missing."""
    parts = list(nx.connected_components(sketch.graph()))
    if not (linked := [part for part in parts if len(part) > 1]):
        return
    leave_out_nodes(sketch, {name for part in parts if len(part) == 1 for name in part}, "nodes with no link")
    main, everything = max(linked, key=len), set(sketch.machines)
    if set(sketch.of_kind("router")) == everything and len(main) >= 2 * len(everything - main):
        leave_out_nodes(sketch, everything - main, "islands with no link to the main part")
