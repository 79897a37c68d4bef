"""How to test your own code. The fixtures ``split`` and ``comm`` come with dndarray.

mpirun -n 3 python -m pytest --with-mpi examples/test_standardise.py
"""

import numpy as np
import pytest

import dndarray as dnd
from dndarray.testing import assert_allclose, assert_array_equal

DATA = np.random.default_rng(0).random((7, 3))  # seeded, so that all ranks have the same


def standardise(x):
    """The code under test, which takes NumPy arrays too."""
    spread = x.std(axis=0)
    if (spread == 0).any():
        raise ValueError("a column is constant")
    return (x - x.mean(axis=0)) / spread


@pytest.mark.parametrize("rows", [2, 7])  # fewer rows than ranks, and uneven pieces
def test_matches_numpy(rows, split):
    x = dnd.array(DATA[:rows], split=split)
    assert_allclose(standardise(x), standardise(DATA[:rows]), atol=1e-12)


def test_a_constant_column_is_refused_on_every_rank(split):
    with pytest.raises(ValueError, match="constant"):
        standardise(dnd.ones((5, 2), split=split))


@pytest.mark.mpi(min_size=2)
def test_only_summaries_travel():
    x = dnd.array(DATA, split=0)
    with dnd.trace() as traffic:
        standardise(x)
    assert set(traffic.collectives) == {"Allreduce"}


def test_pieces_may_differ_in_size(comm):
    x = dnd.array(DATA[: comm.rank + 2], is_split=0)
    whole = np.vstack([DATA[: rank + 2] for rank in range(comm.size)])
    assert_allclose(standardise(x), standardise(whole), atol=1e-12)


@pytest.mark.mpi
def test_the_result_survives_a_file(mpi_tmp_path):  # a folder that all ranks share
    z = standardise(dnd.array(DATA, split=0))
    dnd.save(mpi_tmp_path / "z.npy", z)
    assert_array_equal(dnd.load(mpi_tmp_path / "z.npy", split=1), z)
