"""Wait for other ranks without burning the core, and say so when it takes long."""

import itertools
import os
import sys
import time
from typing import Any, NoReturn

from .calls import call_name, user_line
from .library import MPI
from .settings import settings

NOTICE_TAG, ENQUIRY_TAG, GONE_TAG, DATA_TAG = 32767, 32766, 32765, 32764
LARGEST_USER_TAG = 32000
_SPIN_SECONDS = 0.005
_TIMEOUT_HINT = "Set DNDARRAY_TIMEOUT (seconds) to end such a job."
_enquiries = itertools.count(1)  # numbered, so that a late answer cannot end a later wait


def abort(status: int = 1) -> NoReturn:
    """End every rank of the job."""
    sys.stdout.flush()
    sys.stderr.flush()
    time.sleep(0.2)  # the launcher drops output that it has not forwarded yet
    MPI.COMM_WORLD.Abort(status)


def pause(waited: float) -> None:
    """Yield the core, for longer as the wait grows, so that lateness stays a few percent."""
    if waited < _SPIN_SECONDS:
        os.sched_yield()
    else:
        time.sleep(min(waited / 200, 0.005))


def drain(channel: MPI.Intracomm, tag: int) -> list[Any]:
    """Return what has arrived under one of our own tags."""
    arrived = []
    while (message := channel.improbe(tag=tag)) is not None:
        arrived.append(message.recv())
    return arrived


def answer_enquiries(channel: MPI.Intracomm) -> None:
    """Tell ranks that wait for a message from this one that it has left."""
    for rank, enquiry in drain(channel, ENQUIRY_TAG):
        channel.send(enquiry, rank, GONE_TAG)


def discard_messages(channel: MPI.Intracomm) -> None:
    """Receive and drop the messages that no rank will ask for any more."""
    status = MPI.Status()
    while (message := channel.Improbe(status=status)) is not None:
        message.Recv(bytearray(status.Get_count(MPI.BYTE)))


def _say(channel: MPI.Intracomm, waited: float, absent: str, ending: str) -> None:
    sys.stderr.write(
        f"dndarray: rank {channel.rank} has been waiting {waited:.0f} s in "
        f"{call_name() or 'a collective call'} at {user_line()} for {absent}, which may be busy, "
        f"in an MPI call of its own, or on another communicator. {ending}\n"
    )
    sys.stderr.flush()


def _enforce_timeout(channel: MPI.Intracomm, waited: float, absent: str) -> None:
    if settings.timeout and waited > settings.timeout:
        _say(channel, waited, absent, "DNDARRAY_TIMEOUT has passed; aborting the job.")
        abort()


def wait(request: MPI.Request, channel: MPI.Intracomm, step: int) -> None:
    """Poll until ``request`` is done, so that signals and Ctrl-C are served meanwhile.

    Waiting ranks tell their successor, and only one whose predecessor is absent reports.
    That gives one line, not one per rank, and it names a rank that is late.
    """
    start = time.monotonic()
    told = reported = False
    while not request.Test():
        waited = time.monotonic() - start
        pause(waited)
        if not told and waited > settings.report_after / 2:
            told = True
            channel.send(step, (channel.rank + 1) % channel.size, NOTICE_TAG)
        if not reported and waited > settings.report_after:
            reported = True
            if step not in drain(channel, NOTICE_TAG):
                late = f"rank {(channel.rank - 1) % channel.size}"
                _say(channel, waited, late, _TIMEOUT_HINT)
        _enforce_timeout(channel, waited, "another rank")


def wait_for_peer(
    request: MPI.Request, channel: MPI.Intracomm, peer: int, status: MPI.Status
) -> bool:
    """Poll a point-to-point request. Return False if the peer has left without serving it."""
    start = time.monotonic()
    enquiry, reported = 0, False
    while not request.Test(status):
        waited = time.monotonic() - start
        pause(waited)
        if not enquiry and waited > 1:
            enquiry = next(_enquiries)
            channel.send((channel.rank, enquiry), peer, ENQUIRY_TAG)
        if enquiry and enquiry in drain(channel, GONE_TAG):
            return request.Test(status)
        if not reported and waited > settings.report_after:
            reported = True
            _say(channel, waited, f"rank {peer}", _TIMEOUT_HINT)
        _enforce_timeout(channel, waited, f"rank {peer}")
    return True
