"""Puts each point's label at the nearest spot where it covers nothing.

Agents often land on the very same point, where the libraries that push labels apart give up.
"""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.transforms import Bbox

_DIRECTIONS = [math.radians(degrees) for degrees in (0, 180, 30, 150, 330, 210, 60, 120, 300, 240, 90, 270)]
_GAPS = range(4, 1200, 9)  # from the marker's edge, in points


def place_labels(axes: Axes, points: Sequence[tuple[float, float, str]], marker: float) -> None:
    pixels = axes.figure.dpi / 72
    radius = marker / 2 * pixels
    centres = [axes.transData.transform((x, y)) for x, y, _ in points]
    taken = [text.get_window_extent() for text in axes.texts]
    taken += [Bbox.from_bounds(x - radius, y - radius, 2 * radius, 2 * radius) for x, y in centres]
    lines = [
        axes.transData.transform_path(line.get_path()) for line in axes.lines if len(line.get_path()) > 1
    ]
    frame = axes.get_window_extent()
    for (x, y, words), (across, up) in zip(points, centres, strict=True):
        label = axes.text(x, y, words, ha="center", va="center", fontsize=9.5, parse_math=False, zorder=5)
        size = label.get_window_extent().padded(2 * pixels)
        best: tuple[float, Bbox, Path, int] | None = None
        for gap in _GAPS:
            if best and best[0] <= gap:
                break
            for angle in _DIRECTIONS:
                dx, dy = math.cos(angle), math.sin(angle)
                tip = across + dx * (radius + gap * pixels), up + dy * (radius + gap * pixels)
                # The box touches the tip with the side or corner that faces the point.
                left = tip[0] - size.width * (1 - max(-1, min(1, 2 * dx))) / 2
                if frame.containsx(tip[0]):  # on a narrow plot, few boxes would fit unless they gave way
                    left = max(frame.x0 + 1, min(left, frame.x1 - size.width - 1))
                bottom = tip[1] - size.height * (1 - max(-1, min(1, 2 * dy))) / 2
                box, leader = Bbox.from_bounds(left, bottom, *size.size), Path([(across, up), tip])
                if box.count_overlaps(taken) or not (frame.contains(*box.min) and frame.contains(*box.max)):
                    continue
                crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
                crossed += sum(
                    leader.intersects_bbox(b, filled=False) for b in taken if not b.contains(across, up)
                )
                # Nearer to another point, it would be read as that one's.
                middle = box.get_points().mean(axis=0)
                own = math.dist(middle, (across, up))
                crossed += any(math.dist(middle, other) < own - pixels for other in centres)
                if best is None or gap + 60 * crossed < best[0]:
                    best = gap + 60 * crossed, box, leader, gap
        if best is None:
            continue
        _, box, leader, gap = best
        label.set_position(tuple(axes.transData.inverted().transform(box.get_points().mean(axis=0))))
        taken.append(box)
        lines.append(leader)
        if gap > _GAPS[0]:
            ends = axes.transData.inverted().transform(leader.vertices)
            axes.plot(ends[:, 0], ends[:, 1], ":", color="#333333", linewidth=0.9, zorder=2.5)
