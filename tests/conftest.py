import pytest
from spreading import WAYS

from communication.settings import settings
from pytest_dndarray.job import launcher_rank

# These tests start launchers of their own, so one run without a launcher is enough.
collect_ignore = [] if launcher_rank() is None else ["launched"]


@pytest.fixture(params=WAYS)
def way(request):
    """Each of the ways to lay an array out; see ``spreading.spread``."""
    return request.param


@pytest.fixture
def small_panels(monkeypatch):
    """Shrink the panel, so that small arrays take the paths of large ones."""
    monkeypatch.setattr(settings, "panel_bytes", 64)
