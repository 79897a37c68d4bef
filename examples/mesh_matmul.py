"""Multiply matrices on a two-dimensional mesh of ranks, in two ways.

mpirun -n 4 python examples/mesh_matmul.py
"""

import math

import numpy as np

import dndarray as dnd
from dndarray import Replicate, Shard
from dndarray.testing import assert_allclose

world = dnd.MPI_WORLD


def squarest_mesh():
    rows = max(n for n in range(1, math.isqrt(world.size) + 1) if world.size % n == 0)
    return dnd.Mesh((rows, world.size // rows))


def in_blocks(mesh, left, right):
    """Every matrix is cut both ways. Panels travel along the mesh's rows and columns."""
    a = dnd.distribute(left, mesh, [Shard(0), Shard(1)])
    b = dnd.distribute(right, mesh, [Shard(0), Shard(1)])
    return a @ b


def by_partial_sums(mesh, left, right):
    """Each rank holds matching factors, so only the terms of the product travel."""
    a = dnd.distribute(left, mesh, [Shard(0), Shard(1)])
    b = dnd.distribute(right, mesh, [Replicate(), Shard(0)])
    with dnd.defer_reductions():
        terms = a @ b
    return terms.redistribute([Shard(0), Shard(1)])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    left, right = rng.random((601, 400)), rng.random((400, 503))  # sizes need not divide evenly
    for multiply in (in_blocks, by_partial_sums):
        with dnd.trace() as traffic:
            product = multiply(squarest_mesh(), left, right)
        assert_allclose(product, left @ right, rtol=1e-12)
        if world.rank == 0:
            print(f"{multiply.__name__} matches NumPy", product.layout, traffic, "", sep="\n\n")
