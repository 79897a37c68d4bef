"""Cluster points that are spread over the ranks, and find the most typical point of each cluster.

mpirun -n 4 python examples/kmeans.py
"""

import dndarray as dnd

POINTS, FEATURES, CLUSTERS = 100_000, 8, 5

rng = dnd.random.default_rng(0)  # the same numbers on any number of ranks
planted = rng.uniform(-20, 20, (CLUSTERS, FEATURES))
origins = rng.integers(CLUSTERS, size=POINTS, split=0)
points = planted[origins] + rng.standard_normal((POINTS, FEATURES), split=0)

with dnd.trace() as traffic:
    model = dnd.cluster.KMeans(CLUSTERS, random_state=0).fit(points)
    _, typical = dnd.spatial.nearest(points, model.cluster_centers_)

error = abs(model.cluster_centers_[model.labels_] - planted[origins]).max()
assert error < 0.05, error
assert model.labels_[typical].tolist() == list(range(CLUSTERS))
if points.comm.rank == 0:
    print(f"Each of {POINTS:,} points has a centre within {error:.3f} of its true one")
    print(f"The rows nearest to the centres are {typical.tolist()}\n")
    print(traffic)
