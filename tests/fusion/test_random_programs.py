import os

import numpy as np
import pytest
from random_programs import random_program
from spreading import WAYS, WORLD, spread

import dndarray as dnd
from dndarray.testing import assert_array_equal

# For a longer search: FUSION_SEEDS=0:2000
FIRST, LAST = map(int, os.environ.get("FUSION_SEEDS", "0:28").split(":"))


def run(seed, enabled=True):
    inputs, text, _ = random_program(seed)
    ways = [WAYS[seed % 7], WAYS[seed % 7], WAYS[seed // 7 % 7]]
    names = {name: spread(x, way) for (name, x), way in zip(inputs.items(), ways, strict=True)}
    kept = []

    class Names(dict):
        """On some ranks, no named result ever dies."""

        def __setitem__(self, name, value):
            kept.extend([value] * (WORLD.rank % 2))
            super().__setitem__(name, value)

    names = Names(names)
    with np.errstate(all="ignore"), dnd.fused(enabled=enabled):
        exec(text, {"xp": dnd, "np": np}, names)
    return names


def check_program(seed):
    _, text, expected = random_program(seed)
    actual = run(seed)
    for name, value in expected.items():
        assert_array_equal(actual[name], value, err_msg=f"{name} after\n{text}")
    return actual


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_results_are_numpys_and_lie_like_eager_ones(seed, small_tiles):
    actual, eager = check_program(seed), run(seed, enabled=False)
    assert {n: x.layout for n, x in actual.items()} == {n: x.layout for n, x in eager.items()}


@pytest.mark.parametrize("seed", range(FIRST, LAST, 4))
def test_compiled_results_are_numpys(seed, small_tiles, compiled):
    check_program(seed)
