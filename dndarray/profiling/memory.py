"""The resident memory of this process."""

import os
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def _record() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


@contextmanager
def gauge() -> Iterator[Callable[[], int]]:
    """Yield a function for the most bytes known to have been in use since its last call."""
    if sys.platform != "linux":
        yield _record
        return
    record = _record()

    def read() -> int:
        nonlocal record
        before, record = record, _record()
        if record > before:  # exact, however short the peak was
            return record
        return int(os.pread(pages.fileno(), 64, 0).split()[1]) * resource.getpagesize()

    with open("/proc/self/statm", "rb", buffering=0) as pages:
        yield read
