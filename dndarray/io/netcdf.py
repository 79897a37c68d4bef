"""netCDF files, with a serial netCDF4. A contiguous variable is written as an HDF5 dataset is."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..distarray.array import DNDarray
from ..layout.layout import Shape
from .containers import (
    checked_chunks,
    checked_dims,
    checked_name,
    default_dims,
    no_such_array,
    only_name,
    write_errors,
)
from .dense import write_dense
from .guarding import library, on_first_rank
from .netcdf_copy import copy_without, variables_of
from .reading import Stored, slices_of
from .replacing import replacing
from .tiles import page_shape, write_in_turns

_ENCODINGS = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned", "dtype"}
_COMPLEX64 = "_PFNC_FLOAT_COMPLEX_TYPE"  # the name that netCDF4 gives it


def _open(path: Path, mode: str = "r", **options: Any) -> Any:
    file = library("netCDF4", "netcdf").Dataset(path, mode, **options)
    file.set_auto_maskandscale(False)
    return file


def _decoded(raw: Any, attributes: dict[str, Any]) -> np.ndarray:
    """Apply fill values and scaling, by xarray's rules."""
    raw = np.asarray(raw)
    if not attributes:
        return raw
    xarray = library("xarray", "netcdf")
    encoded = xarray.Dataset({"values": ("flat", raw.ravel(), dict(attributes))})
    return xarray.decode_cf(encoded)["values"].to_numpy().reshape(raw.shape)


