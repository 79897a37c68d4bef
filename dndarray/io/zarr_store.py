"""Write Zarr. Ranks that wrote to one chunk would lose data, so each writes whole chunks."""

import os
import shutil
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..distarray.array import DNDarray
from .containers import checked_chunks, checked_dims, checked_name, default_dims
from .conventions import SCALINGS
from .guarding import check_visible, made_for_all, on_first_rank, warn
from .replacing import draft_beside, replace_folder, surviving
from .tiles import shares_units, write_array
from .zarr_reading import DIMS_IN_VERSION_2, kind_of, metadata_of, refuse_pickles, zarr_library

_FILTERING = threading.Lock()  # two threads that overlap would leave the warning filter behind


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


def _labels(old: Path, name: str, x: DNDarray, dims: Any, version: int) -> dict[str, Any]:
    """Return the names of the axes, and what gives the values their meaning if they keep it."""
    labels: dict[str, Any] = {"attributes": {}, "fill_value": None}
    if metadata_of(old).get("shape") == list(x.shape):
        with suppress(ValueError):  # an array that cannot be read can still be replaced
            refuse_pickles(old)
            array = zarr_library().open_array(old, mode="r", zarr_format=version)
            dims = dims or metadata_of(old).get("dimension_names")
            dims = dims or array.attrs.get(DIMS_IN_VERSION_2)
            if array.dtype.newbyteorder("=") == x.dtype:
                labels = {"attributes": dict(array.attrs), "fill_value": array.fill_value}
    # xarray refuses a group in which one array lacks the names.
    dims = dims or (default_dims(name, x) if name else None)
    if version > 2:
        return labels | {"dimension_names": dims}
    if dims is not None:
        labels["attributes"][DIMS_IN_VERSION_2] = list(dims)
    return labels


def _create(
    draft: Path, path: Path, name: str, x: DNDarray, dims: Any, chunks: Any, compression: Any
) -> None:
    """Make an array without chunks in the directory ``draft``."""
    for folder, kind in [
        *((g, "group") for g in _groups_above(path, name)),
        (path / name, "array"),
    ]:
        if not _is_vacant(folder) and kind_of(folder) != kind:
            raise ValueError(f"{folder} exists and is not a Zarr {kind}, so it is left alone")
    version = metadata_of(surviving(path)).get("zarr_format", 3)
    zarr_library().create_array(
        draft,
        shape=x.shape,
        dtype=x.dtype,
        chunks=chunks,
        compressors=_compressors(compression, version),
        zarr_format=version,
        **_labels(surviving(path / name), name, x, dims, version),
    )


def _open_to_write(draft: Path) -> Any:
    zarr = zarr_library()
    array = zarr.open_array(draft, mode="r+")
    # A chunk that is left out for equalling the fill value would lose the sign of a zero or the
    # bits of a NaN. open_array ignores this setting.
    config = {"write_empty_chunks": True}
    return zarr.Array(zarr.AsyncArray(array.metadata, array.store_path, config))


def _publish(draft: Path, path: Path, name: str) -> None:
    zarr, groups = zarr_library(), _groups_above(path, name)
    for group in filter(_is_vacant, groups):
        zarr.create_group(group, zarr_format=metadata_of(draft)["zarr_format"])
    replace_folder(draft, path / name)
    shutil.rmtree(draft, ignore_errors=True)
    for group in reversed(groups):
        if metadata_of(group).get("consolidated_metadata") or (group / ".zmetadata").exists():
            # The library warns of choices that the store has made.
            with _FILTERING, warnings.catch_warnings(action="ignore"):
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
    draft = made_for_all(x.comm, path.parent, lambda: draft_beside(path))
    try:
        on_first_rank(x.comm, lambda: _create(draft, path, name, x, dims, unit, compression))
        check_visible(draft, x.comm)
        with x.comm.together():
            array = _open_to_write(draft)
        if x.dtype.kind == "f" and (kept := [key for key in SCALINGS if key in array.attrs]):
            warn(
                f"{path / name} keeps its {', '.join(kept)}, which xarray applies to the values "
                "saved now. If these are already decoded, save them under another name"
            )
        write_array(x, unit, array.__setitem__, regroup=shares_units(x.layout, unit))
        on_first_rank(x.comm, lambda: _publish(draft, path, name))
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
