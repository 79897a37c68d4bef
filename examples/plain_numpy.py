"""A NumPy script with no trace of dndarray: the spread of a drifting, noisy field.

    python examples/plain_numpy.py
    dndarray run -n 4 examples/plain_numpy.py

With 8000 as its argument, an array takes 512 MB. Under ``ulimit -d 1200000``, which gives each
process 1.2 GB, the first command then fails, and the second prints what it would have.
"""

import sys

import numpy as np

n = int(sys.argv[1]) if sys.argv[1:] else 1000
field = np.random.default_rng(0).normal(size=(n, n))
mean = field.mean()
for step in range(3):
    field = (field + np.roll(field, 1, axis=0) + np.roll(field, 1, axis=1)) / 3
    print(f"step {step}: spread {field.std():.6f}, {np.count_nonzero(field > 1)} cells above 1")
assert np.isclose(field.mean(), mean)
