"""Time operations with and without the checks: mpirun -n 2 python cost_of_checks.py"""

import timeit

import dndarray as dnd
from communication.settings import settings

comm = dnd.MPI_WORLD
small, large = dnd.ones((8, 8), split=0), dnd.ones((2048, 2048), split=0)
JOBS = {
    "x + x, 8 x 8": (lambda: small + small, 2000),
    "x.sum(), 8 x 8": (small.sum, 500),
    "x.resplit(1), 8 x 8": (lambda: small.resplit(1), 500),
    "x.resplit(1), 2048 x 2048": (lambda: large.resplit(1), 3),
}

for name, (job, number) in JOBS.items():
    best = {True: float("inf"), False: float("inf")}
    for settings.checks in (True, False) * 15:
        comm.Barrier()
        slowest = max(comm.allgather(timeit.timeit(job, number=number)))
        best[settings.checks] = min(best[settings.checks], 1e6 * slowest / number)
    if comm.rank == 0:
        print(f"{name:<28}{best[True]:10.1f} us with checks{best[False]:10.1f} us without")
