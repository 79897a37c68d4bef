"""Loops of short statements, beside NumPy in one process: mpirun -n 2 python benchmarks/steps.py

A large job on many ranks has pieces of this size, so the cost of a call decides how far it scales.
Name programs as arguments to time only those. Every array is split along its first axis.
"""

import sys

import numpy as np
from timing import WORLD, medians, print_row

import dndarray as dnd


def vibrating_string(xp, u):
    old, u = u.copy(), u.copy()
    for _ in range(100):
        old[1:-1] = 1.5 * u[1:-1] - old[1:-1] + 0.25 * (u[2:] + u[:-2])
        old, u = u, old
    return u


def conjugate_gradients(xp, diagonal, b):
    x, residual, direction, norm = b * 0, b.copy(), b.copy(), b @ b
    for _ in range(60):
        image = (2 + diagonal) * direction
        image[1:] -= direction[:-1]
        image[:-1] -= direction[1:]
        step = norm / (direction @ image)
        x += step * direction
        residual -= step * image
        if xp.abs(residual).max() < 1e-30:
            break
        last, norm = norm, residual @ residual
        direction = residual + norm / last * direction
    return x


def shortest_paths(xp, lengths):
    lengths = lengths.copy()
    for k in range(len(lengths)):
        lengths[:] = xp.minimum(lengths, lengths[:, k, None] + lengths[k])
    return lengths


def cholesky_by_columns(xp, a):
    a = a * 1e-3
    for j in range(len(a)):
        a[j:, j] -= a[j:, :j] @ a[j, :j]
        a[j:, j] /= xp.sqrt(1 + a[j, j])
    return a


def reflections(xp, a):
    a = a.copy()
    for k in range(a.shape[1]):
        v = a[k:, k].copy()
        v[0] += xp.linalg.norm(v)
        a[k:, k:] -= xp.outer(v, 2 / (v @ v) * (v @ a[k:, k:]))
    return a


def line_sweeps(xp, u):
    u = u.copy()
    for j in range(1, u.shape[1]):
        u[:, j] = (u[:, j] + 0.5 * u[:, j - 1]) / (2 + u[:, j])
    for i in range(1, len(u)):
        u[i] = (u[i] + 0.5 * u[i - 1]) / (2 + u[i])
    return u


def autoregression(xp, r):
    """Levinson's recursion, whose every step reverses a longer slice."""
    r, weights = r * 1e-3, r * 0
    for k in range(1, len(r)):
        gain = r[k] - xp.dot(r[:k][::-1], weights[:k])
        weights[:k] -= gain * weights[:k][::-1]
        weights[k] = gain
    return weights


def running_filter(xp, x):
    """A recurrence on single elements, which no number of ranks can share out."""
    y = x.copy()
    for i in range(1, len(y)):
        y[i] = 0.9 * y[i - 1] + 0.1 * x[i]
    return y


def cooling(xp, field):
    field = field.copy()
    for _ in range(30):
        is_hot = field > field.mean()
        field[is_hot] *= 0.9
        field = xp.where(is_hot, field, field + 0.01 * xp.roll(field, 1, 0))
    return field


PROGRAMS = {
    vibrating_string: [(100_000,)],
    conjugate_gradients: [(100_000,), (100_000,)],
    shortest_paths: [(300, 300)],
    cholesky_by_columns: [(500, 500)],
    reflections: [(3000, 100)],
    line_sweeps: [(600, 600)],
    autoregression: [(300,)],
    running_filter: [(2000,)],
    cooling: [(400, 400)],
}


def compare(program, shapes):
    """Print the times, and return ours over NumPy's."""
    data = [np.random.default_rng(seed).random(shape) for seed, shape in enumerate(shapes)]
    arrays = [dnd.array(values, split=0) for values in data]
    with dnd.trace() as traffic:
        result = program(dnd, *arrays)
    dnd.testing.assert_allclose(result, program(np, *data), rtol=1e-6, atol=1e-9)
    runs = {
        "ours": lambda: program(dnd, *arrays),
        "numpy": lambda: WORLD.rank or program(np, *data),
    }
    ours, numpys = medians(runs, rounds=3).values()
    print_row(program.__name__, ours * 1e3, numpys * 1e3, ours / numpys, str(traffic.agreements))
    return ours / numpys


if __name__ == "__main__":
    print_row("ms", "dndarray", "NumPy", "ratio", "rounds")
    chosen = [each for each in PROGRAMS if each.__name__ in (sys.argv[1:] or [each.__name__])]
    ratios = [compare(program, PROGRAMS[program]) for program in chosen]
    print_row("geometric mean", "", "", np.exp(np.log(ratios).mean()))
