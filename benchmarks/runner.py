"""What the runner costs a small script, and from which size splitting pays.

    dndarray run -n 2 --smallest 65536 benchmarks/runner.py [small] [sizes]

Each program runs on NumPy itself and on the runner's NumPy, in turns. The default of
``--smallest`` is the size from which the runner is no slower on the programs of ``sizes``.
"""

import sys
from functools import partial

import numpy
from timing import medians, print_row

PLAIN = sys.modules["numpy"]


def orbit(np):
    def slope(y):
        r = np.linalg.norm(y[:2])
        return np.array([y[2], y[3], -y[0] / r**3, -y[1] / r**3])

    y, path = np.array([1.0, 0, 0, 1]), np.zeros((1000, 4))
    for step in range(1000):
        y = y + 0.01 * slope(y + 0.005 * slope(y))
        path[step] = y


def ising(np):
    rng = np.random.default_rng(0)
    spins = rng.choice([-1, 1], (16, 16))
    for _ in range(2000):
        i, j = rng.integers(16), rng.integers(16)
        around = spins[i - 1, j] + spins[i - 15, j] + spins[i, j - 1] + spins[i, j - 15]
        if rng.random() < np.exp(-0.8 * spins[i, j] * around):
            spins[i, j] *= -1


def metropolis(np):
    x = 0.0
    for _ in range(8000):
        trial = x + np.random.normal(0, 0.5)
        x = trial if np.random.rand() < np.exp(x * x - trial * trial) else x


def kalman(np):
    motion, seen = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)
    state, spread = np.zeros(4), np.eye(4)
    for _ in range(500):
        state, spread = motion @ state, motion @ spread @ motion.T + 0.1 * np.eye(4)
        gain = spread @ seen.T @ np.linalg.inv(seen @ spread @ seen.T + np.eye(2))
        state = state + gain @ (np.random.randn(2) - seen @ state)
        spread = (np.eye(4) - gain @ seen) @ spread


def bootstrap(np):
    rng = np.random.default_rng(0)
    sample = rng.normal(size=200)
    np.percentile([rng.choice(sample, 200).mean() for _ in range(800)], [5, 95])


def creation_only(np):
    """The worst case: nothing but the functions that the runner has to look at."""
    for _ in range(4000):
        np.concatenate([np.zeros(3), np.arange(3.0), np.array([1.0, 2.0]), np.ones((2,))])


def diffusion(np, n):
    u = np.ones((n, n))
    for _ in range(5):
        u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
        u[0] = u.max()


def formula(np, n):
    x = np.linspace(0, 1, n * n)
    for _ in range(5):
        (np.exp(-x * x) * np.cos(x)).sum()


def statistics(np, n):
    x = np.random.default_rng(0).random((n * n // 8, 8))
    z = (x - x.mean(0)) / x.std(0)
    z[z[:, 0] > 0].sum(0), z.T @ z, np.histogram(z, 20)


def ratio(program, *arguments, rounds):
    runs = {np: partial(program, np, *arguments) for np in (PLAIN, numpy)}
    seconds = medians(runs, rounds)
    return seconds[numpy] / seconds[PLAIN]


if numpy is PLAIN:
    sys.exit(__doc__)
parts = sys.argv[1:] or ["small", "sizes"]
if "small" in parts:
    print_row("small arrays", "runner/plain")
    for program in (orbit, ising, metropolis, kalman, bootstrap, creation_only):
        print_row(program.__name__, ratio(program, rounds=11))
if "sizes" in parts:
    programs = diffusion, formula, statistics
    print_row("runner/plain, split", *(program.__name__ for program in programs))
    for n in (128, 181, 256, 362, 512, 724, 1024):
        print_row(f"{n * n * 8 / 2**20:.2g} MiB", *(ratio(p, n, rounds=7) for p in programs))
