"""Draws a task's network. Shape and shade both tell the kinds of node apart, so it prints in grey."""

import io
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.textpath import text_to_path

from arena.escape import visible_line
from arena.faults.location import Location, locate
from arena.faults.model import Fault
from arena.picture.placement import Points, place
from arena.scoring.wording import counted
from arena.task import Task
from arena.topologies.model.network import Network, Node

_INK, _CABLE, _ALARM = "#14395b", "#6b7680", "#c1121f"
# The fill, the colour of the text, and the radius of the corners. All lengths are in points.
_LOOKS = {"router": (_INK, "white", 11), "switch": ("#c3d0db", "black", 0), "host": ("white", "black", 3)}
_FAULTY_CABLE: dict[str, Any] = {"color": _ALARM, "linewidth": 2, "linestyle": (0, (2.5, 1.5))}
_CONTROL_CABLE: dict[str, Any] = {"color": _CABLE, "linewidth": 0.5, "linestyle": (0, (1, 4))}
_NAME, _DETAIL, _CAPTION = 9, 6.5, 9
_MARGIN, _LINE, _LEAST_WIDTH, _MOST_PIXELS = 18, 13, 460, 7000

Label = list[tuple[str, float]]  # each line, with its size


def _font(size: float) -> FontProperties:
    return FontProperties(family="DejaVu Sans", size=size)


def _width(text: str, size: float) -> float:
    return float(text_to_path.get_text_width_height_descent(text, _font(size), ismath=False)[0])


def _label(node: Node, faults: Sequence[int]) -> Label:
    address = node.interfaces[0].address if node.kind == "host" else None
    details = [node.role, address and address.partition("/")[0], f"AS {node.asn}" if node.asn else None]
    details.append(f"lo {node.loopback}" if node.loopback else None)
    details.append(f"fault {', '.join(map(str, faults))}" if faults else None)
    return [(node.name, _NAME), *((text, _DETAIL) for text in details if text)]


def _size(label: Label, kind: str) -> tuple[float, float]:
    width = max(_width(*line) for line in label) + (18 if kind == "router" else 9)
    height = sum(size + 1.5 for _, size in label) + (12 if kind == "router" else 5)
    return max(width, 34 if kind == "switch" else 26), height


def _write(axes: Axes, x: float, y: float, text: str, size: float, **style: Any) -> None:
    axes.text(x, y, text, fontproperties=_font(size), va="center", parse_math=False, zorder=4, **style)


def _draw_node(axes: Axes, centre: Points, label: Label, kind: str, is_faulty: bool = False) -> None:
    (fill, ink, radius), size = _LOOKS[kind], np.array(_size(label, kind))

    def box(grown: float, **style: Any) -> None:
        shape = f"round,pad=0,rounding_size={radius + grown}" if radius else "square,pad=0"
        (x, y), (width, height) = centre - size / 2 - grown, size + 2 * grown
        axes.add_patch(FancyBboxPatch((x, y), width, height, boxstyle=shape, **style))

    if is_faulty:
        box(3, facecolor="white", edgecolor=_ALARM, linewidth=2, zorder=2)
    box(0, facecolor=fill, edgecolor=_INK, linewidth=0.8, zorder=3)
    top = centre[1] + sum(height + 1.5 for _, height in label) / 2
    for text, height in label:
        _write(axes, centre[0], top - (height + 2.5) / 2, text, height, ha="center", color=ink)
        top -= height + 1.5


def _control_cables(network: Network) -> set[tuple[str, str]]:
    """From each switch to its controller. They are drawn faintly, and have no say in the layout."""
    sessions = (each for each in network.adjacencies if each.protocol == "OpenFlow")
    return {(min(s.a.node, s.b.node), max(s.a.node, s.b.node)) for s in sessions}


def _location(fault: Fault, network: Network) -> Location:
    return locate(fault, network.wires, [node.name for node in network.nodes if node.is_foreign])


