"""Join the ranks' figures into a table by line."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from .lines import Place, label, source
from .recorder import Recording

_LONGEST = 30  # rows
_SOURCE_WIDTH = 60


class Row(NamedTuple):
    """One of the user's lines. Times are seconds, as the mean over the ranks."""

    file: str
    line: int
    compute: float
    transfer: float
    waiting: float
    bytes: int  # that all ranks together have received from others
    peak_memory: int  # the resident bytes of the fullest rank
    imbalance: float  # how much longer than the mean the slowest rank has computed
    slowest_rank: int

    @property
    def seconds(self) -> float:
        """The whole time of this line."""
        return self.compute + self.transfer + self.waiting


def _figures(recordings: list[Recording]) -> dict[Place, np.ndarray]:
    """Return the three times, the bytes and the memory of each line, with a row for each rank."""
    figures: dict[Place, np.ndarray] = defaultdict(lambda: np.zeros((len(recordings), 5)))
    for i, recording in enumerate(recordings):
        for (place, _), tally in recording.tallies.items():
            own, received = figures[place][i], sum(size for _, size in tally.calls.values())
            own[:4] += tally.compute, tally.transfer, tally.waiting, received
            own[4] = max(own[4], tally.memory)
    return figures


def _row(place: Place, figures: np.ndarray, recordings: list[Recording]) -> Row:
    compute, transfer, waiting = figures[:, :3].mean(0).tolist()
    sizes, slowest = (int(figures[:, 3].sum()), int(figures[:, 4].max())), figures[:, 0].argmax()
    imbalance = max(float(figures[slowest, 0]) - compute, 0.0)
    return Row(*place, compute, transfer, waiting, *sizes, imbalance, recordings[slowest].rank)


def rows_of(recordings: list[Recording]) -> list[Row]:
    """Return the lines on which time was spent, the slowest first."""
    rows = [_row(place, each, recordings) for place, each in _figures(recordings).items()]
    return sorted((row for row in rows if row.seconds), key=lambda row: -row.seconds)


def size_text(nbytes: float) -> str:
    """Return a number of bytes in decimal units."""
    rounded = int(float(f"{nbytes:.3g}"))
    power = min((len(str(rounded)) - 1) // 3, 4)
    return f"{rounded / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def _cells(name: str, row: Row, text: str) -> list[str]:
    times = (f"{1e3 * each:,.1f}" for each in (row.compute, row.transfer, row.waiting))
    imbalance = f"{1e3 * row.imbalance:,.1f}"
    imbalance += "" if imbalance == "0.0" else f" (rank {row.slowest_rank})"
    text = text if len(text) <= _SOURCE_WIDTH else f"{text[: _SOURCE_WIDTH - 3]}..."
    return [name, *times, size_text(row.bytes), size_text(row.peak_memory), imbalance, text]


def table(recordings: list[Recording], ranks: int) -> str:
    """Return the slowest lines and the total, as text."""
    rows, figures = rows_of(recordings), np.stack([*_figures(recordings).values()])
    total = np.column_stack([figures[..., :4].sum(0), figures[..., 4].max(0)])
    cells = [["line", "compute", "transfer", "waiting", "bytes", "peak memory", "imbalance", ""]]
    cells += [_cells(label(row[:2]), row, source(row[:2])) for row in rows[:_LONGEST]]
    rest = f"with {len(rows) - _LONGEST} more lines" if len(rows) > _LONGEST else ""
    cells.append(_cells("total", _row(("", 0), total, recordings), rest))
    first, *widths, _ = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, numbers, widths), text]).rstrip()
        for name, *numbers, text in cells
    ]
    seconds = max(each.end - each.start for each in recordings)
    who = f"{ranks} rank{'s' * (ranks > 1)}. Times are in ms, as the mean over the ranks."
    if len(recordings) < ranks:
        who = f"rank {recordings[0].rank} alone, since an error ended the block. Times are in ms."
    return "\n".join([f"Profile of {seconds:.3f} s on {who}", *lines])
