"""Arrays whose values are still to come, and the tape of operations that will make them.

The entries of all tapes form a tree, so a tape that was seen before costs one look-up an operation.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from communication import Communicator

from ..backend import Piece
from .aliasing import View
from .array import DNDarray, assemble
from .home import Home
from .scalars import as_true_array, is_scalar
from .storage import Storage

_new = object.__new__


class Entry:
    """One line of a tape. It stands in for the piece of the array that it makes."""

    def __init__(self, before: "Entry | None", home: Any = None, dtype: Any = None) -> None:
        self.before = before
        self.after: dict[Hashable, Entry] = {}
        self.home: Home = home
        self.dtype: np.dtype = dtype
        self.itemsize = 0 if dtype is None else dtype.itemsize
        self.view: View | None = None
        self.slot: int = -1 if before is None else before.slot + 1  # its place in the tape's items
        self.scalars: Sequence[tuple[int, np.dtype]] = ()  # by position among the operands
        self.constant: tuple[Any, Any] = None, None  # the last scalar, also as an array
        self.makes_array = True
        self.may_be_postponed = False  # whether running the tape may leave it without a piece
        self.plan: Any = None  # for the tape that ends here
        self.ends_tape = False  # whether what came before is to be run first


class Absent(NamedTuple):
    """Stands in for a piece that no tape is about to make."""

    dtype: np.dtype
    itemsize: int


@dataclass(slots=True)
class _Insisting:
    """Runs a tape for the sake of one array, which then gets its piece in any case."""

    run: Callable[[], None]
    array: Callable[[], Any]

    def __call__(self) -> None:
        self.run()
        self.array()._check_readable()


def _waiting_on(action: Callable[[], None]) -> Storage:
    storage = Storage()
    storage.pending = action
    return storage


def postpone(x: DNDarray, action: Callable[[], None]) -> None:
    """Leave a pending array without a piece. Its gates call ``action``."""
    absent: Any = Absent(x.dtype, x.itemsize)
    x._piece, x._storage = absent, _waiting_on(action)


class Tape:
    """The operations on one communicator that have been recorded and not run.

    ``items`` has, by slot, the arrays that were there before, the scalars, and a weak reference
    to each new array.
    """

    def __init__(self, comm: Communicator, start: Entry, run: Callable[[], None]) -> None:
        self.comm, self.last, self.run = comm, start, run
        self.items: list[Any] = []
        self.adopted: dict[int, Entry] = {}
        self.storage = _waiting_on(run)
        self._watched: dict[int, tuple[int, Storage, DNDarray | None]] = {}

    def key(self, head: Hashable, operands: Sequence[Any]) -> tuple:
        """Return what tells a call from others: the entries of its arrays, and types of scalars."""
        key = [head]
        for value in operands:
            token: Any = type(value)
            if token is DNDarray and not isinstance(token := value._piece, Entry):
                token = self.adopted.get(id(value))
            key.append(token)
        return tuple(key)

    def append(self, entry: Entry, operands: Sequence[Any]) -> Any:
        """Add an entry or raise, and return its array, or True for a write."""
        items = self.items
        if entry.scalars:
            items += [np.array(operands[place], dtype) for place, dtype in entry.scalars]
        self.last = entry
        if not entry.makes_array:
            items.append(None)
            return True
        x: Any = _new(DNDarray)
        x._piece, x._home, x._view, x._storage = entry, entry.home, entry.view, self.storage
        items.append(ref(x))
        if entry.may_be_postponed:
            x._storage = _waiting_on(_Insisting(self.run, items[-1]))
        return x

    def repeat(self, head: Hashable, left: Any, right: Any) -> DNDarray | None:
        """Do ``key`` and ``append`` for a small operator that has come here before, or nothing.

        Short steps spend most of their time here, so this is written out without calls.
        """
        first: Any
        second: Any
        if (kind := type(left)) is not DNDarray:
            first = kind
        elif not isinstance(first := left._piece, Entry):
            first = self.adopted.get(id(left))
        if (kind := type(right)) is not DNDarray:
            second = kind
        elif not isinstance(second := right._piece, Entry):
            second = self.adopted.get(id(right))
        entry = self.last.after.get((head, first, second))
        if entry is None or entry.ends_tape or entry.may_be_postponed:
            return None
        for place, dtype in entry.scalars:
            if (number := right if place else left) is not entry.constant[0]:
                entry.constant = number, np.array(number, dtype)
            self.items.append(entry.constant[1])
        x: Any = _new(DNDarray)
        self.last = x._piece = entry
        x._home, x._view, x._storage = entry.home, None, self.storage
        self.items.append(ref(x))
        return x

    def substitute(self, x: DNDarray, made: DNDarray) -> None:
        """Let ``x`` be the array that ``append`` has just made."""
        entry: Any = made._piece
        self.items[entry.slot] = ref(x)
        x._piece, x._storage = entry, _waiting_on(_Insisting(self.run, ref(x)))

    def entry_of(self, x: DNDarray) -> Entry | None:
        """Return the entry of an array, if it has one."""
        return x._piece if isinstance(x._piece, Entry) else self.adopted.get(id(x))

    def watch(self, x: DNDarray) -> int:
        """Make the gates of ``x`` run the tape. Return the first slot that shares its memory."""
        lone = x if x._storage is None else None
        storage = x._shared_storage()
        storage.pending = self.run
        if storage.link is not None:  # a write to its source would leave it out of date
            self.watch(storage.link.source)
        return self._watched.setdefault(id(storage), (len(self.items), storage, lone))[0]

    def add_known(self, entry: Entry, x: DNDarray) -> Entry:
        """Add the entry of an array that has its piece."""
        self.last = self.adopted[id(x)] = entry
        self.items.append(x)
        return entry

    def release(self) -> None:
        """Open the gates again."""
        for _, storage, lone in self._watched.values():
            storage.pending = None
            if lone is not None:
                lone._storage = None

    def spoil(self, error: BaseException) -> None:
        """Make the arrays that the tape has failed to compute refuse all use."""

        message = f"this array was never computed: its fused group raised {error!r}"

        def refuse() -> None:
            raise RuntimeError(message)

        for item in self.items:
            if type(item) is ref and (x := item()) is not None and isinstance(x._piece, Entry):
                postpone(x, refuse)


def waits_on(x: DNDarray) -> Callable[[], None] | None:
    """Return what has to run before ``x`` can be read or written."""
    action = None if x._storage is None else x._storage.pending
    return action.run if isinstance(action, _Insisting) else action


def raw_piece(x: DNDarray) -> Piece:
    """Return the piece of an array on a tape, as it is before the tape has run."""
    return x._piece


def view_facts(x: DNDarray) -> View | None:
    """Return how ``x`` differs from a plain array."""
    return x._view


def is_plain(x: DNDarray) -> bool:
    """Return whether ``x`` is C-ordered, on memory that is not the user's, and no partial sum."""
    if x._view is not None and (x._view.strides is None or x._order is not None):
        return False
    return not x._home.layout.partial


