from types import SimpleNamespace

import numpy as np
import pytest

from dndarray.layout import automatic
from dndarray.runner import gathering
from dndarray.runner.creation import creation_functions
from dndarray.runner.generators import random_functions
from dndarray.runner.options import options

SMALLEST = 800


@pytest.fixture
def xp(monkeypatch):
    """NumPy as a script gets it, with arrays of 100 floats split, and no gather allowed."""
    monkeypatch.setattr(automatic, "SMALLEST_SPLIT", 1)
    monkeypatch.setattr(gathering, "_warned", set())
    for name, value in {"smallest": SMALLEST, "fewest": SMALLEST / 8, "strict": True}.items():
        monkeypatch.setattr(options, name, value)
    random = SimpleNamespace(**vars(np.random) | random_functions())
    yield SimpleNamespace(**vars(np) | {"fft": np.fft, "random": random} | creation_functions())
    gathering.settle()


@pytest.fixture
def gathers(xp, monkeypatch):
    """Allow gathers."""
    monkeypatch.setattr(options, "strict", False)
