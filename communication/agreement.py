"""The step before each exchange, in which the ranks check that they mean the same thing."""

import hashlib
import struct
from array import array
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NamedTuple

from . import traffic
from .calls import call_key, call_name, describe_call, steps_in_call, user_line
from .disagreement import ABSENT, Account, is_out_of_memory, missed_failure, portable, verdict
from .library import HAS_THREADS, IS_MPICH, MPI, refuse_other_threads
from .node import node
from .notes import PROBE_TAG, drain
from .settings import settings
from .waiting import abort_within_exchange, wait

# A ballot is a row of doubles that the ranks add up. The first two are the halves of a digest.
_STRIDED, _FAILED, _FOR_GOOD, _NEWS, _TERM, _SLOTS = range(2, 8)
_REMEMBERED_BALLOTS = 1024
_QUICK_POLLS = range(1 if node.is_oversubscribed else 50)  # before the first yield
ENDED = "the program has ended"  # why other threads can take no more steps


def _blank_ballot(key: Hashable, is_contiguous: bool) -> array:
    """Return a ballot with the digest of ``key``, whose sums are exact up to 2**21 ranks."""
    halves = struct.unpack("<2I", hashlib.blake2b(repr(key).encode(), digest_size=8).digest())
    return array("d", [*halves, not is_contiguous, *[0] * (_SLOTS - _FAILED)])


def raised_by(error: BaseException) -> int | None:
    """Return this rank's number among those that raised ``error`` together, if they did."""
    return getattr(error, "_agreed_as_rank", None)


class Absence(NamedTuple):
    """All ranks have stopped making calls. Each field says whether any of them said so."""

    for_good: bool
    has_news: bool


