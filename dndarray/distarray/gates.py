"""The two gates to an array's piece, and the facts about its memory that operations may ask for.

Nothing outside this package touches an array's private attributes.
"""

from collections.abc import Callable
from operator import attrgetter

from ..backend import Backend, Piece
from .aliasing import Order
from .home import Home
from .state import ArrayState

home_of: Callable[[ArrayState], Home] = attrgetter("_home")
backend_of: Callable[[ArrayState], Backend] = attrgetter("_home.backend")
# Global facts, unlike the strides of a piece; see ``aliasing.View``.
order_of: Callable[[ArrayState], Order | None] = attrgetter("_order")
strides_of: Callable[[ArrayState], tuple[int, ...] | None] = attrgetter("_strides")


def read_piece(x: ArrayState) -> Piece:
    """Return this rank's piece, to read.

    Collective if the piece has to be brought up to date. After ``as_array`` it is local.
    """
    if x._storage is not None and x._storage.stale:
        x._storage.refresh()
    return x._piece


class writing:
    """``with writing(x) as piece:`` gives this rank's piece to change, and then tells its views.

    All ranks enter and leave the block, also those that change nothing.
    """

    __slots__ = ("_array",)

    def __init__(self, x: ArrayState) -> None:
        x._check_writeable()
        self._array = x

    def __enter__(self) -> Piece:
        return self._array._piece

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind is None:
            self._array._note_write()


def peek_piece(x: ArrayState) -> Piece:
    """Return this rank's piece for a read that one rank may make alone. Raises if it is stale."""
    x._check_readable(is_collective=False)
    return x._piece


def is_stale(x: ArrayState) -> bool:
    """Return whether reading ``x`` would first have to compute or fetch something."""
    return x._storage is not None and x._storage.stale
