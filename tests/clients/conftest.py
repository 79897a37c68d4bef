"""Run a client on NumPy arrays and on split ones, and compare results and traffic."""

import os

import numpy as np
import pytest

import dndarray as dnd

RANKS = 3

if dnd.MPI_WORLD.size == RANKS:
    os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is imported


class Unimported(pytest.Module):
    def collect(self):
        pytest.skip(f"the clients are slow to import, so they are tested on {RANKS} ranks only")


def pytest_pycollect_makemodule(module_path, parent):
    if dnd.MPI_WORLD.size != RANKS:
        return Unimported.from_parent(parent, path=module_path)
    return None


@pytest.fixture(params=[None, 0], ids=["split_inputs", "split_by_default"])
def default_split(request):
    before = dnd.get_default_split()
    dnd.set_default_split(request.param)
    yield
    dnd.set_default_split(before)


def leaves(result):
    """Yield the arrays and numbers in tuples, lists and xarray's containers."""
    if hasattr(result, "data_vars"):
        result = list(result.data_vars.values())
    if isinstance(result, tuple | list):
        for part in result:
            yield from leaves(part)
    else:
        yield result.data if hasattr(result, "dims") else result


@pytest.fixture
def compare(default_split):
    """Check ``function(*arrays)`` against its result on NumPy arrays, and what it communicates.

    Traffic is counted in units of the first input. A rank receives less than ``moves`` in all, and
    no single gather brings it more than ``gathers``; a gather of the input would bring 2/3. A
    result that is larger than a tenth of the input must be split.
    """

    def check(function, *inputs, moves=0.1, gathers=0.1, split=0):
        __tracebackhide__ = True
        expected = list(leaves(function(*(data.copy() for data in inputs))))
        arrays = [dnd.array(data, split=split) for data in inputs]
        with dnd.trace() as traffic:
            results = list(leaves(function(*arrays)))
        for found, wanted in zip(results, expected, strict=True):
            if np.size(wanted) > inputs[0].size / 10:
                assert isinstance(found, dnd.DNDarray) and found.split is not None
            np.testing.assert_allclose(np.asarray(found), wanted, 1e-6, 1e-8, strict=True)
        gathered = [e.bytes_received for e in traffic.events if "gather" in e.call.lower()]
        assert max(gathered, default=0) <= gathers * inputs[0].nbytes, traffic
        assert traffic.bytes_received <= moves * inputs[0].nbytes, traffic

    return check