class Agreement:
    """The agreement steps of one communicator."""

    def __init__(self, channel: MPI.Intracomm) -> None:
        self.channel = channel
        self.unusable: str | None = None
        self.steps = 0
        self.failures = 0
        self._last_failure = ""
        self._missed: tuple[int, Account] | None = None  # with the number of that step
        self._blanks: dict[tuple, array] = {}
        self._ranks = channel.size
        self._ballot, self._tally = array("d", [0] * _SLOTS), array("d", [0] * _SLOTS)
        self._messages = [self._ballot, _SLOTS, MPI.DOUBLE], [self._tally, _SLOTS, MPI.DOUBLE]
        self._request: MPI.Prequest | None = None
        if IS_MPICH and self._ranks > 1:  # restarting one request takes half the time of a new one
            with suppress(NotImplementedError):  # the library, or mpi4py's build, is before MPI-4
                self._request = channel.Allreduce_init(*self._messages)

    def retire(self, reason: str) -> None:
        """Take no more steps. None may be under way."""
        self.unusable = reason
        if self._request is not None:
            self._request.free()

    def note_failure(self, error: BaseException) -> None:
        """Count an error that the other ranks may not have seen; the next step compares counts."""
        if raised_by(error) is not None:
            return
        if isinstance(error, MPI.Exception):
            abort_within_exchange(error)
        if is_out_of_memory(error):
            account = self._account("", error)
            self._missed = self.steps + 1, account._replace(step=account.step + 1)
        self.failures += 1
        self._last_failure = f"{error!r} from {user_line()}"

    def agree(
        self,
        facts: Hashable,
        is_contiguous: bool = False,
        error: BaseException | None = None,
        always: bool = False,
        term: float | None = None,
    ) -> bool:
        """Return whether all ranks said ``is_contiguous``, or raise the same error on all.

        ``error`` is this rank's failure in preparing the exchange. With the checks off, the step
        is taken only if ``always`` is set, and compares nothing.
        """
        if self.unusable:
            raise RuntimeError(f"this communicator cannot be used: {self.unusable}")
        if not HAS_THREADS:
            refuse_other_threads()
        if settings.checks:
            key: tuple = (call_key(), facts, self.failures, is_contiguous)
        elif always:
            key = (is_contiguous,)
        elif error is not None:
            raise error
        else:
            return False
        ballot, tally = self._ballot, self._tally
        ballot[:] = self._blanks.get(key) or self._remember(key)
        if error is not None:
            ballot[_FAILED] = True
        if term is not None:
            ballot[_TERM] = term
        if not self.steps & 255:  # a rank that is always the last never reads the others' probes
            drain(self.channel, PROBE_TAG)
        if traffic.active:
            traffic.record_agreement()
        try:
            request = self._start()
            for _ in _QUICK_POLLS:
                if request.Test():
                    break
            else:
                wait(request, self)
        except BaseException as interruption:
            self.unusable = f"{interruption!r} interrupted a collective call at {user_line()}"
            raise
        if (tally[_FAILED] or not self._all_match()) and not self._settle(facts, error):
            return self.agree(facts, is_contiguous, error, always, term)
        return not tally[_STRIDED]

    def agree_and_add(self, facts: Hashable, term: float, error: Exception | None) -> float:
        """Return the sum of the ranks' terms, which travel in the step and need no second call."""
        self.agree(facts, False, error, False, term)
        if not settings.checks:
            self._tally[_TERM] = term
            self.channel.Allreduce(MPI.IN_PLACE, [memoryview(self._tally)[_TERM:], 1, MPI.DOUBLE])
        if traffic.active:
            traffic.record("Allreduce", self._ranks, 8, 8)
        return self._tally[_TERM]

    def _remember(self, key: tuple) -> array:
        """Return the ballot for a key. Its last item is ``is_contiguous``, which may differ."""
        if len(self._blanks) >= _REMEMBERED_BALLOTS:
            self._blanks.clear()
        return self._blanks.setdefault(key, _blank_ballot(key[:-1], key[-1]))

    def _start(self) -> MPI.Request:
        self.steps += 1
        if self._request is None:
            return self.channel.Iallreduce(*self._messages)
        self._request.Start()
        return self._request

    def _all_match(self) -> bool:
        ballot, tally, ranks = self._ballot, self._tally, self._ranks
        return tally[0] == ranks * ballot[0] and tally[1] == ranks * ballot[1]

    def _account(self, facts: Hashable, error: BaseException | None) -> Account:
        written, meaning = describe_call()
        compared = settings.checks
        return Account(
            name=call_name() or "comm.together()",
            written=written or "comm.together()",
            meaning=meaning if compared else "",
            facts=repr(facts) if compared else "",
            line=user_line(),
            error=None if error is None else portable(error),
            failures=self.failures if compared else 0,
            step=steps_in_call(),
        )

    def _settle(self, facts: Hashable, error: BaseException | None) -> bool:
        """Raise the error that the ranks share, if any. Return whether the step counts as taken."""
        accounts, rank = self._compare(self._account(facts, error)), self.channel.rank
        if (shared := missed_failure(accounts)) is None:
            shared, raisers = verdict(accounts), [each.name != ABSENT for each in accounts]
        else:
            raisers = [each.missed is None for each in accounts]
        if shared is not None and raisers[rank]:
            shared._agreed_as_rank = sum(raisers[:rank])  # type: ignore[attr-defined]
            raise shared from error
        return shared is None

    def _compare(self, account: Account) -> list[Account]:
        if settings.checks:
            account = account._replace(failures=self.failures, last_failure=self._last_failure)
            step, missed = self._missed or (0, account)
            if step == self.steps and missed.failures + 1 == self.failures:
                account = account._replace(missed=missed)
        self.failures = 0
        self._blanks.clear()
        return self.share(account)

    def share(self, value: Any) -> list[Any]:
        """Return every rank's value. All ranks must just have taken a step."""
        return self.channel.allgather(value)

    def announce_absence(self, for_good: bool, has_news: bool = False) -> MPI.Request:
        """Start a step that says that this rank makes no more calls, for now or for good."""
        self._ballot[:] = _blank_ballot(ABSENT, True)
        self._ballot[_FOR_GOOD], self._ballot[_NEWS] = for_good, has_news
        return self._start()

    def read_absence(self, account: Account) -> Absence | None:
        """Read that step. It is None if some ranks are still at work; they get an error from it."""
        if not self._all_match():
            self._compare(account)
            return None
        self.failures = 0
        return Absence(bool(self._tally[_FOR_GOOD]), bool(self._tally[_NEWS]))
