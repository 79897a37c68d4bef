import math

import pytest

from dndarray.fusion import compiler, recorder, tiling


@pytest.fixture(autouse=True)
def fresh_plans(monkeypatch, tmp_path_factory):
    """Plan anew in each test, keep kernels out of the home folder, and compile nothing."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setattr(recorder._tree, "starts", {})
    monkeypatch.setattr(compiler, "PATIENCE", math.inf)
    monkeypatch.setattr(compiler, "_complaints", ["said before"])


@pytest.fixture
def compiled(monkeypatch):
    """Compile each group at once."""
    if not compiler.is_installed():
        pytest.skip("needs Numba")
    monkeypatch.setattr(compiler, "PATIENCE", 0)
    monkeypatch.setattr(compiler, "PATIENCE_PER_GROUP", 0)
    monkeypatch.setattr(compiler, "_failures", failures := [])
    yield
    assert not failures


@pytest.fixture(params=["numpy", "compiled"])
def route(request):
    """Each of the two ways to run a group."""
    if request.param == "compiled":
        request.getfixturevalue("compiled")


@pytest.fixture
def small_tiles(monkeypatch):
    """Cut small arrays into several tiles."""
    monkeypatch.setattr(tiling, "_HOST_TILE_BYTES", 256)
    monkeypatch.setattr(tiling, "_DEVICE_TILE_BYTES", 1024)
