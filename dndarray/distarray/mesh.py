"""The public mesh: a grid of the ranks of a communicator."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from communication import MPI_WORLD, Communicator

from ..layout.grid import Grid


def _checked_ranks(shape: tuple[int, ...], ranks: Any, world: int) -> np.ndarray:
    size = math.prod(shape)
    if ranks is None:
        if size != world:
            way_out = "Pass ranks= to use a subset" if size < world else "Start more ranks"
            raise ValueError(
                f"a mesh of shape {shape} needs {size} ranks, but the communicator has {world}. "
                f"{way_out}, or change the shape."
            )
        return np.arange(world).reshape(shape)
    given = np.asarray(ranks).ravel()
    if given.size != size or given.dtype.kind not in "iu":
        raise ValueError(
            f"a mesh of shape {shape} needs {size} whole-number ranks, but got {ranks}"
        )
    if outside := given[(given < 0) | (given >= world)].tolist():
        raise ValueError(f"mesh rank {outside[0]} is not in a communicator of {world} ranks")
    values, counts = np.unique(given, return_counts=True)
    if counts.max() > 1:
        raise ValueError(f"rank {values[counts.argmax()]} appears twice in a mesh of shape {shape}")
    return given.reshape(shape)


class Mesh:
    """An N-d grid of ranks. Making one is local; every rank of ``comm`` makes the same.

    ``ranks`` lists a subset or permutation row by row, and ``names`` labels the axes. Ranks outside
    the mesh still call every operation, and hold empty pieces.

    Examples
    --------
    >>> dnd.Mesh((1, dnd.MPI_WORLD.size), names=("rows", "columns")).ndim
    2
    """

    _grid: Grid
    comm: Communicator

    def __init__(
        self,
        shape: int | Sequence[int],
        ranks: Any = None,
        names: Sequence[str] | None = None,
        *,
        comm: Any = None,
    ) -> None:
        self.comm = MPI_WORLD if comm is None else Communicator(comm)
        lengths = tuple(map(operator.index, np.atleast_1d(np.array(shape, object))))
        if not lengths:
            raise ValueError("a mesh needs at least one axis, but its shape is ()")
        if min(lengths) < 1:
            axis = int(np.argmin(lengths))
            raise ValueError(
                f"mesh axis {axis} has size {lengths[axis]} in shape {lengths}; the least is 1"
            )
        labels = None if names is None else (names,) if isinstance(names, str) else tuple(names)
        if labels is not None and not len(set(labels)) == len(labels) == len(lengths):
            raise ValueError(
                f"a mesh of shape {lengths} needs {len(lengths)} distinct names: {names}"
            )
        self._grid = Grid(_checked_ranks(lengths, ranks, self.comm.size), self.comm.size, labels)

    @classmethod
    def _around(cls, grid: Grid, comm: Communicator) -> Self:
        mesh = cls.__new__(cls)
        mesh._grid, mesh.comm = grid, comm
        return mesh

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of ranks along each axis."""
        return self._grid.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._grid.shape)

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._grid.size

    @property
    def ranks(self) -> np.ndarray:
        """The ranks, in the mesh's shape."""
        return self._grid.ranks

    @property
    def names(self) -> tuple[str, ...] | None:
        """The labels of the axes, if any were given."""
        return self._grid.names

    @property
    def coordinate(self) -> tuple[int, ...] | None:
        """This rank's index along each axis, or None if it is outside the mesh."""
        index = tuple(self._grid.coordinates[self.comm.rank].tolist())
        return index if index[0] >= 0 else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and (self._grid, self.comm) == (other._grid, other.comm)

    def __hash__(self) -> int:
        return hash(self._grid)

    def __repr__(self) -> str:
        ranks = "" if self._grid.is_in_rank_order else f", ranks={self.ranks.ravel().tolist()}"
        return f"Mesh({self.shape}{ranks}{f', names={self.names}' if self.names else ''})"

    def _fingerprint(self) -> Grid:
        return self._grid
