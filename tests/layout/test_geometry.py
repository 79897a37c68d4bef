"""The integer geometry needs no MPI, so one process can stand in for any number of ranks."""

import gc
import re

import numpy as np
import pytest

from dndarray.layout.cuts import chunk_cuts, even_cuts
from dndarray.layout.layout import split_layout
from dndarray.layout.plan import moved_elements, plan_move
from dndarray.layout.shards import check_tiling


def test_cuts():
    assert even_cuts(5, [4]) == (0, 2, 3, 4, 5)
    assert even_cuts(6, [2, 2]) == (0, 2, 3, 5, 6)
    assert chunk_cuts(5, [4]) == (0, 2, 4, 5, 5)


def test_a_resplit_for_ten_thousand_ranks():
    ranks = 10_000
    rows, columns = (split_layout((2 * ranks, 3 * ranks), axis, ranks) for axis in (0, 1))
    plan = plan_move(rows, columns, 7)
    assert plan.sends.peers == plan.receives.peers == [r for r in range(ranks) if r != 7]
    assert plan.kept == (np.s_[0:2, 21:24], np.s_[14:16, 0:3])
    assert (plan.sends.corners[-1], plan.sends.shapes[-1]) == ((0, 3 * ranks - 3), (2, 3))
    assert set(moved_elements(rows, columns)[0]) == {6 * (ranks - 1)}


def test_a_plan_leaves_the_garbage_collector_nothing_per_peer():
    rows, columns = (split_layout((2000, 3000), axis, 1000) for axis in (0, 1))
    _, *sides = plan_move(rows, columns, 7)
    gc.collect()
    assert not any(gc.is_tracked(entry) for side in sides for column in side for entry in column)


def test_tilings_are_judged_as_counting_would():
    rng, shape, verdicts = np.random.default_rng(0), (2, 3, 2), set()
    for _ in range(200):
        boxes = np.stack([(cells := np.argwhere(np.ones(shape))), cells + 1], axis=-1)
        for row in rng.integers(len(boxes), size=rng.integers(3)):
            boxes[row] = np.sort(rng.integers(np.add(shape, 1)[:, None], size=(3, 2)))
        counts = np.zeros(shape, int)
        for box in boxes:
            counts[tuple(slice(*span) for span in box)] += 1
        wrong = [tuple(index) for index in np.argwhere(counts != 1).tolist()]
        verdict = ("overlap" if counts[wrong[0]] else "gap") if wrong else "tiling"
        verdicts.add(verdict)
        if wrong:
            with pytest.raises(ValueError, match=re.escape(f"{verdict} at {wrong[0]}")):
                check_tiling(boxes, shape, str)
        else:
            check_tiling(boxes, shape, str)
    assert verdicts == {"overlap", "gap", "tiling"}
