"""`arena learn`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from arena.cli.console import remark
from arena.cli.options import option
from arena.errors import InputError


def learn(
    lab: Annotated[
        str,
        typer.Argument(
            help="Kathará's lab.conf, containerlab's *.clab.yml, the folder of either, or a YAML topology.",
            metavar="LAB",
        ),
    ],
    out: Annotated[
        Path, option("The new YAML file to write. Give it to --topology in place of the lab.", "FILE")
    ],
) -> None:
    """Boot a healthy lab, and write down what works and what is blocked as its intent."""
    from arena.generation.learning import learn
    from arena.store import writer
    from arena.topologies.labs import intent_file
    from arena.topologies.labs.reading import LabFile

    if out.suffix.lower() not in (".yaml", ".yml") or ".clab." in out.name.lower():
        raise InputError(f"--out must end in .yaml or .yml, and not in .clab.yml; {out} does not do")
    writer.check_new_file(out)
    file = LabFile.require(lab)
    network, intent, _, remarks = learn.learn(file)
    for line in remarks:
        remark(f"{file.name}: {line}")
    path = os.path.relpath(os.path.realpath(file.path), os.path.realpath(out.parent))
    writer.write_new_file(out, [intent_file.text(path, network, intent).encode()])
    working = sum(flow.expected == "reachable" for flow in intent.flows)
    links = len(network.links) - len(network.unjudged)
    print(
        f"wrote {out}: {working} flows that work, {len(intent.flows) - working} that are blocked, "
        f"{links} links and {len(network.adjacencies)} adjacencies"
    )
