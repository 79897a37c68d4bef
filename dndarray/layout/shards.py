"""Arbitrary boxes as the shards of an array: whether they tile it, and the layout they form.

Shards come as a table of bounds, indexed by shard, axis and (start, stop).
"""

import math
from collections.abc import Callable

import numpy as np

from .cuts import cuts_of
from .grid import Grid
from .layout import Layout, Shape, split_layout
from .plan import volumes


def _first_miscovered(boxes: np.ndarray, shape: Shape) -> np.ndarray | None:
    """Return the first element that is not in exactly one of the non-empty ``boxes``.

    Corners count +1 or -1 by their number of far sides. The sum over the corners at or before a
    point is the number of boxes around it, so a tiling's corners cancel to the array's origin.
    """
    stops = np.vstack([boxes[..., 1], shape])
    corners = np.vstack([boxes[..., 0], np.zeros(len(shape), np.int64)])
    signs = np.append(np.ones(len(boxes), np.int64), -1)
    for axis, length in enumerate(shape):
        inner = stops[:, axis] < length  # corners on the array's far side precede no element
        far = corners[inner]
        far[:, axis] = stops[inner, axis]
        corners, stops = np.vstack([corners, far]), np.vstack([stops, stops[inner]])
        signs = np.append(signs, -signs[inner])
    order = np.lexsort(corners.T[::-1])
    is_last_of_its_kind = np.append(np.diff(corners[order], axis=0).any(axis=1), True)
    left_over = np.flatnonzero(is_last_of_its_kind & (signs[order].cumsum() != 0))
    return corners[order[left_over[0]]] if len(left_over) else None


def check_tiling(boxes: np.ndarray, shape: Shape, name: Callable[[int], str]) -> None:
    """Raise ValueError unless each element is in exactly one box; ``name`` describes a shard."""

    def described(shard: int) -> str:
        starts, lengths = map(tuple, np.diff(boxes[shard], prepend=0).T.tolist())
        return f"{name(shard)} (offsets {starts}, shape {lengths})"

    outside = np.argwhere((boxes[..., 0] < 0) | (boxes[..., 1] > shape))
    if len(outside):
        shard, axis = outside[0].tolist()
        raise ValueError(f"{described(shard)} is out of bounds on axis {axis} of shape {shape}")
    if 0 in shape:
        return
    point = _first_miscovered(boxes[volumes(boxes) > 0], shape)
    if point is None:
        return
    around = np.flatnonzero(((boxes[..., 0] <= point) & (point < boxes[..., 1])).all(axis=1))
    index = tuple(point.tolist())
    if len(around):
        raise ValueError(f"{described(around[0])} and {described(around[1])} overlap at {index}")
    raise ValueError(f"the shards leave a gap at {index} in an array of shape {shape}")


def layout_of_tiling(
    boxes: np.ndarray, owners: np.ndarray, shape: Shape, world: int
) -> Layout | None:
    """Return the layout in which the non-empty boxes of a tiling already lie, if there is one."""
    cuts = [(*np.unique(boxes[:, axis, 0]).tolist(), n) for axis, n in enumerate(shape)]
    counts = [len(points) - 1 for points in cuts]
    if not len(boxes) == len(np.unique(owners)) == math.prod(counts) > 0:
        return None
    ranks = owners[np.lexsort(boxes[..., 0].T[::-1])]
    axes = [axis for axis, count in enumerate(counts) if count > 1] or [0]
    if len(axes) == 1 and (np.diff(ranks) > 0).all():
        sizes = np.zeros(world, np.int64)
        sizes[ranks] = np.diff(cuts[axes[0]])
        return split_layout(shape, axes[0], world).with_cuts(axes[0], cuts_of(sizes))
    orders = tuple((axes.index(a),) if a in axes else () for a in range(len(shape)))
    return Layout(tuple(cuts), Grid(ranks.reshape([counts[a] for a in axes]), world), orders)
