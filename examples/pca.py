"""Principal components of a table whose rows are spread over the ranks.

mpirun -n 4 python examples/pca.py [FILE.npy]

Without a file it uses the handwritten digits that scikit-learn bundles (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository).
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import dndarray as dnd

COMPONENTS = 5
world = dnd.MPI_WORLD


def principal_components(xp, x):
    """Return the largest variances and the rows' scores, with NumPy or with dndarray."""
    spread = x.std(axis=0)
    z = (x - x.mean(axis=0)) / xp.where(spread > 0, spread, 1)
    variances, directions = xp.linalg.eigh(z.T @ z / len(z))
    largest = slice(None, -COMPONENTS - 1, -1)
    return variances[largest], z @ directions[:, largest]


def analyse(path):
    with dnd.trace() as traffic:
        x = dnd.load(path, split=0, dtype=dnd.float64)
        if x.ndim != 2:
            raise SystemExit(f"{path} must hold a table, but its shape is {x.shape}")
        variances, scores = principal_components(dnd, x)
        by_component = scores.resplit(1)  # each rank now holds whole components
    found, measured = variances.numpy(), by_component.var(axis=0).numpy()
    if world.rank == 0:  # only this check needs the whole table in one process
        expected, _ = principal_components(np, np.load(path).astype(float))
        np.testing.assert_allclose([found, measured], [expected, expected], rtol=1e-8, atol=1e-10)
        print(f"{x.shape[0]} rows and {x.shape[1]} columns on {world.size} ranks")
        print(f"largest variances: {found.round(3)}, as NumPy finds\n")
        print(traffic)


def analyse_digits():
    # The nodes of a cluster share the working directory, but not /tmp.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        path = Path(world.bcast(folder)) / "digits.npy"
        if world.rank == 0:
            from sklearn.datasets import load_digits

            np.save(path, load_digits().data)
        world.Barrier()
        analyse(path)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        analyse(sys.argv[1])
    else:
        analyse_digits()
