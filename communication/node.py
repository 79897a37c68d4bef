"""What this rank shares with the others on its node."""

import os
from collections import Counter
from typing import NamedTuple

from .library import MPI


class Node(NamedTuple):
    """This rank's number on its node, the ranks there, and its share of the cores."""

    rank: int
    size: int
    cores: int
    is_oversubscribed: bool = False


def share_of_cores(mine: set[int], everyones: list[set[int]]) -> int:
    """Return how many cores are left to a rank when each core is shared out evenly."""
    users = Counter(core for cores in everyones for core in cores)
    return max(1, int(sum(1 / users[core] for core in mine) + 1e-9))


def _survey() -> Node:
    affinity = getattr(os, "sched_getaffinity", None)  # absent on macOS
    mine = affinity(0) if affinity else set(range(os.cpu_count() or 1))
    if MPI.COMM_WORLD.size == 1:
        return Node(0, 1, len(mine))
    neighbours = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    everyones = neighbours.allgather(mine)
    is_oversubscribed = len(set().union(*everyones)) < len(everyones)
    surveyed = Node(
        neighbours.rank, neighbours.size, share_of_cores(mine, everyones), is_oversubscribed
    )
    neighbours.Free()
    return surveyed


node = _survey()
