"""Let only rank 0 report."""

import os
from typing import Any, TextIO

import pytest

from .job import joined_world, launcher_rank


def _is_silent() -> bool:
    world = joined_world()
    return world is not None and world.rank > 0


class _Gate:
    """A stream that holds its text back until it is known whether the run uses dndarray."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._held: list[str] | None = [] if launcher_rank() else None

    def write(self, text: str) -> None:
        if self._held is not None:
            self._held.append(text)
        elif not _is_silent():
            self._stream.write(text)

    def release(self) -> None:
        text, self._held = "".join(self._held or ()), None
        self.write(text)
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class OneTerminal:
    """Silences the other ranks. In a run without dndarray each keeps its own report."""

    _gate: _Gate | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if session.config.pluginmanager.has_plugin("terminalreporter"):
            writer: Any = session.config.get_terminal_writer()
            writer._file = self._gate = _Gate(writer._file)

    def pytest_runtest_logfinish(self) -> None:
        if self._gate:
            self._gate.release()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.pytest_runtest_logfinish()
        plugin: Any
        for plugin in session.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML" and _is_silent():  # --junitxml names one file
                plugin.logfile = os.devnull
