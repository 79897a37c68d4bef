"""Make sure that a rank which leaves, however it leaves, does not strand the others."""

import atexit
import os
import sys
import time
from collections.abc import Iterable
from types import TracebackType

from .agreement import Agreement, raised_by
from .library import MPI
from .waiting import ENQUIRY_TAG, GONE_TAG, NOTICE_TAG, abort, answer_enquiries, drain, pause

live_agreements: list[Agreement] = []


def take_leave(agreements: Iterable[Agreement], reason: str) -> None:
    """Repeat the exit step on each communicator until all of its ranks take it too.

    The steps run side by side, since a rank may be waiting for us on any one of them.
    """
    pending = {}
    for agreement in agreements:
        if agreement.unusable:
            print(f"dndarray: aborting the job: {agreement.unusable}", file=sys.stderr)
            abort()
        pending[agreement] = agreement.announce_exit()
    start = time.monotonic()
    while pending:
        for agreement, request in list(pending.items()):
            if not request.Test():
                answer_enquiries(agreement.channel)
            elif agreement.all_have_exited():
                for tag in (NOTICE_TAG, ENQUIRY_TAG, GONE_TAG):  # MPI complains of unread ones
                    drain(agreement.channel, tag)
                agreement.unusable = reason
                live_agreements.remove(agreement)
                del pending[agreement]
            else:
                pending[agreement] = agreement.announce_exit()
        pause(time.monotonic() - start)


def _leave_all() -> None:
    sys.stdout.flush()
    try:
        take_leave(list(live_agreements), "MPI has been finalized")
    except KeyboardInterrupt:
        abort(130)


def install_hooks() -> None:
    """Hook the end of the program, an explicit ``MPI.Finalize`` and uncaught exceptions."""
    process, show = os.getpid(), sys.excepthook

    def on_uncaught(
        kind: type[BaseException], error: BaseException, stack: TracebackType | None
    ) -> None:
        if os.getpid() != process or MPI.Is_finalized():
            return show(kind, error, stack)
        if raised_by(error):
            time.sleep(2)  # the first rank reports a shared error, unless it has caught it
        print(f"dndarray: rank {MPI.COMM_WORLD.rank} raised; aborting the job.", file=sys.stderr)
        show(kind, error, stack)
        abort(130 if issubclass(kind, KeyboardInterrupt) else 1)

    def on_exit() -> None:
        if os.getpid() == process and not MPI.Is_finalized():
            MPI.COMM_SELF.Delete_attr(key)

    # MPI deletes the attributes of COMM_SELF first thing in Finalize, while it still works.
    key = MPI.Comm.Create_keyval(delete_fn=lambda *_: _leave_all())
    MPI.COMM_SELF.Set_attr(key, True)
    atexit.register(on_exit)
    sys.excepthook = on_uncaught
