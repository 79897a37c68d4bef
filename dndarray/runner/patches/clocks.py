"""Clocks: the user's code reads those of rank 0, so that a loop on the time ends on all at once."""

import datetime
import time
import timeit
from typing import Any

from ..dispatch import Function
from ..imports import stand_in
from .together import agreed

_COUNTERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_READINGS = (*_COUNTERS, *(f"{name}_ns" for name in _COUNTERS))
_CALENDAR = ("asctime", "ctime", "gmtime", "localtime", "strftime")


def _with_agreed(real: type, readings: tuple[str, ...]) -> type:
    members = {name: staticmethod(agreed(getattr(real, name))) for name in readings}
    return stand_in(real, real, members)


def _agreed_in(module: Any, names: tuple[str, ...]) -> dict[str, Function]:
    return {name: agreed(getattr(module, name)) for name in names}


SWAPS: dict[str, dict[str, Any]] = {
    "time": _agreed_in(time, _READINGS + _CALENDAR),
    "timeit": _agreed_in(timeit, ("default_timer", "repeat", "timeit")),
    "datetime": {
        "date": _with_agreed(datetime.date, ("today",)),
        "datetime": _with_agreed(datetime.datetime, ("now", "today", "utcnow")),
    },
}
