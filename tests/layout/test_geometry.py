"""The integer geometry needs no MPI, so one process can stand in for any number of ranks."""

import gc
import re

import numpy as np
import pytest

from dndarray.layout.cuts import chunk_cuts, even_cuts
from dndarray.layout.grid import Grid
from dndarray.layout.interning import Interned
from dndarray.layout.layout import Layout, split_layout
from dndarray.layout.plan import (
    covers,
    is_local,
    moved_elements,
    plan_boxes,
    plan_move,
    replica_choice,
)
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


def random_layout(rng, shape, world):
    lengths = [(1, 1), (2, 1), (2, 2), (3, 2), (1, 6)][rng.integers(5)]
    grid = Grid(rng.permutation(world)[: np.prod(lengths)].reshape(lengths), world)
    roles = rng.integers(len(shape) + 1, size=2).tolist()
    orders = tuple(tuple(g for g in (1, 0) if roles[g] == axis) for axis in range(len(shape)))
    inner = (
        np.sort(rng.integers(n + 1, size=grid.count(o) - 1))
        for n, o in zip(shape, orders, strict=True)
    )
    return Layout(
        tuple((0, *c.tolist(), n) for c, n in zip(inner, shape, strict=True)), grid, orders
    )


def test_bisecting_finds_what_the_table_of_all_boxes_does():
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(150):
        shape = tuple(rng.integers(6, size=rng.integers(1, 4)).tolist())
        source, target = (random_layout(rng, shape, 6) for _ in "ab")
        verdicts.add(is_local(source, target))
        assert is_local(source, target) == covers(source.bounds, target.bounds)
        for rank in range(6):
            expected = plan_boxes(source.bounds, target.bounds, replica_choice(source), rank)
            assert plan_move(source, target, rank) == expected
    assert verdicts == {True, False}


def test_interning_keeps_the_living_and_forgets_the_dead():
    table, kept = Interned(), set()
    assert table.canonical("kept", kept) is kept
    for key in range(100):
        table.canonical(key, set())
    assert table.canonical("kept", set()) is kept
    assert len(table._entries) == 1
