import pytest
from spreading import WAYS

from communication.settings import settings


@pytest.fixture(params=WAYS)
def way(request):
    """Each of the ways to lay an array out; see ``spreading.spread``."""
    return request.param


@pytest.fixture
def small_panels(monkeypatch):
    """Shrink the panel, so that small arrays take the paths of large ones."""
    monkeypatch.setattr(settings, "panel_bytes", 64)
