"""Places boxes so that neighbours are near, no two overlap, and few cables pass behind one."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]

_GAP = 10.0  # all lengths are in points
_ROUNDS = 150


def _by_distance(graph: nx.Graph, sizes: Points) -> Points:
    """Stress majorization from classical scaling, which needs no dice. Leaves get room round their hub."""
    reach = dict(zip(graph, np.hypot(*sizes.T) / 2, strict=True))

    def length(a: str, b: str, _: object) -> float:
        crowd = max(graph.degree(a), graph.degree(b))
        is_leaf = min(graph.degree(a), graph.degree(b)) == 1
        return float(reach[a] + reach[b] + (2 + 3 * crowd if is_leaf else 22 + 7 * crowd))

    lengths = dict(nx.all_pairs_dijkstra_path_length(graph, weight=length))
    far = max(max(row.values()) for row in lengths.values()) * 0.6 + 100  # between parts with no cable
    wanted = np.array([[lengths[a].get(b, far) for b in graph] for a in graph])
    centring = np.eye(len(graph)) - 1 / len(graph)
    values, vectors = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    turns = np.arange(len(graph)) * 2.4  # twins start apart
    points += 10 * np.column_stack([np.cos(turns), np.sin(turns)])
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    solver = np.linalg.pinv(np.diag(weights.sum(1)) - weights)
    for _ in range(2 * _ROUNDS):
        pull = weights * wanted / np.maximum(np.linalg.norm(points[:, None] - points, axis=2), 1e-6)
        points = solver @ (np.diag(pull.sum(1)) - pull) @ points
    return np.asarray(points @ np.linalg.svd(points, full_matrices=False)[2].T)  # its long side across


def _off_each_other(points: Points, sizes: Points) -> Points:
    apart = points[:, None] - points
    depth = (sizes[:, None] + sizes) / 2 + _GAP - np.abs(apart)
    overlap = np.maximum(depth.min(2), 0)
    direction = apart / np.maximum(np.linalg.norm(apart, axis=2, keepdims=True), 1e-6)
    return np.asarray((direction * overlap[..., None]).sum(1) * 0.6)


def _off_cables(points: Points, sizes: Points, cables: NDArray[np.intp]) -> Points:
    start, span = points[cables[:, 0]], points[cables[:, 1]] - points[cables[:, 0]]
    length = np.maximum(np.linalg.norm(span, axis=1), 1e-6)
    normal = span[:, ::-1] * (1, -1) / length[:, None]
    offset = points[:, None] - start
    along, aside = (offset * span).sum(2) / length**2, (offset * normal).sum(2)
    depth = sizes @ np.abs(normal).T / 2 + _GAP / 2 - np.abs(aside)
    push = np.where((along > 0.02) & (along < 0.98) & (depth > 0), np.copysign(depth, aside), 0)
    return np.asarray(np.clip(push @ normal * 0.4, -8, 8))


def _with_loners(graph: nx.Graph, sizes: Points) -> Points:
    """Nodes without a cable, as the monitoring host is, go in a row above the rest."""
    alone = np.array([not graph.degree(name) for name in graph])
    cabled = graph.copy()
    cabled.remove_nodes_from(list(nx.isolates(graph)))
    points, widths = np.zeros((len(graph), 2)), sizes[alone, 0]
    points[~alone] = place(cabled, sizes[~alone])
    left, top = (points - sizes / 2)[~alone, 0].min(), (points + sizes / 2)[~alone, 1].max()
    points[alone, 0] = left + np.cumsum(widths + _GAP) - widths / 2 - _GAP
    points[alone, 1] = top + _GAP + sizes[alone, 1] / 2
    return points


def place(graph: nx.Graph, sizes: Points) -> Points:
    """The centre of each node, in the graph's order, given the width and height of each."""
    if len(graph) == 1:
        return np.zeros((1, 2))
    if graph.number_of_edges() and nx.number_of_isolates(graph):
        return _with_loners(graph, sizes)
    points, number = _by_distance(graph, sizes), {name: at for at, name in enumerate(graph)}
    cables = np.array([(number[a], number[b]) for a, b in graph.edges], dtype=np.intp).reshape(-1, 2)
    for turn in range(2 * _ROUNDS):
        points = points + _off_each_other(points, sizes)
        if turn < _ROUNDS:
            points = points + _off_cables(points, sizes, cables)
    # Whatever still overlaps is parted by spreading the whole.
    needed = ((sizes[:, None] + sizes) / 2 + _GAP / 2) / np.maximum(np.abs(points[:, None] - points), 1e-6)
    return np.asarray(points * max(1.0, needed.min(2)[~np.eye(len(graph), dtype=bool)].max()))
