"""A prompt that runs each statement on all ranks, and survives an error on any."""

import code
import math
import sys
from types import CodeType

import dndarray as dnd
from communication.settings import settings

from .script import meet_after, new_main

_PREAMBLE = "import numpy as np\nimport dndarray as dnd"


class _Console(code.InteractiveConsole):
    def raw_input(self, prompt: object = "") -> str:
        # The other ranks wait for as long as the user thinks, which is no fault.
        before = settings.timeout, settings.report_after
        settings.timeout, settings.report_after = None, math.inf
        try:
            # Input is shared among the ranks only if it is the user's code that reads it.
            return eval("input(prompt)", {"__name__": "__main__", "prompt": prompt})
        finally:
            settings.timeout, settings.report_after = before

    def runcode(self, code: CodeType) -> None:
        error = None
        try:
            exec(code, vars(sys.modules["__main__"]))
        except BaseException as caught:
            error = caught
        failure = meet_after(error, patience=None)
        if failure is not None:
            self.write(failure.report)
            if failure.is_exit:
                raise SystemExit(0 if dnd.MPI_WORLD.rank else failure.status)


def interact() -> int:
    """Read statements until the input ends or one of them exits."""
    namespace, ranks = vars(new_main()), dnd.MPI_WORLD.size
    exec(_PREAMBLE, namespace)
    sys.excepthook = sys.__excepthook__  # a syntax error must not end the job
    banner = f"dndarray {dnd.__version__} on {ranks} rank{'s' * (ranks > 1)}, with np and dnd."
    _Console(namespace).interact(banner, "")
    return 0
