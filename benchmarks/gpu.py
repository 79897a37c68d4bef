"""Time dndarray on a GPU beside plain torch: ``python benchmarks/gpu.py``.

On more ranks, torch does the whole job on rank 0. DNDARRAY_KERNELS=torch tries it without a GPU.
"""

import argparse

import numpy as np
import torch
from timing import WORLD, medians, print_row

import dndarray as dnd


def stencil(u):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


# The input's shape for a side n, then the job in dndarray and in torch.
JOBS = {
    "matmul": (lambda n: (n, n), lambda a: a @ a, lambda a: a @ a),
    "stencil": (lambda n: (n, n), stencil, stencil),
    "sort": (lambda n: (n * n,), dnd.sort, torch.sort),
    "fft2": (lambda n: (n, n), dnd.fft.fft2, torch.fft.fft2),
}


def finished(job, x):
    def run():
        job(x)
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=8192)
    side = parser.parse_args().side
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print_row(f"ms, float64, {WORLD.size} x {device}", "dndarray", "torch", "ratio")
    for name, (shape, ours, theirs) in JOBS.items():
        data = np.random.default_rng(0).random(shape(side))
        x = dnd.array(data, split=0, device=device)
        whole = torch.from_numpy(data).to(x.device)
        plain = finished(theirs, whole) if WORLD.rank == 0 else lambda: None
        times = medians({"ours": finished(ours, x), "plain": plain}, rounds=11)
        print_row(name, times["ours"] * 1e3, times["plain"] * 1e3, times["ours"] / times["plain"])


if __name__ == "__main__":
    main()
