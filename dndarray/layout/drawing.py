"""Draw a layout as a picture for a notebook."""

import math
from collections import defaultdict
from html import escape

from .layout import Layout

_LONGEST, _SHORTEST = 360, 60  # pixels
_LABELLED = 14  # pixels that a label needs each way


def _drawn_axes(layout: Layout) -> list[int]:
    """Return two axes at most: the split ones first, and then the last."""
    return sorted(list(dict.fromkeys([*layout.axes, *reversed(range(layout.ndim))]))[:2])


def _cell(sides: tuple[float, ...], ranks: list[int], note: str) -> str:
    top, bottom, left, right = sides
    names = ", ".join(map(str, ranks[:4])) + ", ..." * (len(ranks) > 4)
    colour = f"hsl({ranks[0] * 137 % 360}, 60%, 80%)"  # neighbours get hues far apart
    place = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'
    cell = f'<rect {place} fill="{colour}" stroke="gray"><title>{note}</title></rect>'
    if bottom - top < _LABELLED or right - left < _LABELLED * len(names) / 2:
        return cell
    middle = f'x="{(left + right) / 2:.1f}" y="{(top + bottom) / 2 + 4:.1f}"'
    return f'{cell}<text {middle} text-anchor="middle" font-size="12">{names}</text>'


def as_html(layout: Layout, caption: str) -> str:
    """Return the caption above a rectangle for each piece, which names the ranks that hold it."""
    axes, text = _drawn_axes(layout), f"<pre>{escape(caption)}</pre>"
    if not axes or not layout.size:
        return text
    lengths = [layout.shape[axis] for axis in axes]
    pixels = [max(_LONGEST * math.sqrt(length / max(lengths)), _SHORTEST) for length in lengths]
    holders: dict[tuple[float, ...], list[int]] = defaultdict(list)
    for rank, bounds in enumerate(layout.bounds):
        if all(stop > start for start, stop in bounds):
            scaled = zip(axes, pixels, lengths, strict=True)
            sides = tuple(end * size / length for a, size, length in scaled for end in bounds[a])
            holders[sides if len(axes) == 2 else (0, _SHORTEST / 2, *sides)].append(rank)
    cells = [
        _cell(sides, ranks, f"rank {ranks[0]}: shape {layout.lshape(ranks[0])}")
        for sides, ranks in holders.items()
    ]
    height, width = pixels if len(axes) == 2 else (_SHORTEST / 2, *pixels)
    shown = f"<div>axis {axes[0]} down, axis {axes[1]} across</div>" if layout.ndim > 2 else ""
    return f'{text}<svg width="{width:.0f}" height="{height:.0f}">{"".join(cells)}</svg>{shown}'