def _draw_cables(axes: Axes, task: Task, centres: dict[str, Points], faults: Sequence[Fault]) -> None:
    places, bundles = {fault.place for fault in faults}, defaultdict(list)
    for link in task.network.links:
        is_faulty = any(f"{end.node}:{end.interface}" in places for end in (link.a, link.b))
        bundles[*sorted((link.a.node, link.b.node))].append(is_faulty)
    control = _control_cables(task.network)
    for (a, b), cables in bundles.items():
        usual = _CONTROL_CABLE if (a, b) in control else {"color": _CABLE, "linewidth": 0.9}
        for at, is_faulty in enumerate(cables):
            bend = (at - (len(cables) - 1) / 2) * 0.6 / len(cables)
            start, end = ((centres[name][0], centres[name][1]) for name in (a, b))
            line = FancyArrowPatch(start, end, arrowstyle="-", connectionstyle=f"arc3,rad={bend}")
            line.update(_FAULTY_CABLE if is_faulty else usual)
            axes.add_patch(line)


def _wrapped(text: str, width: float) -> list[str]:
    for columns in range(int(width / 4), 10, -4):
        lines = textwrap.wrap(visible_line(text)[:600], columns, subsequent_indent="    ")
        if all(_width(line, _CAPTION) <= width for line in lines):
            break
    return lines


def _faults(task: Task) -> dict[int, Fault]:
    """By their numbers. In a chain, each is the one that its stage tries first, under the stage's number."""
    if task.stage.is_one_of_many:
        return {number: stage.faults[0] for number, stage in enumerate(task.stages, start=1) if stage.faults}
    return dict(enumerate(task.stage.faults, start=1))


def _hidden(task: Task) -> list[str]:
    lines = {n: f"Fault {n}, {f.kind}{' (inert)' * f.inert}: {f.cause}" for n, f in _faults(task).items()}
    for number, stage in enumerate(task.stages, start=1):
        if stage.ask:
            lines[number] = f"Request {number}, {stage.ask.kind}: {stage.ask.text}"
    found = [lines[number] for number in sorted(lines)] or ["No fault: the network is healthy."]
    note = "The numbers are the stages'. A spare takes the place of a fault that would break nothing."
    return found + [note] * (task.stage.is_one_of_many)


def figure_of(task: Task, show_faults: bool) -> Figure:
    network, faults = task.network, _faults(task) if show_faults else {}
    marks: dict[str, list[int]] = defaultdict(list)
    for number, fault in faults.items():
        for machine in _location(fault, network).machines:
            marks[machine].append(number)
    labels = [_label(node, marks[node.name]) for node in network.nodes]
    sizes = np.array([_size(label, node.kind) for label, node in zip(labels, network.nodes, strict=True)])
    graph = nx.Graph(network.graph())
    graph.remove_edges_from(_control_cables(network))
    points = place(graph, sizes)
    low, high = (points - sizes / 2).min(0), (points + sizes / 2).max(0)
    width = max(high[0] - low[0], _LEAST_WIDTH)
    left = (low[0] + high[0] - width) / 2

    counts = f"{counted(len(network.nodes), 'node')}, {counted(len(network.links), 'link')}"
    caption = _wrapped(f"Task {task.id}: {task.suite}, {network.family}, {counts}", width)
    for line in _hidden(task) if show_faults else ():
        caption += _wrapped(line, width)
    key = low[1] - 30
    bottom, top = key - 14 - _LINE * len(caption) - _MARGIN, high[1] + _MARGIN
    figure = Figure(figsize=((width + 2 * _MARGIN) / 72, (top - bottom) / 72), facecolor="white")
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left - _MARGIN, left + width + _MARGIN), ylim=(bottom, top))
    axes.set_axis_off()

    _draw_cables(axes, task, dict(zip(network.by_name, points, strict=True)), list(faults.values()))
    for node, centre, label in zip(network.nodes, points, labels, strict=True):
        _draw_node(axes, centre, label, node.kind, bool(marks[node.name]))
    for at, kind in enumerate(kind for kind in _LOOKS if network.of_kind(kind)):
        _draw_node(axes, np.array([left + 22 + 52 * at, key]), [(kind, _DETAIL)], kind)
    for at, line in enumerate(caption):
        _write(axes, left, key - 24 - _LINE * at, line, _CAPTION, color="black")
    return figure


def render(task: Task, show_faults: bool, form: str) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # the user's own settings might hand text to TeX
        matplotlib.rcParams.update({"svg.fonttype": "none", "pdf.fonttype": 42})  # names can be searched for
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = figure_of(task, show_faults)
        figure.savefig(content, format=form, dpi=min(150, _MOST_PIXELS / max(figure.get_size_inches())))
    return content.getvalue()
