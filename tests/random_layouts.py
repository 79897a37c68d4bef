"""Random meshes, placements and memory orders, the same on every rank for the same generator."""

import math
from itertools import product

import numpy as np
from spreading import WORLD

import dndarray as dnd

MESH_SHAPES = [
    shape
    for ndim in (1, 2, 3)
    for shape in product(range(1, WORLD.size + 1), repeat=ndim)
    if WORLD.size - 1 <= math.prod(shape) <= WORLD.size and shape.count(1) <= 1
]


def random_shape(rng, least=1):
    """Return a small shape, often with an axis of length one and sometimes an empty one."""
    return tuple(rng.choice([0, 1, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9], rng.integers(least, 4)).tolist())


def random_placements(rng, shape, partial=False):
    """Return a mesh, maybe on a subset or permutation of the ranks, and placements on it."""
    mesh_shape = MESH_SHAPES[rng.integers(len(MESH_SHAPES))]
    ranks = rng.permutation(WORLD.size) if rng.random() < 0.3 else np.arange(WORLD.size)
    mesh = dnd.Mesh(mesh_shape, ranks[: math.prod(mesh_shape)])
    axes = [
        int(rng.integers(len(shape))) if shape and rng.random() < 0.7 else None for _ in mesh_shape
    ]
    placements = []
    for g, axis in enumerate(axes):
        later = [mesh_shape[h] for h in range(g + 1, len(axes)) if axes[h] == axis]
        if axis is None:
            placements.append(dnd.Partial() if partial and rng.random() < 0.5 else dnd.Replicate())
        elif later and rng.random() < 0.5:
            placements.append(dnd.StridedShard(axis, split_factor=math.prod(later)))
        elif axes.count(axis) == 1 and rng.random() < 0.4:
            cuts = np.sort(rng.integers(shape[axis] + 1, size=mesh_shape[g] - 1))
            placements.append(dnd.Shard(axis, sizes=np.diff([0, *cuts, shape[axis]])))
        else:
            placements.append(dnd.Shard(axis))
    return mesh, placements


def random_array(rng, data, partial=False):
    """Return ``data`` in a random layout and memory order. Terms of a partial sum all differ."""
    data = np.asarray(data)
    order = rng.permutation(data.ndim) if rng.random() < 0.4 else np.arange(data.ndim)
    stored = data.transpose(order)
    if stored.ndim and rng.random() < 0.3:
        x = dnd.array(stored, split=int(rng.integers(stored.ndim)))
    else:
        mesh, placements = random_placements(rng, stored.shape, partial)
        x = dnd.distribute(stored, mesh, placements)
        for g, placement in enumerate(placements):
            if placement == dnd.Partial() and mesh.coordinate:
                index, count = mesh.coordinate[g], mesh.shape[g]
                x.larray.add_(index or -count * (count - 1) // 2)
    return x.transpose(np.argsort(order))
