"""Renders report.html as a stream: one file that asks nothing of any network."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from arena.escape import visible_line
from arena.report import tables
from arena.report.blocks import blocks
from arena.scoring import wording
from arena.scoring.plot import Chart
from arena.store.collection import Collection

_SCRIPTS = (
    *("dom", "blocks", "address"),
    *("layout", "moments", "drawing", "network", "episode", "dialog"),  # of an open episode
    *("list", "heat", "main"),
)


class Plot(NamedTuple):
    """Both pictures are SVG. They go in as images, in which nothing can run."""

    chart: Chart
    wide: bytes
    narrow: bytes


def _source(*names: str) -> Markup:
    return Markup("\n".join(files("arena.report").joinpath(name).read_text("utf-8") for name in names))


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embedded(svg: bytes) -> Markup:
    return Markup(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}")


def _as_text(value: object) -> object:
    return visible_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def templates(package: str) -> Environment:
    """Those in the package's folder. Whatever they are given comes out as harmless text."""
    return Environment(
        loader=PackageLoader(package, "."),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def page(collection: Collection, plots: Sequence[Plot]) -> Iterator[bytes]:
    environment = templates("arena.report")
    environment.globals.update(wording=wording, tables=tables, percent=wording.percent)
    style, script = _source("report.css"), _source(*(f"{name}.js" for name in _SCRIPTS))
    canaries: set[str] = set()
    pieces = environment.get_template("report.jinja").generate(
        policy=f"default-src 'none'; img-src data:; style-src {_allowed(style)}; "
        f"script-src {_allowed(script)}; base-uri 'none'; form-action 'none'",
        style=style,
        script=script,
        version=version("netfault-arena"),
        runs=[run.path.resolve().name for run in collection.runs],
        remarks=["The last line of a run was never completed, and is left out."] * bool(collection.remarks),
        summary=collection.summary,
        plots=[(chart, _embedded(wide), _embedded(narrow)) for chart, wide, narrow in plots],
        blocks=((name, Markup(content)) for name, content in blocks(collection, canaries)),
        canaries=canaries,
    )
    return (piece.encode() for piece in pieces)
