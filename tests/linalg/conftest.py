import pytest

from communication.settings import settings


@pytest.fixture(params=["whole", "blocked"])
def either_path(request, monkeypatch):
    """The usual panel, and one that holds three blocks of 3 x 3 real numbers."""
    if request.param == "blocked":
        monkeypatch.setattr(settings, "panel_bytes", 216)


@pytest.fixture
def blocked(monkeypatch):
    """A panel that holds three blocks of 4 x 4 real numbers, and no matrix of order 8."""
    monkeypatch.setattr(settings, "panel_bytes", 384)
