"""Make sure that a rank which leaves, however it leaves, does not strand the others."""

import atexit
import os
import sys
import time
from collections.abc import Iterable
from types import TracebackType
from typing import Any

from .agreement import Absence, Agreement, raised_by
from .disagreement import BETWEEN_TESTS, EXITING, Account
from .library import MPI
from .waiting import abort, answer_enquiries, discard_messages, pause

live_agreements: list[Agreement] = []


def _stand_by(
    agreements: Iterable[Agreement],
    account: Account,
    has_news: bool = False,
    patience: float | None = None,
) -> dict[Agreement, Absence]:
    """Repeat the step of an absent rank on each communicator until all of its ranks take it too.

    The steps run side by side, since a rank may be waiting for us on any one of them.
    """
    for_good, pending, results = account is not BETWEEN_TESTS, {}, {}
    for agreement in agreements:
        if agreement.unusable:
            raise ConnectionError(agreement.unusable)
        pending[agreement] = agreement.announce_absence(for_good, has_news)
    start = time.monotonic()
    while True:
        for agreement, request in list(pending.items()):
            if not request.Test():
                answer_enquiries(agreement.channel)
            elif absence := agreement.read_absence(account):
                results[agreement] = absence
                del pending[agreement]
                if absence.for_good:
                    discard_messages(agreement.channel)  # MPI complains of unread ones
                    agreement.unusable = "a rank has freed it, or has finalized MPI"
                    live_agreements.remove(agreement)
            else:
                pending[agreement] = agreement.announce_absence(for_good, has_news)
        if not pending:
            return results
        waited = time.monotonic() - start
        if patience is not None and waited > patience:
            raise TimeoutError(
                f"other ranks are still busy after {patience:g} s, or blocked in an MPI call "
                "without dndarray's checks"
            )
        pause(waited)


def take_leave(agreements: Iterable[Agreement], account: Account = EXITING) -> None:
    """Close communicators. Ranks that go on using them get an error that quotes ``account``."""
    try:
        _stand_by(agreements, account)
    except ConnectionError as error:
        print(f"dndarray: aborting the job: {error}", file=sys.stderr)
        abort()


def meet(world: Agreement, news: Any, patience: float | None = None) -> list[Any] | None:
    """Stop the ranks that still make collective calls, and start afresh when all are here.

    Returns every rank's ``news``, unless all are None. This is how a test runner recovers.
    """
    absence = _stand_by(list(live_agreements), BETWEEN_TESTS, news is not None, patience).get(world)
    if absence is None or absence.for_good:
        raise ConnectionError("a rank has exited, or has finalized MPI")
    if not absence.has_news:
        return None
    for agreement in live_agreements:
        discard_messages(agreement.channel)
    return world.channel.allgather(news)


def _leave_all() -> None:
    sys.stdout.flush()
    try:
        take_leave(list(live_agreements))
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
