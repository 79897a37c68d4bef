"""Copy a netCDF file without one variable, since the format cannot delete any."""

from collections.abc import Iterator
from typing import Any

from .tiles import tile_bytes, tile_shape, tiles_of, whole


def variables_of(group: Any) -> Iterator[tuple[str, Any]]:
    """Yield the variables in and below a group, with names such as "run/u"."""
    for name, variable in group.variables.items():
        yield f"{group.path}/{name}".lstrip("/"), variable
    for child in group.groups.values():
        yield from variables_of(child)


def _storage_of(variable: Any) -> dict[str, Any]:
    if (filters := variable.filters()) is None:  # a classic file
        return {}
    chunks = variable.chunking()
    storage = {key: filters[key] for key in ("complevel", "shuffle", "fletcher32")}
    storage |= {"contiguous": True} if chunks == "contiguous" else {"chunksizes": chunks}
    codecs = [name for name in ("zlib", "zstd", "bzip2") if filters.get(name)]
    if blosc := filters.get("blosc"):
        codecs, storage["blosc_shuffle"] = [blosc["compressor"]], blosc["shuffle"]
    if szip := filters.get("szip"):
        codecs = ["szip"]
        storage |= {f"szip_{key}": value for key, value in szip.items()} | {"complevel": 4}
    return storage | {"compression": next(iter(codecs), None), "endian": variable.endian()}


def _copy_types(source: Any, target: Any) -> dict[str, Any]:
    types = {}
    for name, kind in source.cmptypes.items():
        types[name] = target.createCompoundType(kind.dtype, name)
    for name, kind in source.vltypes.items():
        types[name] = target.createVLType(kind.dtype, name)
    for name, kind in source.enumtypes.items():
        types[name] = target.createEnumType(kind.dtype, name, kind.enum_dict)
    return types


def _copy_variable(variable: Any, target: Any, types: dict[str, Any]) -> None:
    attributes = dict(variable.__dict__)
    is_plain = variable.dtype is str or variable.datatype is variable.dtype
    copy = target.createVariable(
        variable.name,
        variable.dtype if is_plain else types[variable.datatype.name],
        variable.dimensions,
        fill_value=attributes.pop("_FillValue", None),
        **_storage_of(variable),
    )
    copy.setncatts(attributes)
    for each in (variable, copy):
        each.set_auto_maskandscale(False)
        each.set_auto_chartostring(False)
    chunks = variable.chunking()
    unit = tuple(chunks) if isinstance(chunks, list) else None
    for box, _ in tiles_of(
        whole(variable.shape), tile_shape(variable.shape, tile_bytes() // 8, unit)
    ):
        copy[box or ...] = variable[box or ...]


def _dimensions_of(variable: Any) -> set[tuple[str, str]]:
    return {(dimension.group().path, dimension.name) for dimension in variable.get_dims()}


def copy_without(source: Any, target: Any, name: str) -> None:
    """Copy an open file, but for the variable ``name`` and the dimensions that only it uses."""
    variables = dict(variables_of(source))
    dropped = variables.pop(name)
    unused = _dimensions_of(dropped).difference(*map(_dimensions_of, variables.values()))

    def copy_group(old: Any, new: Any, types: dict[str, Any]) -> None:
        new.setncatts(old.__dict__)
        for label, dimension in old.dimensions.items():
            if (old.path, label) not in unused:
                new.createDimension(label, None if dimension.isunlimited() else len(dimension))
        types = types | _copy_types(old, new)
        for variable in old.variables.values():
            if variable is not dropped:
                _copy_variable(variable, new, types)
        for label, child in old.groups.items():
            copy_group(child, new.createGroup(label), types)

    copy_group(source, target, {})
