"""NumPy's .npy files."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from ..distarray.array import DNDarray
from ..distarray.gates import order_of
from ..layout.layout import Shape
from .dense import DenseArray, write_dense
from .guarding import on_first_rank
from .reading import Stored
from .replacing import replacing
from .tiles import page_shape


def _read_header(file: BinaryIO) -> tuple[Shape, bool, np.dtype]:
    try:
        version = npy_format.read_magic(file)
        if version == (1, 0):
            return npy_format.read_array_header_1_0(file)
        if version in ((2, 0), (3, 0)):  # they differ only in the names of a record's fields
            return npy_format.read_array_header_2_0(file)
        raise ValueError(f"unknown version {version}")
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"{file.name} is truncated or not a .npy file: {error}") from None


@contextmanager
def open_array(path: Path) -> Iterator[Stored]:
    """Open the array of a .npy file. Local."""
    with open(path, "rb") as file:
        shape, is_fortran, dtype = _read_header(file)
        if dtype.hasobject:
            raise ValueError(f"{path} holds pickled objects, which could run code; refusing it")
        if min(shape, default=0) < 0:
            raise ValueError(f"{path} is damaged: its header gives the shape {shape}")
        needed = file.tell() + math.prod(shape) * dtype.itemsize
        if (size := os.fstat(file.fileno()).st_size) < needed:
            raise ValueError(
                f"{path} is truncated: it has {size} bytes, but shape {shape} of {dtype} "
                f"needs {needed}"
            )
        dense = DenseArray(file.fileno(), file.tell(), shape[:: -1 if is_fortran else 1], dtype)
        unit = page_shape(dense.shape, dtype.itemsize or 1)
        yield Stored(shape, dtype, unit, dense.read, is_fortran)


def write(path: Path, x: DNDarray, sync: bool = False) -> None:
    """Write ``x`` to a new file, in Fortran order if it lies so in memory."""
    is_fortran = x.ndim > 1 and order_of(x) == tuple(range(x.ndim))[::-1]

    def write_header() -> int:
        header = {"descr": x.dtype.str, "fortran_order": is_fortran, "shape": x.shape}
        with open(path, "wb") as file:
            npy_format.write_array_header_1_0(file, header)
            file.truncate(file.tell() + x.nbytes)
            return file.tell()

    write_dense(x.T if is_fortran else x, path, on_first_rank(x.comm, write_header), sync)


def save(path: Path, x: DNDarray) -> None:
    """Replace a .npy file."""
    with replacing(path, x.comm) as draft:
        write(draft, x)
