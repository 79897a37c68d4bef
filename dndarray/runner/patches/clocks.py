"""Clocks: the user's code reads those of rank 0, so that a loop on the time ends on all at once."""

import datetime
import time
import timeit
from typing import Any

from ..dispatch import Function
from .together import agreed

_COUNTERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_READINGS = (*_COUNTERS, *(f"{name}_ns" for name in _COUNTERS))
_CALENDAR = ("asctime", "ctime", "gmtime", "localtime", "strftime")


def _swapped_class(real: type, readings: tuple[str, ...]) -> type:
    """Return a stand-in for ``date`` or ``datetime`` whose instances are the real class's."""

    class StandsIn(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return real(*args, **kwargs) if cls is swapped else super().__call__(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real) if cls is swapped else super().__instancecheck__(value)

    members = {name: staticmethod(agreed(getattr(real, name))) for name in readings}
    swapped: type = StandsIn(real.__name__, (real,), members | {"__module__": "datetime"})
    return swapped


def _agreed_in(module: Any, names: tuple[str, ...]) -> dict[str, Function]:
    return {name: agreed(getattr(module, name)) for name in names}


SWAPS: dict[str, dict[str, Any]] = {
    "time": _agreed_in(time, _READINGS + _CALENDAR),
    "timeit": _agreed_in(timeit, ("default_timer", "repeat", "timeit")),
    "datetime": {
        "date": _swapped_class(datetime.date, ("today",)),
        "datetime": _swapped_class(datetime.datetime, ("now", "today", "utcnow")),
    },
}
