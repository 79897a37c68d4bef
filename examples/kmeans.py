"""Cluster points that are spread over the ranks, by Lloyd's algorithm.

mpirun -n 4 python examples/kmeans.py
"""

import numpy as np

import dndarray as dnd

POINTS, FEATURES, CLUSTERS = 100_000, 8, 5


def squared_distances(points, centres):
    """Return a row per point, split like the points. The centres are replicated: nothing moves."""
    return (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)


def far_apart(points, k):
    """Return ``k`` of the points, each as far as can be from those before it."""
    centres = points[:1].resplit(None)
    while len(centres) < k:
        farthest = squared_distances(points, centres).min(axis=1).argmax()
        centres = dnd.vstack([centres, points[farthest].resplit(None)])
    return centres


def kmeans(points, k, max_steps=100):
    """Return the centres and each point's cluster. A step sends only sums of the centres' size."""
    centres = far_apart(points, k)
    for _ in range(max_steps):
        labels = squared_distances(points, centres).argmin(axis=1)
        members = (labels[:, None] == np.arange(k)).astype(float)
        previous, centres = centres, members.T @ points / members.sum(axis=0)[:, None]
        if dnd.allclose(centres, previous):
            break
    return centres, labels


if __name__ == "__main__":
    rng = dnd.random.default_rng(0)  # the same numbers on any number of ranks
    planted = rng.uniform(-20, 20, (CLUSTERS, FEATURES))
    origins = rng.integers(CLUSTERS, size=POINTS, split=0)
    points = planted[origins] + rng.standard_normal((POINTS, FEATURES), split=0)

    with dnd.trace() as traffic:
        centres, labels = kmeans(points, CLUSTERS)
    error = abs(centres[labels] - planted[origins]).max()
    assert error < 0.05, error
    if points.comm.rank == 0:
        print(f"Each of {POINTS:,} points has a centre within {error:.3f} of its true one\n")
        print(traffic)
