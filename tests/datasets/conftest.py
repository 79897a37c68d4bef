import pytest

import dndarray as dnd


@pytest.fixture
def folder(tmp_path):
    """A directory that all ranks share."""
    yield dnd.MPI_WORLD.bcast(tmp_path)
    dnd.MPI_WORLD.Barrier()
