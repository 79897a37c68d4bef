"""Send more than 2**31 elements through each collective: mpirun -n 2 python large_counts.py

The test suite does the same with a lowered limit. This needs about 7 GB on each rank.
"""

import time

import numpy as np
from mpi4py import MPI

from communication import MPI_WORLD as comm

PERIOD = 251  # a prime, so that an offset which has wrapped round shows
BLOCK = np.tile(np.arange(PERIOD, dtype=np.uint8), 2**14)
HEAD, TAIL = 523 * BLOCK.size, 2 * PERIOD  # HEAD is just above 2**31
FIRST = comm.rank == 0


def pattern(length):
    return np.resize(BLOCK, length)


def holds_pattern(data, length):
    flat = data.reshape(-1)
    parts = (flat[start : start + BLOCK.size] for start in range(0, length, BLOCK.size))
    return flat.size == length and all(np.array_equal(p, BLOCK[: p.size]) for p in parts)


def pattern_on_first():
    return pattern(HEAD) if FIRST else np.zeros(HEAD, np.uint8)


def bcast():
    comm.Bcast(data := pattern_on_first())
    return holds_pattern(data, HEAD)


def send_and_recv():
    data = pattern_on_first()
    (comm.Send if FIRST else comm.Recv)(data, 1 - comm.rank)
    return holds_pattern(data, HEAD)


def allgatherv():
    return holds_pattern(comm.Allgatherv(pattern(HEAD if FIRST else TAIL)), HEAD + TAIL)


def gatherv():
    whole = comm.Gatherv(pattern(HEAD if FIRST else TAIL), root=1)
    return FIRST or holds_pattern(whole, HEAD + TAIL)


def scatterv():
    mine = comm.Scatterv(None if FIRST else pattern(HEAD + TAIL), [HEAD, TAIL], root=1)
    return holds_pattern(mine, HEAD if FIRST else TAIL)


def alltoallv():
    counts = [TAIL, HEAD] if FIRST else [TAIL, TAIL]
    mine, incoming = comm.Alltoallv(pattern(sum(counts)), counts)
    return incoming == [TAIL if FIRST else HEAD, TAIL] and holds_pattern(mine, sum(incoming))


def alltoallw_of_strided_columns():
    width = HEAD // 2 + TAIL
    rows = pattern(2 * width * FIRST).reshape(-1, width)
    mine = comm.Alltoallw(rows, 1, 0, [TAIL, HEAD // 2])
    return holds_pattern(mine, 2 * TAIL if FIRST else HEAD)


def allreduce():
    return holds_pattern(comm.Allreduce(pattern_on_first()), HEAD)


def reduce_scatter():
    mine = comm.Reduce_scatter(pattern_on_first(), [TAIL, HEAD - TAIL])
    return holds_pattern(mine, TAIL if FIRST else HEAD - TAIL)


def exscan():
    earlier = comm.Exscan(pattern_on_first())
    return FIRST or holds_pattern(earlier, HEAD)


def main():
    if comm.size != 2:
        raise SystemExit("run this on 2 ranks")
    if FIRST:
        print(*MPI.get_vendor(), f"with {HEAD:,} elements", flush=True)
    checks = [bcast, send_and_recv, allgatherv, gatherv, scatterv, alltoallv]
    checks += [alltoallw_of_strided_columns, allreduce, reduce_scatter, exscan]
    results = []
    for check in checks:
        start = time.perf_counter()
        results.append(all(comm.allgather(check())))
        if FIRST:
            verdict = "right" if results[-1] else "WRONG"
            print(f"{check.__name__:<30}{verdict} {time.perf_counter() - start:6.1f} s", flush=True)
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