def is_linked(x: DNDarray) -> bool:
    """Return whether a write to ``x`` has to be passed on to other memory."""
    return x._storage is not None and not x._storage.is_plain


def note_origin(view: DNDarray, x: DNDarray, key: Any) -> None:
    """Remember that ``view`` is ``x[key]``, so that a tape can tell how such views overlap."""
    if view._storage is x._storage:
        view._origin = x, x._piece, view._piece, key


def origin_of(view: DNDarray) -> tuple[DNDarray, Any] | None:
    """Return the array and the key that made ``view``, if that is known and still true."""
    origin = getattr(view, "_origin", None)
    if origin is None or origin[0]._piece is not origin[1] or view._piece is not origin[2]:
        return None
    return origin[0], origin[3]


def array_for(entry: Entry, piece: Any = None) -> DNDarray:
    """Return an array with the facts of an entry, on ``piece`` or still without one."""
    held: Any = entry if piece is None else piece
    return assemble(held, entry.home, entry.view)


def fulfil(x: DNDarray, piece: Piece) -> None:
    """Give a pending array its memory."""
    is_array = not piece.ndim and not is_scalar(x)
    x._piece, x._storage = piece, None
    if is_array:
        as_true_array(x)


def fulfil_view(x: DNDarray, view: DNDarray) -> None:
    """Make a pending array the same as ``view``."""
    x._piece, x._storage = view._piece, view._storage
