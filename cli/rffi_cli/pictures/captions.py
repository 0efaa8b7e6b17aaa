"""Captions beside boxes, placed so that none covers another."""

from collections.abc import Iterator, Sequence
from itertools import product

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

_ROWS = 4
"""How many lines above or below its box a caption may lie."""
_GAP_PIXELS = 2
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.5}


def add_captions(axes: Axes, captioned: Sequence[tuple[Rectangle, str]]) -> None:
    """Give each box its caption, once the figure is laid out. One for which there is no room is left out."""
    boxes = [box.get_window_extent() for box, _ in captioned]
    taken: list[Bbox] = []
    to_shares = axes.transAxes.inverted()
    for (patch, caption), box in zip(captioned, boxes, strict=True):
        text = axes.text(0, 0, caption, size=8, va="center", ha="center", bbox=_BACKING, transform=axes.transAxes)
        text.set_in_layout(False)
        places = _places(box, text.get_window_extent().padded(_GAP_PIXELS), axes.bbox)
        free = [(row, place) for row, place in places if not place.count_overlaps(taken)]
        if not (caption and free):
            text.remove()
            continue
        row, place = min(free, key=lambda choice: choice[0] + choice[1].count_overlaps(boxes))
        taken.append(place)
        text.set_position(tuple(to_shares.transform(place.get_points().mean(axis=0))))
        if row:
            x = (max(box.x0, place.x0) + min(box.x1, place.x1)) / 2
            ends = [(x, box.y1), (x, place.y0)] if place.y0 > box.y1 else [(x, box.y0), (x, place.y1)]
            axes.plot(*to_shares.transform(ends).T, color=patch.get_edgecolor(), lw=0.6, transform=axes.transAxes)


def _places(box: Bbox, text: Bbox, frame: Bbox) -> Iterator[tuple[int, Bbox]]:
    """Where `text` fits in `frame`, nearest to `box` first, each with the number of lines between the two."""
    lefts = [min(max(left, frame.x0), frame.x1 - text.width) for left in (box.x0, box.x1 - text.width)]
    for row in range(_ROWS):
        away = row * (text.height + _GAP_PIXELS)
        for bottom, left in product((box.y1 + away, box.y0 - away - text.height), lefts):
            if frame.y0 <= bottom <= frame.y1 - text.height:
                yield row, Bbox.from_bounds(left, bottom, text.width, text.height)
