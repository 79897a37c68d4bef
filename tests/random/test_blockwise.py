"""Distributions drawn by rejection."""

import numpy as np
import pytest
from spreading import spread

import dndarray as dnd
from dndarray.random import blockwise
from dndarray.testing import assert_array_equal

DRAWS = {
    "gamma": (2.0, 3.0),
    "beta": (2, 5),
    "poisson": (30,),
    "binomial": (10, 0.3),
    "standard_t": (9,),
    "triangular": (0, 1, 4),
    "dirichlet": ([1, 2, 3],),
    "multinomial": (6, [0.2, 0.8]),
    "multivariate_normal": ([1, -2], [[2, 1], [1, 3]]),
}


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    monkeypatch.setattr(blockwise, "_BLOCK", 64)


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_numpys_moments_and_is_the_same_for_any_split(name):
    whole, *others = (
        getattr(dnd.random.default_rng(1), name)(*DRAWS[name], size=(50, 41), split=split)
        for split in (None, 0, 1)
    )
    for split, x in enumerate(others):
        assert x.split == split
        assert_array_equal(x, whole.numpy())
    ours = whole.numpy()
    theirs = getattr(np.random.default_rng(1), name)(*DRAWS[name], size=(50, 41))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert np.allclose(ours.mean((0, 1)), theirs.mean((0, 1)), atol=0.15 * theirs.std())
    assert np.allclose(ours.std((0, 1)), theirs.std((0, 1)), rtol=0.15)


def test_each_element_follows_its_own_parameter(way):
    rates = np.arange(150.0).reshape(30, 5) * 1e6
    expected = dnd.random.default_rng(2).poisson(rates, (2, 30, 5), split=None).numpy()
    assert np.allclose(expected, rates, rtol=0.01)
    assert_array_equal(dnd.random.default_rng(2).poisson(spread(rates, way), (2, 30, 5)), expected)


def test_a_bad_parameter_on_one_rank_raises_on_all():
    with pytest.raises(ValueError, match="shape < 0"):
        dnd.random.gamma(spread([1.0, 2.0, 3.0, -1.0], "first"))


def test_scalar_and_empty_draws():
    rng = dnd.random.default_rng(3)
    assert rng.poisson().shape == ()
    assert float(rng.gamma(2)) != float(rng.gamma(2))
    assert rng.dirichlet([1, 1]).shape == (2,)
    assert rng.beta(1, 1, (0, 3), split=1).shape == (0, 3)
