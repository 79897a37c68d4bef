"""Boxes of an array that lies in a file in C order, read and written with positioned calls."""

import ctypes
import errno
import math
import mmap
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..distarray.aliasing import dense_strides
from ..distarray.array import DNDarray
from ..layout.layout import Box, Shape
from .guarding import open_shared
from .tiles import page_shape, slivers_units, tile_bytes, tile_shape, tiles_of, whole, write_array

_SKIPPED_GAP = 4096  # bytes; reading through a smaller gap is cheaper than another call
_POPULATE_WRITE = 23  # Linux's advice to make pages writeable now, or to say why that fails
_ONE_WRITER_AT_A_TIME = ("ext4", "xfs")


def read_exactly(descriptor: int, memory: memoryview, offset: int) -> None:
    """Fill ``memory`` from a file."""
    while (count := os.preadv(descriptor, [memory], offset)) < len(memory):
        if not count:
            raise ValueError(f"the file is truncated: it ends before byte {offset + len(memory)}")
        memory, offset = memory[count:], offset + count


def write_exactly(descriptor: int, memory: memoryview, offset: int) -> None:
    """Write all of ``memory`` to a file."""
    while (count := os.pwrite(descriptor, memory, offset)) < len(memory):
        memory, offset = memory[count:], offset + count


def _write_mapped(descriptor: int, memory: memoryview, offset: int) -> None:
    """Do :func:`write_exactly` through a mapping, for which no other writer has to wait."""
    lead = offset % mmap.ALLOCATIONGRANULARITY
    try:
        with mmap.mmap(descriptor, lead + len(memory), offset=offset - lead) as window:
            with suppress(OSError):
                window.madvise(mmap.MADV_HUGEPAGE)
            window.madvise(_POPULATE_WRITE)  # a full disk would otherwise be a SIGBUS
            window[lead:] = memory
    except (OSError, ValueError):
        write_exactly(descriptor, memory, offset)


def _serialises_writes(descriptor: int) -> bool:
    """Return whether the file lies on a local disk that serves one write call at a time."""
    device, mounts = os.fstat(descriptor).st_dev, Path("/proc/self/mountinfo")
    if not mounts.exists():
        return False
    number = f"{os.major(device)}:{os.minor(device)}"
    rows = map(str.split, mounts.read_text(errors="replace").splitlines())
    return any(r[2] == number and r[r.index("-") + 1] in _ONE_WRITER_AT_A_TIME for r in rows)


def copy_bytes(source: int, start: int, target: int, offset: int, length: int) -> None:
    """Copy ``length`` bytes from ``start`` in one file to ``offset`` in another."""
    buffer = memoryview(bytearray(min(length, tile_bytes())))
    for done in range(0, length, tile_bytes()):
        read_exactly(source, buffer[: length - done], start + done)
        write_exactly(target, buffer[: length - done], offset + done)


def reserve(descriptor: int, offset: int, length: int) -> None:
    """Claim disk space where that is quick: writes get faster, and a full disk shows at once."""
    # os.posix_fallocate would touch every block on a file system that lacks the call.
    fallocate = getattr(ctypes.CDLL(None, use_errno=True), "fallocate64", None)
    failed = fallocate and fallocate(descriptor, 0, ctypes.c_int64(offset), ctypes.c_int64(length))
    if failed and (number := ctypes.get_errno()) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise OSError(number, os.strerror(number))


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


class DenseArray(NamedTuple):
    """An array that starts at byte ``offset`` of an open file."""

    descriptor: int
    offset: int
    shape: Shape
    dtype: np.dtype
    maps_long_runs: bool = False

    def _steps(self, ranges: Sequence[range]) -> list[int]:
        pairs = zip(ranges, dense_strides(self.shape), strict=True)
        return [chosen.step * stride * self.dtype.itemsize for chosen, stride in pairs]

    def _run(self, ranges: Sequence[range], gap: int) -> tuple[int, int]:
        """Return the first of the axes that one call covers, and the bytes of such a call."""
        axis, length, steps = len(ranges), self.dtype.itemsize, self._steps(ranges)
        while axis and (len(ranges[axis - 1]) == 1 or steps[axis - 1] - length <= gap):
            axis -= 1
            length += (len(ranges[axis]) - 1) * steps[axis]
        return axis, length

    def _starts(self, ranges: Sequence[range], axes: int) -> list[int]:
        """Return the place in the file of each run; runs differ on the first ``axes`` axes."""
        first = sum(r.start * n for r, n in zip(ranges, dense_strides(self.shape), strict=True))
        starts = np.array(self.offset + first * self.dtype.itemsize)
        for chosen, step in zip(ranges[:axes], self._steps(ranges), strict=False):
            starts = np.add.outer(starts, np.arange(len(chosen)) * step)
        return starts.ravel().tolist()

    def _read_runs(self, ranges: Sequence[range], out: np.ndarray) -> None:
        axis, length = self._run(ranges, _SKIPPED_GAP)
        starts = self._starts(ranges, axis)
        is_direct = out.dtype == self.dtype and out.flags.c_contiguous
        is_direct = is_direct and length * len(starts) == out.nbytes
        memory = _bytes_of(out if is_direct else np.empty(length * len(starts), np.uint8))
        for i, start in enumerate(starts):
            read_exactly(self.descriptor, memory[i * length : (i + 1) * length], start)
        if not is_direct:
            strides = [length * n for n in dense_strides(out.shape[:axis])]
            strides += self._steps(ranges)[axis:]
            out[...] = np.ndarray(out.shape, self.dtype, memory, 0, strides)

    def read(self, ranges: Sequence[range], out: np.ndarray) -> None:
        """Read the elements at ascending ``ranges`` into ``out``, which may have another dtype."""
        axis, length = self._run(ranges, _SKIPPED_GAP)
        elements = tile_bytes() * math.prod(out.shape[axis:]) // length
        for box, _ in tiles_of(whole(out.shape), tile_shape(out.shape, elements)):
            self._read_runs([r[side] for r, side in zip(ranges, box, strict=True)], out[box or ...])

    def write(self, box: Box, data: np.ndarray) -> None:
        """Write ``data`` to a box, and touch no other byte."""
        ranges = [range(side.start, side.stop) for side in box]
        axis, length = self._run(ranges, 0)
        memory = _bytes_of(np.ascontiguousarray(data, self.dtype))
        is_long = length >= tile_bytes() // 4
        write = _write_mapped if self.maps_long_runs and is_long else write_exactly
        for i, start in enumerate(self._starts(ranges, axis)):
            write(self.descriptor, memory[i * length : (i + 1) * length], start)


def write_dense(x: DNDarray, path: Path, offset: int, sync: bool = False) -> None:
    """Write ``x`` in C order into the room from byte ``offset`` of a file that exists."""
    unit = page_shape(x.shape, x.itemsize)
    with open_shared(path, x.comm, sync) as descriptor:
        with x.comm.together():
            if x.comm.rank == 0:
                reserve(descriptor, offset, x.nbytes)
            # Write calls are the quickest way for one rank, but a second would queue behind it.
            maps = x.comm.rank > 0 and x.nbytes > tile_bytes() and _serialises_writes(descriptor)
        stored = DenseArray(descriptor, offset, x.shape, x.dtype, maps)
        write_array(x, unit, stored.write, regroup=slivers_units(x.layout, unit))
