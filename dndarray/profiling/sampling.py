"""Look at the running frame at intervals, by a signal and from a thread.

Where all cores are busy, a thread gets its turn when a rank yields, which is in an exchange. A
signal has no such bias, but it is served only between C calls, and does not come during sleep.
"""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter, sleep
from types import FrameType

from communication.calls import stacks

INTERVAL = 0.01  # seconds

Sample = Callable[[FrameType | None], None]


def _ignore(*_: object) -> None:
    """Stay in place between profiles, since by default a late signal ends the process."""


@contextmanager
def _signals(sample: Sample) -> Iterator[None]:
    is_free = signal.getsignal(signal.SIGPROF) in (signal.SIG_DFL, _ignore)
    if not is_free or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGPROF, lambda _, frame: sample(frame))
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, _ignore)


@contextmanager
def sampled(take: Callable[[FrameType], None]) -> Iterator[None]:
    """Pass this thread's frames to ``take``, one at a time and only during the block."""
    thread, turn, latest, has_ended = threading.current_thread(), threading.Lock(), 0.0, False

    def sample(frame: FrameType | None) -> None:
        nonlocal latest
        if frame and turn.acquire(blocking=False):
            try:
                if not has_ended:
                    take(frame)
                latest = perf_counter()
            finally:
                turn.release()

    def fill_gaps() -> None:
        while not has_ended:
            sleep(2 * INTERVAL)
            if perf_counter() - latest > 2 * INTERVAL:
                sample(stacks().get(thread))

    # A Thread would wait for the scheduler to start and to end it.
    _thread.start_new_thread(fill_gaps, ())
    try:
        with _signals(sample):
            yield
    finally:
        with turn:
            has_ended = True
