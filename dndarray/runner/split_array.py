"""What a script holds in place of a large NumPy array."""

import dis
import operator
import sys
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

import dndarray as dnd

from .callers import Author, author, calling_library, user_place
from .counterparts import call_function
from .dispatch import Diverted, Function, Held, begin, call, refuse_other_threads, spread
from .gathering import Ledger, copied, gathered, lent, warn_once, whole_copy
from .members import complete
from .parts import Flags, Flat

_MEMORY = ("__array_interface__", "ctypes", "data")
_LAYOUT = ("comm", "larray", "layout", "lshape", "lslices", "split")
# These would keep an ndarray as it is, and later hand it to compiled code.
_KEEPERS = ("pandas.core.construction", "pandas.core.indexes.base")
_BATCH = 2**12
_MANY_ELEMENTS = 20_000

# The code of the functions that try NumPy's first, and catch ``Diverted``.
hopeful_code: set[Any] = set()
_elements_indexed: Counter[tuple[str, int]] = Counter()


def _is_basic(key: Any) -> bool:
    kinds = (slice, int, np.integer, type(None), type(...))
    return all(type(item) is not bool and isinstance(item, kinds) for item in key)


def _instruction(frame: FrameType) -> str:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def _is_python_asking(frame: FrameType) -> bool:
    """Return whether a frame asks for a class itself. Compiled code has to convert the array."""
    if author(frame.f_globals) is Author.OURS or frame.f_globals.get("__name__") in _KEEPERS:
        return False
    instruction = _instruction(frame)
    may_ask = not {"isinstance", "__class__"}.isdisjoint(frame.f_code.co_names)
    return instruction == "MATCH_CLASS" or (may_ask and instruction != "STORE_SUBSCR")


class SplitArray(Held):
    """A split array that acts as ``numpy.ndarray`` does. Every use of its values is collective."""

    __slots__ = ("_pinned",)
    __hash__ = None  # type: ignore[assignment]
    device = "cpu"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pass ``isinstance(x, np.ndarray)``."""
        return np.ndarray if _is_python_asking(sys._getframe(1)) else SplitArray

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the whole array."""
        return self._array.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        begin()
        self._array = self._array.reshape(shape, copy=False)

    @property
    def flags(self) -> Flags:
        """Memory order, ownership and whether the array may be written."""
        return Flags(self._array)

    @property
    def flat(self) -> Flat:
        """The elements in C order."""
        return Flat(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        self.flat[:] = value

    def __getattr__(self, name: str) -> Any:
        caller = sys._getframe(1)
        if name in _LAYOUT and author(caller.f_globals) is Author.USER:
            return getattr(self._array, name)
        # Code that only probes for a buffer must find none, and convert the array.
        if name in _MEMORY and _instruction(caller) == "LOAD_ATTR":
            whole = self.__array__()
            if name == "ctypes":
                self._pinned = whole  # its bare address may outlive the loan
            found = getattr(whole, name)
            # Pillow wants a buffer unless it is told the strides.
            return found | {"strides": whole.strides} if type(found) is dict else found
        raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")

    def __len__(self) -> int:
        return len(self._array)

    def _index(self, name: str, key: Any, *value: Any) -> Any:
        items = key if type(key) is tuple else (key,)
        is_view = _is_basic(items)
        if is_view and len(items) == self._array.ndim and all(map(np.isscalar, items)):
            is_view, place = False, user_place()
            _elements_indexed[place] += 1
            if _elements_indexed[place] == _MANY_ELEMENTS:
                advice = f"Work on slices, or raise --smallest above {self._array.nbytes}"
                warn_once("SlowLoopWarning", f"each element takes a message. {advice}")
        index = getattr(operator, name)
        return call("indexing", index, index, (self, key, *value), {}, is_view)

    def __getitem__(self, key: Any) -> Any:
        return self._index("getitem", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._index("setitem", key, value)

    def __iter__(self) -> Iterator[Any]:
        if calling_library():
            return iter(self.__array__())
        return self._elements() if self._array.ndim == 1 else (self[i] for i in range(len(self)))

    def _elements(self) -> Iterator[Any]:
        """Yield the scalars of a vector from batches, which serve until they may be stale."""
        start = 0
        while start < len(self):
            begin()
            operation = Ledger.operations
            for element in whole_copy(self._array[start : start + _BATCH]):
                yield element
                start += 1
                if Ledger.operations != operation:
                    break

    def __repr__(self) -> str:
        begin()
        x, printing = self._array, np.get_printoptions()
        if x.size <= printing["threshold"]:
            return repr(whole_copy(x))
        text = f"array({dnd.array2string(x, separator=', ', prefix='array(', suffix=')')},"
        facts = repr(np.broadcast_to(np.zeros((), x.dtype), x.shape)).rpartition("],")[2].strip()
        fits = len(text.rpartition("\n")[2]) + len(facts) < printing["linewidth"]
        return text + (" " if fits else "\n      ") + facts

    def __str__(self) -> str:
        begin()
        return str(self._array)

    def __format__(self, spec: str) -> str:
        return format(self._stand_in(), spec) if spec else str(self)

    def _stand_in(self) -> np.ndarray:
        """Return an array that converts to a number as this one does, or fails to."""
        if self._array.size > 1:
            return np.zeros(2)
        begin()
        return whole_copy(self._array)

    def __bytes__(self) -> bytes:
        return self.tobytes()

    def __deepcopy__(self, memo: dict) -> Any:
        return self.__copy__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Any thread may: a pool of processes pickles in one, while the script waits.
        return copied(self._array, "pickle").__reduce_ex__(protocol)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Change the shape and the size in place."""
        begin()
        whole = gathered(self._array, "ndarray.resize").copy("K")
        whole.resize(*shape, refcheck=False)
        self._array = spread(whole)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if sys._getframe(1).f_code in hopeful_code:
            raise Diverted
        refuse_other_threads()
        return np.asarray((copied if copy else lent)(self._array, "NumPy"), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        def ours(*operands: Any, **given: Any) -> Any:
            return self._array.__array_ufunc__(ufunc, method, *operands, **given)

        is_numeric = any("O" not in loop for loop in ufunc.types)  # unlike one from frompyfunc
        theirs = getattr(ufunc, method)
        return call(ufunc.__name__, ours if is_numeric else None, theirs, inputs, options)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        return call_function(function, args, kwargs)


complete(SplitArray, _MEMORY)
Held.kind = SplitArray
