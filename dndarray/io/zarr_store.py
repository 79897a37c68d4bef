"""Zarr directories. Ranks that wrote to one chunk would lose data, so each writes whole chunks."""

import errno
import json
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..distarray.array import DNDarray
from .containers import (
    checked_chunks,
    checked_dims,
    checked_name,
    default_dims,
    no_such_array,
    only_name,
)
from .guarding import library, on_first_rank, system_error
from .reading import Stored, slices_of
from .replacing import draft_beside, replace_folder, surviving
from .tiles import shares_units, write_array

_zarr = partial(library, "zarr", "zarr")
_DIMS_IN_VERSION_2 = "_ARRAY_DIMENSIONS"  # xarray's convention


def _metadata(folder: Path) -> dict[str, Any]:
    """Return what a directory says of itself; nothing if it is not a Zarr array or group."""
    for file, kind in (("zarr.json", None), (".zarray", "array"), (".zgroup", "group")):
        if (folder / file).is_file():
            return {"node_type": kind} | json.loads((folder / file).read_bytes())
    return {}


def _kind(folder: Path) -> str | None:
    return _metadata(folder).get("node_type")


def _names(group: Path) -> list[str]:
    kinds = {child: _kind(child) for child in group.iterdir() if child.is_dir()}
    names = [child.name for child, kind in kinds.items() if kind == "array"]
    groups = [child for child, kind in kinds.items() if kind == "group"]
    return names + [f"{child.name}/{name}" for child in groups for name in _names(child)]


def _refuse_pickles(folder: Path) -> None:
    codecs = [_metadata(folder).get(key) for key in ("codecs", "filters", "compressor")]
    if "pickle" in json.dumps(codecs).lower():
        raise ValueError(f"{folder} holds pickled objects, which could run code; refusing it")


@contextmanager
def open_array(path: Path, *, name: str | None = None) -> Iterator[Stored]:
    """Open the array at ``path``, or one of the group there. Local."""
    zarr, path = _zarr(), surviving(path)
    if not path.exists():
        raise system_error(errno.ENOENT, path)
    if _kind(path) is None:
        raise ValueError(f"{path} is not a Zarr array or group")
    if name is None and _kind(path) == "group":
        name = only_name(path, _names(path))
    folder = path if name is None else surviving(path / checked_name(path, name))
    if _kind(folder) != "array":
        raise no_such_array(path, name or "", _names(path))
    _refuse_pickles(folder)
    array = zarr.open_array(folder, mode="r", zarr_format=_metadata(folder)["zarr_format"])

    def read(ranges: Sequence[range], out: np.ndarray) -> None:
        try:
            out[...] = array[slices_of(ranges)]
        except (MemoryError, OSError):
            raise
        except Exception as error:  # each codec has its own
            raise ValueError(f"a chunk of {folder} is truncated or damaged: {error}") from error

    yield Stored(array.shape, array.dtype, array.chunks, read)


def _is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def _groups_above(path: Path, name: str) -> list[Path]:
    return [path / parent for parent in reversed(Path(name).parents)]


def _compressors(compression: str | int | None, version: int) -> Any:
    if compression == "auto" or not compression:
        return compression or None
    codec, level = ("gzip", compression) if type(compression) is int else (compression, 4)
    if codec not in ("gzip", "zstd"):
        raise ValueError(f"compression must be 'gzip', 'zstd', a gzip level or None: {codec!r}")
    if version == 2:
        return {"id": codec, "level": level}
    return {"name": codec, "configuration": {"level": level}}


def _dims_in_place_of(old: Path, name: str, x: DNDarray) -> Sequence[str] | None:
    """Return names for the axes, since xarray refuses a group in which one array lacks them."""
    if _metadata(old).get("shape") == list(x.shape):
        labels = old / ".zattrs"
        attributes = json.loads(labels.read_bytes()) if labels.is_file() else {}
        if dims := _metadata(old).get("dimension_names") or attributes.get(_DIMS_IN_VERSION_2):
            return dims
    return default_dims(name, x) if name else None


def _create(
    draft: Path, path: Path, name: str, x: DNDarray, dims: Any, chunks: Any, compression: Any
) -> None:
    """Make an array without chunks in the directory ``draft``."""
    for folder, kind in [
        *((g, "group") for g in _groups_above(path, name)),
        (path / name, "array"),
    ]:
        if not _is_vacant(folder) and _kind(folder) != kind:
            raise ValueError(f"{folder} exists and is not a Zarr {kind}, so it is left alone")
    version = _metadata(surviving(path)).get("zarr_format", 3)
    dims = dims or _dims_in_place_of(surviving(path / name), name, x)
    labels = {"dimension_names": dims}
    if version == 2:
        attributes = None if dims is None else {_DIMS_IN_VERSION_2: list(dims)}
        labels = {"attributes": attributes, "fill_value": None}
    _zarr().create_array(
        draft,
        shape=x.shape,
        dtype=x.dtype,
        chunks=chunks,
        compressors=_compressors(compression, version),
        zarr_format=version,
        **labels,
    )


def _publish(draft: Path, path: Path, name: str) -> None:
    zarr, groups = _zarr(), _groups_above(path, name)
    for group in filter(_is_vacant, groups):
        zarr.create_group(group, zarr_format=_metadata(draft)["zarr_format"])
    replace_folder(draft, path / name)
    shutil.rmtree(draft, ignore_errors=True)
    for group in reversed(groups):
        if _metadata(group).get("consolidated_metadata") or (group / ".zmetadata").exists():
            with warnings.catch_warnings(action="ignore"):  # of choices that the store has made
                zarr.consolidate_metadata(group)


def save(
    path: Path,
    x: DNDarray,
    *,
    name: str | None = None,
    dims: Any = None,
    chunks: Any = None,
    compression: str | int | None = "auto",
) -> None:
    """Replace the array at ``path``, or add or replace the array ``name`` in the group there."""
    name = "" if name is None else checked_name(path, name)
    dims, unit = checked_dims(dims, x), checked_chunks(chunks, x)
    path = Path(os.path.realpath(path))
    draft = on_first_rank(x.comm, lambda: draft_beside(path))
    try:
        on_first_rank(x.comm, lambda: _create(draft, path, name, x, dims, unit, compression))
        with x.comm.together():
            # A chunk that is left out would lose the sign of a zero.
            array = _zarr().open_array(draft, mode="r+", config={"write_empty_chunks": True})
        write_array(x, unit, array.__setitem__, regroup=shares_units(x.layout, unit))
        on_first_rank(x.comm, lambda: _publish(draft, path, name))
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
