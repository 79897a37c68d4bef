"""Time k-means and cdist beside scikit-learn and Heat, and measure the memory of nearest.

    mpirun -n 2 python benchmarks/learning.py [kmeans] [cdist] [nearest]

scikit-learn runs on rank 0, with a thread for each rank, so the ranks must not be bound to cores.
Heat is left out unless it is installed. The memory figure needs Linux.
"""

import ctypes
import math
import re
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import sklearn.cluster
from threadpoolctl import threadpool_limits
from timing import WORLD, medians, print_row, seconds

import dndarray as dnd

STEPS = 20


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


def report(name, own, rivals):
    for rival, time in (rivals or {"no rival": math.nan}).items():
        print_row(name, 1e3 * own, "ms beside", 1e3 * time, own / time, f" of {rival}")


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

    runs = {(fit, n): partial(fit, n) for fit in (ours, scikit) for n in (1, 1 + STEPS)}
    times = medians(runs, rounds=3)
    own, theirs = ((times[fit, 1 + STEPS] - times[fit, 1]) / STEPS for fit in (ours, scikit))
    report("k-means step", own, {"scikit-learn": theirs})
    report("k-means fit", times[ours, 1 + STEPS], {"scikit-learn": times[scikit, 1 + STEPS]})
    if heat:  # its fit does nothing but iterate
        model = heat.cluster.KMeans(16, init=heat.array(start), max_iter=1)
        rows = heat.array(x.larray, is_split=0)
        report("k-means step", own, {"Heat": seconds(partial(model.fit, rows))})


def cdist(heat):
    for features in 3, 32, 256:
        pair = uniform(6000, features), uniform(6000, features, seed=1)
        runs = {"dndarray": partial(dnd.spatial.cdist, *pair)}
        if heat:
            theirs = [heat.array(x.larray, is_split=0) for x in pair]
            runs["Heat"] = partial(heat.spatial.cdist, *theirs)
        times = medians(runs, rounds=3)
        report(f"cdist, {features} columns", times.pop("dndarray"), times)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def nearest(_):
    for features, k in (3, 1), (3, 10), (32, 1):
        points, queries = uniform(1_000_000, features), uniform(10_000, features, seed=1)
        dnd.spatial.nearest(points[:100], queries[:100], k)
        ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would hide new use
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = resident_bytes("VmRSS")
        time = seconds(partial(dnd.spatial.nearest, points, queries, k))
        pieces = max(WORLD.allgather(resident_bytes("VmHWM") - before)) / points.nbytes * WORLD.size
        print_row(f"nearest, {features} columns, k={k}", 1e3 * time, "ms", pieces, "pieces")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (nearest, cdist, kmeans)}
    heat = import_heat()
    for name in sys.argv[1:] or jobs:
        jobs[name](heat)
