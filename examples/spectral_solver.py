"""Solve Poisson's equation on a periodic square with Fourier transforms.

mpirun -n 4 python examples/spectral_solver.py
"""

import numpy as np

import dndarray as dnd

N = 256  # grid points along each side, which is 2 pi long


def solve_poisson(f):
    """Return the field of zero mean whose Laplacian is ``f``."""
    n = len(f)
    spectrum = dnd.fft.rfft2(f)  # now split by columns
    # Wavenumbers that are cut like the spectrum make the division local.
    kx = dnd.fft.rfftfreq(n, 1 / n, split=0)
    ky = np.fft.fftfreq(n, 1 / n)[:, None]
    k2 = kx**2 + ky**2
    k2[0, 0] = np.inf
    return dnd.fft.irfft2(spectrum / -k2, s=f.shape)


def known_solution():
    """Return exp(sin x + cos 2y), less its mean, and its Laplacian."""
    x = np.linspace(0, 2 * np.pi, N, endpoint=False)
    y = dnd.array(x, split=0)[:, None]
    u = dnd.exp(np.sin(x) + dnd.cos(2 * y))
    factor = np.cos(x) ** 2 - np.sin(x) + 4 * dnd.sin(2 * y) ** 2 - 4 * dnd.cos(2 * y)
    return u - u.mean(), factor * u


if __name__ == "__main__":
    exact, f = known_solution()
    with dnd.trace() as traffic:
        u = solve_poisson(f)
    error = abs(u - exact).max()
    assert error < 1e-12, error
    if u.comm.rank == 0:
        print(f"On a {N} x {N} grid the solution is within {error:.1e} of the exact one\n")
        print(traffic)
