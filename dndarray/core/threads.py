"""Size the torch and BLAS thread pools, so that the ranks of a node do not fight over cores."""

import os

import threadpoolctl
import torch

from communication.node import node
from communication.settings import settings


def _number(*names: str) -> int | None:
    # OpenMP takes a list, with one number for each level of nesting.
    texts = (os.environ.get(name, "").partition(",")[0].strip() for name in names)
    return next((int(text) for text in texts if text.isdecimal() and int(text)), None)


def thread_share() -> int:
    """Return this rank's share of the node's cores, within its Slurm allocation."""
    # A site that does not bind tasks lets them see cores that belong to other jobs.
    on_node = _number("SLURM_CPUS_ON_NODE")
    allocated = _number("SLURM_CPUS_PER_TASK"), on_node and max(1, on_node // node.size)
    return min(filter(None, (node.cores, *allocated)))


def size_thread_pools() -> None:
    """Give both pools this rank's share, unless the user has asked for a number."""
    for_torch = _number("MKL_NUM_THREADS", "OMP_NUM_THREADS")
    for_blas = _number("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
    threadpoolctl.threadpool_limits(settings.threads or for_blas or thread_share(), "blas")
    torch.set_num_threads(settings.threads or for_torch or thread_share())
