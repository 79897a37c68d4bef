"""The paths that only pieces of some size take: pooled buffers, strips and torch on the host."""

import tracemalloc

import numpy as np
import pytest
from spreading import WORLD, check

import dndarray as dnd
from communication import pool
from communication.settings import settings
from dndarray.testing import assert_array_equal

DATA = np.random.default_rng(0).random((768, 600))


@pytest.mark.parametrize("source", [0, 1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_resplits(source, order):
    x = dnd.array(DATA, split=source, order=order)
    for target in None, 1 - source:
        assert_array_equal(x.resplit(target).copy("C"), DATA)


@pytest.mark.parametrize("way", ["first", "transposed", "uneven"])
def test_kernels_that_torch_serves(way):
    check(lambda xp, x: (xp.sin(x), xp.cos(x, out=x)), way, DATA, rtol=1e-15)
    check(lambda xp, x: (x.cumsum(1), (x * 9).astype(int).cumsum()), way, DATA, rtol=1e-13)


@pytest.mark.skipif(settings.kernels != "auto", reason="the pool is host memory")
def test_the_pool_never_hands_out_memory_in_use():
    x = dnd.array(DATA, split=0)
    kept = [(x + 1)[1:], (x + 2).larray]
    for _ in range(3):
        x * 0
    assert_array_equal(kept[0], DATA[1:] + 1)
    np.testing.assert_array_equal(kept[1].numpy(), (DATA + 2)[x.lslices])


def test_a_resplit_needs_at_most_twice_the_piece():
    x = dnd.array(DATA, split=0)
    pool.release()
    tracemalloc.start()
    x.resplit(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 2 * DATA.nbytes / WORLD.size
