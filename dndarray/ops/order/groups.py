"""Bring equal values together on one rank, in order, and answer the ranks that sent them."""

import numpy as np

from communication import Communicator

from ...layout.cuts import even_cuts
from .local import distinct, least_by_label
from .selection import locate_in_run
from .shares import exchanged


def _send_counts(comm: Communicator, run: np.ndarray, equal_nan: bool) -> list[int]:
    total = int(comm.Allreduce(np.array([len(run)]))[0])
    positions = np.array(even_cuts(total, [comm.size])[1:-1], np.intp)
    splitters, before = locate_in_run(comm, run, total, positions[positions < total])
    # Equal values go to one rank. No rank has a value twice, so this upsets the balance little.
    cuts = run.searchsorted(splitters)
    if run.dtype.kind in "fc":
        numbers = len(run) - np.count_nonzero(np.isnan(run))
        cuts = np.where(np.isnan(splitters), numbers if equal_nan else before, cuts)
    return np.diff([0, *cuts.tolist(), *[len(run)] * (comm.size - len(cuts))]).tolist()


class Groups:
    """The distinct values of all ranks, shared out in ascending stretches of about equal length.

    Each rank brings a sorted ``run`` of distinct values. Creating one is collective, and so are the
    methods, which need ``indexed``.
    """

    def __init__(
        self, comm: Communicator, run: np.ndarray, equal_nan: bool = True, indexed: bool = True
    ) -> None:
        self._comm, self._sent = comm, _send_counts(comm, run, equal_nan)
        arrived, self._received = exchanged(comm, run, self._sent)
        self.values, _, self._labels = distinct(arrived, equal_nan, indexed)

    def _collect(self, numbers: np.ndarray) -> np.ndarray:
        return exchanged(self._comm, numbers, self._sent, self._received)[0]

    def totals(self, counts: np.ndarray) -> np.ndarray:
        """Return for each of ``values`` the sum of the counts that the runs have for it."""
        totals = np.zeros(len(self.values), np.intp)
        np.add.at(totals, self._labels, self._collect(counts))
        return totals

    def least(self, indices: np.ndarray) -> np.ndarray:
        """Return for each of ``values`` the smallest index that a run has for it."""
        return least_by_label(self._labels, self._collect(indices), len(self.values))

    def reply(self, answers: np.ndarray) -> np.ndarray:
        """Return the answers for this rank's run, given one for each of ``values``."""
        return exchanged(self._comm, answers[self._labels], self._received, self._sent)[0]
