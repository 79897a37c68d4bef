"""The cost of one call on small arrays, in microseconds: mpirun -n 2 python benchmarks/calls.py

The columns are for a shape or index that is new in each call, for one seen before, and for the
latter without the checks.
"""

import itertools
from functools import partial

from timing import medians, print_row

import dndarray as dnd
from communication.settings import settings

CALLS, LENGTH = 50, 8000
x, square = dnd.ones(LENGTH, split=0), dnd.ones((32, 32), split=0)
total = x.sum()
STATEMENTS = {
    "x + x": lambda i: x + x,
    "total * 2": lambda i: total * 2,
    "x[i]": lambda i: x[i],
    "x[i] = total": lambda i: x.__setitem__(i, total),
    "x[:i]": lambda i: x[:i],
    "x.sum()": lambda i: x.sum(),
    "x.max()": lambda i: x.max(),
    "x[:i] @ x[:i]": lambda i: x[:i] @ x[:i],
    "x[1:i] + x[:i - 1]": lambda i: x[1:i] + x[: i - 1],
    "square.resplit(1)": lambda i: square.resplit(1),
}


def run(statement, indices, checks):
    settings.checks = checks
    for index in itertools.islice(indices, CALLS):
        statement(index)


seen, new = itertools.repeat(LENGTH - 1), itertools.count(LENGTH // 2 + 2)
print_row("microseconds", "new", "seen", "unchecked")
for name, statement in STATEMENTS.items():
    runs = {
        "new": partial(run, statement, new, True),
        "seen": partial(run, statement, seen, True),
        "unchecked": partial(run, statement, seen, False),
    }
    print_row(name, *(1e6 * seconds / CALLS for seconds in medians(runs).values()))
