"""The runner's flags."""

from dataclasses import dataclass

DEFAULT_SMALLEST = 2**22  # see benchmarks/runner.py


@dataclass(slots=True)
class Options:
    """``smallest`` is the bytes from which an array is split; ``strict`` forbids gathers."""

    smallest: float = DEFAULT_SMALLEST
    strict: bool = False
    fewest: float = DEFAULT_SMALLEST // 8  # the elements of a creation function that is split

    def split_from(self, smallest: float) -> None:
        """Split arrays of so many bytes or more."""
        self.smallest, self.fewest = smallest, smallest / 8


options = Options()