def _least_classic_size(file: Any) -> int:
    """Return the bytes that a netCDF-3 file has at least: its header and its data."""
    word = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4

    def counted(value: Any) -> int:
        return word + -(-(len(value) if isinstance(value, str | bytes) else value.nbytes) // 4) * 4

    def attributes(owner: Any) -> int:
        return 4 + word + sum(counted(k) + 4 + counted(v) for k, v in owner.__dict__.items())

    size = 12 + 3 * word + attributes(file) + sum(counted(name) + word for name in file.dimensions)
    for name, variable in file.variables.items():
        size += counted(name) + (2 + variable.ndim) * word + attributes(variable)
        size += 8 if file.data_model == "NETCDF3_CLASSIC" else 12
        size += int(variable.size) * variable.dtype.itemsize
    return size


def _check_length(file: Any, path: Path) -> None:
    # HDF5 notices a truncated file, but a classic one would read as zeros.
    if file.data_model.startswith("NETCDF3") and path.stat().st_size < _least_classic_size(file):
        raise ValueError(f"{path} is truncated: its variables do not fit in it")


@contextmanager
def open_array(path: Path, *, name: str | None = None) -> Iterator[Stored]:
    """Open a variable. Local."""
    path.open("rb").close()  # the system's errors are plainer than the library's
    with _open(path, auto_complex=True) as file:
        _check_length(file, path)
        variables = dict(variables_of(file))
        if name is None:
            data = [key for key, each in variables.items() if each.dimensions != (each.name,)]
            name = only_name(path, data or list(variables))
        if (variable := variables.get(name.strip("/"))) is None:
            raise no_such_array(path, name, list(variables))
        if variable.dtype is str or type(variable.datatype).__name__ == "VLType":
            raise TypeError(f"{name!r} in {path} holds strings or lists, not numbers")
        encoding = {key: value for key, value in variable.__dict__.items() if key in _ENCODINGS}

        def read(ranges: Sequence[range], out: np.ndarray) -> None:
            out[...] = _decoded(variable[slices_of(ranges) or ...], encoding)

        dtype, chunks = _decoded(np.zeros(1, variable.dtype), encoding).dtype, variable.chunking()
        unit = chunks if isinstance(chunks, list) else page_shape(variable.shape, dtype.itemsize)
        yield Stored(variable.shape, dtype, tuple(unit), read)


def _copy_others(path: Path, draft: Path, name: str) -> tuple[tuple[str, ...], Shape] | None:
    """Start the draft, and return the dimensions and shape of the variable that it leaves out."""
    if not path.exists() or not path.stat().st_size:
        return _open(draft, "w").close()
    with _open(path) as source:
        _check_length(source, path)
        if (old := dict(variables_of(source)).get(name)) is not None:
            with _open(draft, "w", format=source.data_model) as target:
                copy_without(source, target, name)
            return old.dimensions, old.shape
    shutil.copyfile(path, draft)
    return None


def _dimension(group: Any, label: str) -> Any:
    while group is not None and label not in group.dimensions:
        group = group.parent
    return None if group is None else group.dimensions[label]


def _free_label(group: Any, label: str, length: int) -> str:
    while (found := _dimension(group, label)) is not None and len(found) != length:
        label += "_"
    return label


def _define_dimensions(group: Any, dims: Sequence[str], shape: Shape) -> bool:
    """Make the dimensions that the file lacks, and return whether any is unlimited."""
    for label, length in zip(dims, shape, strict=True):
        if (found := _dimension(group, label)) is None:
            group.createDimension(label, length)
        elif len(found) != length and (len(found) or not found.isunlimited()):
            raise ValueError(
                f"dimension {label!r} has length {len(found)} in the file, but the array's axis "
                f"has {length}. Pass other names as dims="
            )
    return any(_dimension(group, label).isunlimited() for label in dims)


def _type_of(file: Any, dtype: np.dtype) -> Any:
    """Return the type under which the file stores ``dtype``."""
    kinds = {"NETCDF4": "biufc", "NETCDF3_64BIT_DATA": "biuf"}.get(file.data_model)
    if not (dtype.kind in kinds if kinds else dtype.kind in "bif" and dtype != np.int64):
        raise TypeError(
            f"a {file.data_model} file cannot hold {dtype}; convert the array with astype, "
            "or save it to a new file"
        )
    if dtype == np.complex64:
        # Left to itself, the library takes the file's complex128 type, and garbles the numbers.
        pair = np.dtype([("r", "f4"), ("i", "f4")])
        return file.cmptypes.get(_COMPLEX64) or file.createCompoundType(pair, _COMPLEX64)
    return np.dtype(np.int8) if dtype.kind == "b" else dtype


def _offset(draft: Path, name: str) -> int:
    with library("h5py", "netcdf").File(draft, "r") as file:
        folder, _, leaf = name.rpartition("/")
        # netCDF renames a variable that is named like a dimension but is not its coordinate.
        return file.get(f"{folder}/_nc4_non_coord_{leaf}", file.get(name)).id.get_offset()


@write_errors()
def _create(
    path: Path, draft: Path, name: str, x: DNDarray, dims: Sequence[str] | None, storage: dict
) -> int | None:
    """Make the variable in the draft, and return where its bytes start if they are contiguous."""
    old = _copy_others(path, draft, name)
    folder, _, leaf = name.rpartition("/")
    with _open(draft, "a", auto_complex=True) as file:
        group = file.createGroup(folder) if folder else file
        if dims is None and old is not None and old[1] == x.shape:
            dims = old[0]
        dims = dims or list(map(partial(_free_label, group), default_dims(name, x), x.shape))
        is_unlimited = _define_dimensions(group, dims, x.shape)
        is_dense = not (storage or is_unlimited or file.data_model.startswith("NETCDF3"))
        kind = _type_of(file, x.dtype)
        variable = group.createVariable(
            leaf, kind, dims, contiguous=is_dense and x.ndim > 0, fill_value=False, **storage
        )
        if x.dtype == bool:
            variable.setncattr("dtype", "bool")  # xarray's convention
        if is_dense:  # the first write allocates all
            variable[(0,) * x.ndim or ...] = np.zeros((), variable.dtype)
    return _offset(draft, name) if is_dense else None


@contextmanager
def _open_to_write(draft: Path, name: str) -> Iterator[Any]:
    with write_errors(), _open(draft, "a", auto_complex=True) as file:
        yield file[name]


def save(
    path: Path,
    x: DNDarray,
    *,
    name: str | None = None,
    dims: Any = None,
    chunks: Any = None,
    compression: str | int | None = None,
) -> None:
    """Add or replace a variable. ``compression`` is "gzip", a gzip level, or one of netCDF4's."""
    name, dims, storage = checked_name(path, name), checked_dims(dims, x), {}
    if x.dtype == np.float16:
        raise TypeError("netCDF has no float16; save x.astype('float32') instead")
    unit = checked_chunks(chunks, x)
    if (chunks is not None or compression) and x.ndim and x.size:
        storage = {"chunksizes": unit, "compression": compression or None}
        if compression and (compression == "gzip" or isinstance(compression, int)):
            level = compression if type(compression) is int else 4
            storage |= {"compression": "zlib", "complevel": level}
    with replacing(path, x.comm) as draft:
        offset = on_first_rank(x.comm, lambda: _create(path, draft, name, x, dims, storage))
        if offset is None:
            write_in_turns(x, partial(_open_to_write, draft, name), unit)
        else:
            write_dense(x, draft, offset)
