"""Conjugate gradients, a spectral step and SciPy's integrators, with a log and restart files."""

import argparse
import dataclasses
import logging
import pickle
from pathlib import Path

import numpy as np
import numpy.linalg as la
import scipy.sparse
from numpy.fft import fftfreq, irfft2, rfft2
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import spsolve
from scipy.special import erf
from toolbox.grids import laplacian, unit_square


@dataclasses.dataclass
class Restart:
    step: int
    field: np.ndarray


parser = argparse.ArgumentParser()
parser.add_argument("-n", type=int, default=40)
n = parser.parse_known_args()[0].n
out = Path("solvers")
if not out.exists():
    out.mkdir()
log = logging.getLogger("solvers")
log.addHandler(logging.FileHandler(out / "run.log"))

X, Y = unit_square(n)
b = np.exp(-50 * ((X - 0.4) ** 2 + (Y - 0.5) ** 2))
b[0] = b[-1] = 0
b[:, [0, -1]] = 0
u, r = np.zeros((n, n)), b.copy()
p = r.copy()
for step in range(5):
    Ap, rr = -laplacian(p), np.vdot(r, r)
    alpha = rr / np.sum(p * Ap)
    u += alpha * p
    r -= alpha * Ap
    p = r + np.vdot(r, r) / rr * p
    if step % 2 == 0:
        log.warning("step %d: residual %.5f", step, la.norm(r))
        print((out / "run.log").read_text().count("\n"), (out / "run.log").stat().st_size)
print(isinstance(u, np.ndarray), type(u.sum()), type(u.mean(0)), f"{u.max():.6f}", u[3, 4].round(6))
print(np.unravel_index(u.argmax(), u.shape), u[n // 2, ::9].round(4), repr(u.round(2)))

k2 = fftfreq(n)[:, None] ** 2 + np.fft.rfftfreq(n) ** 2
print(erf(irfft2(rfft2(u) * np.exp(-k2), u.shape)).std().round(8))

with open(out / "restart.pkl", "wb") as file:
    pickle.dump(Restart(step, u.round(4) + 0.0), file)
with open(out / "restart.pkl", "rb") as file:
    print(np.allclose(pickle.load(file).field, u, atol=1e-4))
np.save(out / "field", u.round(4) + 0.0)
np.savetxt(out / "field.txt", u, fmt="%.4f", header="the field")
np.savetxt(out / "profile.txt", u.sum(0), fmt="%.4f")
print(np.load(out / "field.npy").shape, np.loadtxt(out / "field.txt").sum().round(3))

A = scipy.sparse.diags([-1.0, 4.0, -1.0], [-1, 0, 1], (n * n, n * n), "csr")
solution = spsolve(A, b.ravel())
print(np.allclose(A @ solution, b.ravel()), np.allclose(b.ravel() @ A, A @ b.ravel()))
run = solve_ivp(lambda t, y: laplacian(y.reshape(n, n)).ravel(), (0, 0.2), b.ravel())
print(run.y[:, -1].max().round(6))

M = np.random.default_rng(0).normal(size=(60, 60))
M.flat[::61] += 20
print(la.solve(M, np.ones(60))[:3].round(6), la.eigvalsh(M + M.T)[-1].round(6))
try:
    M @ u
except ValueError as error:
    print(error)
