"""Write CSV: each rank spells out its rows, and then copies the text to its place in the file."""

import csv
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from communication import Communicator

from ..backend import download
from ..distarray.array import DNDarray
from ..distarray.gates import read_piece
from ..movement.remap import in_rank_order
from .dense import copy_bytes
from .guarding import open_shared, opened_by_all
from .replacing import replacing
from .tiles import tile_bytes

_BYTES_PER_NUMBER = 64  # as a Python object in a list


def _write_rows(text: IO[str], x: DNDarray, delimiter: str, header: Sequence[str] | None) -> None:
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    if header is not None and x.comm.rank == 0:
        writer.writerow(header)
    columns = x.shape[1] if x.ndim == 2 else 1
    step = max(1, tile_bytes() // _BYTES_PER_NUMBER // columns)
    for start in range(0, x.lshape[0], step):
        rows = download(read_piece(x)[start : start + step], "file").reshape(-1, columns)
        writer.writerows((rows.astype(np.uint8) if x.dtype == bool else rows).tolist())


def save(
    path: Path, x: DNDarray, *, delimiter: str | None = None, header: Sequence[str] | None = None
) -> None:
    """Replace a CSV file. Numbers get as many digits as it takes to read them back exactly."""
    if x.ndim not in (1, 2) or x.shape[1:] == (0,):
        raise ValueError(f"CSV holds one or more columns, but the array has shape {x.shape}")
    columns = x.shape[1] if x.ndim == 2 else 1
    if header is not None and (isinstance(header, str) or len(header) != columns):
        raise ValueError(f"header must be a list of {columns} names, but it is {header!r}")
    delimiter = delimiter or ("\t" if path.suffix.lower() == ".tsv" else ",")
    x = in_rank_order(x, 0)
    write_in_rank_order(path, x.comm, lambda text: _write_rows(text, x, delimiter, header))


def write_in_rank_order(path: Path, comm: Communicator, write: Callable[[IO[str]], None]) -> None:
    """Replace a file by the texts that the ranks write, one after the other."""
    with replacing(path, comm) as draft, open_shared(draft, comm) as target:
        with comm.together():
            scratch = tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=draft.parent)  # noqa: SIM115
        with opened_by_all(comm, scratch) as text:
            with comm.together():
                write(text)
                text.flush()
            lengths = comm.allgather(text.tell())
            with comm.together():
                copy_bytes(text.fileno(), 0, target, sum(lengths[: comm.rank]), lengths[comm.rank])
