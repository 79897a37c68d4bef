"""Time k-means and cdist beside scikit-learn and Heat, and measure the memory of nearest.

    mpirun -n 2 python benchmarks/learning.py [kmeans] [cdist] [nearest]

scikit-learn runs on rank 0, with a thread for each rank, so the ranks must not be bound to cores.
Heat is left out unless it is installed. The memory figure needs Linux.
"""

import ctypes
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import sklearn.cluster
from threadpoolctl import threadpool_limits
from timing import WORLD, medians, print_row, seconds

import dndarray as dnd

STEPS = 10


def import_heat():
    if not find_spec("heat"):
        return None
    if not find_spec("torchvision"):  # only its data loaders need that
        vision = mock.MagicMock(**{"datasets.MNIST": object})
        sys.modules.update({"torchvision": vision, "torchvision.transforms": vision})
    import heat

    return heat


def uniform(*shape, seed=0):
    return dnd.random.default_rng(seed).random(shape, split=0) - 0.5


def report(name, times):
    for rival, time in times.items():
        print_row(f"{name}: {rival}", 1e3 * time, "ms", times["dndarray"] / time, "ours / this")


def kmeans(heat):
    """An iteration is the difference between a long fit and one of a single step."""
    x = uniform(2_000_000, 32)
    start, whole = x[:16].numpy(), x.numpy()

    def ours(steps):
        assert dnd.cluster.KMeans(16, init=start, max_iter=steps, tol=0).fit(x).n_iter_ == steps

    def scikit(steps):
        if WORLD.rank == 0:
            with threadpool_limits(WORLD.size, "openmp"):
                sklearn.cluster.KMeans(16, init=start, max_iter=steps, tol=0).fit(whole)
        x.comm.Barrier()  # which leaves the cores to those threads

    def heats(steps):
        model = heat.cluster.KMeans(16, init=heat.array(start), max_iter=steps, tol=None)
        model.fit(heat.array(x.larray, is_split=0, copy=False))

    def iteration(fit, steps, rounds):
        times = medians({"one": lambda: fit(1), "more": lambda: fit(1 + steps)}, rounds)
        return (times["more"] - times["one"]) / steps

    times = {"dndarray": iteration(ours, STEPS, 3), "scikit-learn": iteration(scikit, STEPS, 3)}
    report("k-means step", times | ({"Heat": iteration(heats, 1, 1)} if heat else {}))


def cdist(heat):
    for features in 3, 32, 256:
        pair = uniform(6000, features), uniform(6000, features, seed=1)
        runs = {"dndarray": lambda pair=pair: dnd.spatial.cdist(*pair)}
        if heat:
            theirs = [heat.array(x.larray, is_split=0) for x in pair]
            runs["Heat"] = lambda theirs=theirs: heat.spatial.cdist(*theirs)
        report(f"cdist, {features} columns", medians(runs, rounds=3))


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def nearest(_):
    for features, k in (3, 1), (3, 10), (32, 1):
        points, queries = uniform(1_000_000, features), uniform(10_000, features, seed=1)
        dnd.spatial.nearest(points[:100], queries[:100], k)
        ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would hide new use
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = resident_bytes("VmRSS")
        time = seconds(lambda given=(points, queries, k): dnd.spatial.nearest(*given))
        pieces = max(WORLD.allgather(resident_bytes("VmHWM") - before)) / points.nbytes * WORLD.size
        print_row(f"nearest, {features} columns, k={k}", 1e3 * time, "ms", pieces, "pieces")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (nearest, cdist, kmeans)}
    heat = import_heat()
    for name in sys.argv[1:] or jobs:
        jobs[name](heat)
