"""Put calls on the tape of their communicator, and decide when a tape is long enough."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from communication import MPI_WORLD
from communication.calls import user_line
from communication.settings import settings

from ..backend import HOST
from ..distarray.array import DNDarray
from ..distarray.gates import home_of, read_piece
from ..distarray.links import is_behind
from ..distarray.pending import Entry, Tape, is_linked, is_plain, origin_of, view_facts, waits_on
from . import compiler, entries, running
from .cutting import ends_tape
from .graph import Value
from .keys import frozen_key
from .novelty import Novelty
from .postponing import Postponed

_REMEMBERED_ENTRIES = 2**15

_REFUSED = Entry(None)
_REFUSED.ends_tape = True
_NO_TAPE = Tape(MPI_WORLD, Entry(None), lambda: None)

# A function from ``entries``, and its further arguments.
Head = tuple[Callable[..., Entry | None], *tuple[Hashable, ...]]


class _Tree(threading.local):
    """All tapes that this thread remembers."""

    def __init__(self) -> None:
        self.starts: dict[Hashable, Entry] = {}
        self.size = 0


_tree = _Tree()


class Recorder:
    """The tapes of one thread."""

    def __init__(self) -> None:
        self._tapes: dict[int, Tape] = {}
        self._opened = _NO_TAPE  # the one used last
        self._tape = _NO_TAPE  # the same, if a call that it has seen before needs no checks
        self._novelty: dict[int, Novelty] = defaultdict(Novelty)
        self.session = object()  # a new one for each outermost scope

    def record(self, head: Head, operands: Sequence[Any]) -> Any:
        """Record a call, and return its array, or True for a write. None means: run it eagerly."""
        tape = self._tape
        entry = tape.last.after.get(tape.key(head, operands))
        if entry is None or entry.ends_tape:
            if entry is _REFUSED or (entry := self._entry(head, operands)) is None:
                return None
            tape = self._opened
        try:
            return tape.append(entry, operands)
        except (OverflowError, ValueError):  # a scalar that the dtype cannot hold
            return None

    def run(self, reason: str, x: DNDarray | None = None) -> None:
        """Run the tape that ``x`` is on, or else all tapes."""
        for key in [*self._tapes] if x is None else [id(x.comm)] * self._is_on_tape(x):
            self._run(key, reason)

    def finish(self, reason: str) -> None:
        """Run all tapes, at the end of a scope."""
        try:
            for key in [*self._tapes]:
                self._run(key, reason, is_last=True)
        finally:
            self.session = object()
            self._novelty.clear()

    def substitute(self, x: DNDarray, made: DNDarray) -> None:
        """Let ``x`` be the array that was recorded last."""
        self._opened.substitute(x, made)

    def _is_on_tape(self, x: DNDarray) -> bool:
        tape = self._tapes.get(id(x.comm))
        return tape is not None and waits_on(x) is tape.run

    def _run(self, key: int, reason: str = "a piece was read", is_last: bool = False) -> None:
        self._tape = self._opened = _NO_TAPE
        if (tape := self._tapes.pop(key, None)) is not None and tape.items:
            running.run(tape, self, reason, is_last)
            self._novelty[key].note(tape.last.plan.digest, tape.last.plan.small_groups)
            compiler.report_failure()

    def _open(self, x: DNDarray) -> Tape:
        home = home_of(x)
        if (tape := self._tapes.get(key := id(home.comm))) is None:
            if home.backend is not HOST:
                compiler.say_not_compiled("its arrays are on a device")
            elif not compiler.is_installed():
                compiler.say_not_compiled("Numba is missing (pip install 'dndarray[fast]')")
            if _tree.size > _REMEMBERED_ENTRIES:
                _tree.starts, _tree.size = {}, 0
            # These settings have a say in the layouts of results.
            start = _tree.starts.setdefault(
                (key, settings.split, settings.panel_bytes), Entry(None)
            )
            tape = self._tapes[key] = Tape(home.comm, start, partial(self._run, key))
        self._opened, self._tape = tape, _NO_TAPE if self._novelty[key].eager_calls else tape
        return tape

    def _follow(self, tape: Tape, key: Hashable, make: Callable[[], Entry | None]) -> Entry:
        if (entry := tape.last.after.get(key)) is None:
            entry = tape.last.after[key] = make() or _REFUSED
            _tree.size += 1
        return entry

    def _adopt(self, tape: Tape, x: DNDarray) -> Entry:
        """Return the entry of an array, which is added to the tape if it was there before."""
        if (known := tape.entry_of(x)) is not None:
            return known
        origin = origin_of(x)
        if origin and is_plain(origin[0]) and (frozen := frozen_key(origin[1])) is not None:
            parent = self._adopt(tape, origin[0])

            def view() -> Entry | None:
                if (entry := entries.sliced(tape.last, [], [parent], frozen)) is not None:
                    entry.makes_array, entry.view = False, view_facts(x)
                return entry

            if (entry := self._follow(tape, (parent, frozen, view_facts(x)), view)) is not _REFUSED:
                return tape.add_known(entry, x)
        family = tape.watch(x)

        def root() -> Entry:
            entry = Value(tape.last, home_of(x), x.dtype)
            entry.makes_array, entry.view, entry.family = False, view_facts(x), family
            entry.is_linked = is_linked(x)
            return entry

        key = home_of(x), x.dtype, view_facts(x), family, is_linked(x)
        return tape.add_known(self._follow(tape, key, root), x)

    def _entry(self, head: Head, operands: Sequence[Any]) -> Entry | None:
        """Return the entry for a call that needs new arrays on the tape, or a new entry."""
        arrays = [x for x in operands if type(x) is DNDarray]
        if not any(x.ndim or waits_on(x) for x in arrays):
            return None
        first = home_of(arrays[0])
        novelty, shapes = self._novelty[id(first.comm)], [x.shape for x in arrays]
        # A view may be about to be broadcast, and a recipe has no eager form.
        is_optional = head[0] not in (entries.sliced, entries.replayed)
        if is_optional and novelty.declines(shapes, first.comm.size):
            return None
        for x in arrays:
            home = home_of(x)
            is_beside = home.comm is first.comm and home.device == first.device
            if not (is_beside and x.size and x.dtype.kind in "biufc" and is_plain(x)):
                return None
        for x in arrays:
            waiting = waits_on(x)
            # Outside its scope, one rank alone may have computed it since.
            if isinstance(waiting, Postponed) and waiting.session is self.session:
                waiting.record(self)
                return self._entry(head, operands)
            if is_behind(x) or not (waiting is None or self._is_on_tape(x)):
                read_piece(x)
        tape = self._open(arrays[0])
        values = [self._adopt(tape, x) if type(x) is DNDarray else x for x in operands]

        def new() -> Entry | None:
            try:
                entry: Any = head[0](tape.last, arrays, values, *head[1:])
            except Exception:
                return None
            if entry is not None:
                entry.line = user_line()
                entry.ends_tape = ends_tape(entry, head[-1] != "target")
            return entry

        entry = self._follow(tape, tape.key(head, operands), new)
        if entry is not _REFUSED and entry.ends_tape:
            self._run(id(first.comm), "the tape was long enough")
            return self._entry(head, operands)
        return None if entry is _REFUSED else entry
