"""The memory that an array shares with its views, and the links to copies that stand for views.

Some of NumPy's views, such as ``x[::-1]``, need their elements on other ranks. Such a view is a
*linked copy*: a write to its source makes it stale, its next use refreshes it, and a write to it
is passed back. Each of these follows from the calls that all ranks make.
"""

from collections.abc import Callable
from typing import Any, Protocol
from weakref import WeakSet, ref


class StaleViewError(ValueError, AttributeError):
    """A piece cannot be read without other ranks. ``hasattr(x, "larray")`` takes that for a no."""


class Link(Protocol):
    """How a copy follows its source."""

    source: Any
    whole: Any  # all of the copy, of which an array may be a slice
    forward: Callable[[Any], Any]

    def pull(self) -> None:
        """Fill the copy from the source."""

    def push(self, storage: "Storage") -> None:
        """Write the copy back to the source."""

    def check_writeable(self) -> None:
        """Raise if a write to the copy could not reach the source."""

    def is_local(self) -> bool:
        """Return whether a rank can pull alone."""


class Storage:
    """What the arrays on one block of memory know together.

    The hot paths skip the gates while ``stale`` is False and ``family`` is None.
    """

    __slots__ = (
        "__weakref__",
        "_owner",
        "_pending",
        "family",
        "is_behind",
        "link",
        "parts",
        "stale",
    )

    def __init__(self, owner: Any = None) -> None:
        self.family: WeakSet[Storage] | None = None  # the copies that are up to date with this
        self.link: Link | None = None
        self._pending: Callable[[], None] | None = None
        self.is_behind = self.stale = False
        if owner is not None:  # weakly, or no array with a view would be freed at once
            self._owner, self.parts = ref(owner), (owner._piece, owner._home, owner._view)

    @property
    def pending(self) -> Callable[[], None] | None:
        """Runs the fused operations that are still to read or write this memory."""
        return self._pending

    @pending.setter
    def pending(self, run: Callable[[], None] | None) -> None:
        self._pending, self.stale = run, run is not None or self.is_behind

    @property
    def is_plain(self) -> bool:
        """Whether a write concerns only the arrays on this memory."""
        return self.family is None

    def owner(self, remake: Callable[..., Any]) -> Any:
        """Return the array that owns the memory; ``remake`` builds it again if it was dropped."""
        if (owner := self._owner()) is None:
            owner = remake(*self.parts, self)
            self._owner = ref(owner)
        return owner

    def follow(self, link: Link) -> None:
        """Become a copy that is up to date with the source of ``link``."""
        source = link.source._shared_storage()
        for storage in self, source:
            if storage.family is None:
                storage.family = WeakSet()
        source.family.add(self)
        self.link, self.is_behind, self.stale = link, False, self._pending is not None

    def refresh(self, is_collective: bool = True) -> None:
        """Bring the memory up to date."""
        if self._pending is not None:
            self._pending()
        if self.is_behind and self.link is not None:
            if not (is_collective or self.link.is_local()):
                raise StaleViewError(
                    "this view needs data from other ranks (as after a negative step, or a reshape "
                    "that moves data), and its source has been written since, so this rank's piece "
                    "is out of date. First use it in a call that all ranks make, as in y = y[...]."
                )
            self.link.pull()
            self.follow(self.link)

    def check_writeable(self) -> None:
        """Prepare for a write, or raise if it could not reach all arrays that share the memory."""
        self.refresh()
        if self.link is not None:
            self.link.check_writeable()

    def note_write(self) -> None:
        """Make the copies of this memory stale, and pass the write on to its own source."""
        if self.link is not None:
            self.link.push(self)
        self._outdate_copies()

    def _outdate_copies(self) -> None:
        copies, self.family = self.family, None if self.link is None else WeakSet()
        for copy in copies or ():
            copy.is_behind = copy.stale = True
            copy._outdate_copies()
