import os

import numpy as np
import pytest
from on_disk import assert_all_raise, once
from spreading import ramp

import dndarray as dnd
from dndarray.testing import assert_array_equal

netCDF4 = pytest.importorskip("netCDF4")
xarray = pytest.importorskip("xarray")

ENCODED = {
    "filled": ("i2", {"_FillValue": np.int16(3)}),
    "missing": ("f4", {"missing_value": np.float32(5)}),
    "scaled": ("i2", {"_FillValue": np.int16(2), "scale_factor": np.float32(0.1)}),
    "shifted": ("i4", {"scale_factor": 0.5, "add_offset": 273.15}),
    "unsigned": ("i1", {"_Unsigned": "true"}),
    "time": ("f8", {"units": "days since 2000-01-01"}),
}


def write_sample(path, kind="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.title = "run 1"
        file.createDimension("t", None)
        file.createDimension("x", 4)
        file.createVariable("x", "f8", "x")[:] = ramp(4)
        if kind == "NETCDF4":
            file.createVariable("label", str, "x")[:] = np.array(list("abcd"), object)
        for name, (dtype, attributes) in ENCODED.items():
            variable = file.createVariable(
                name, dtype, ("t", "x"), zlib=True, fill_value=attributes.get("_FillValue")
            )
            variable.setncatts({k: v for k, v in attributes.items() if k != "_FillValue"})
            variable.set_auto_maskandscale(False)
            variable[:] = ramp(5, 4, dtype=dtype) - 4


def read_with_xarray(path):
    return once(xarray.load_dataset, path, decode_times=False)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_fill_values_and_scaling_are_applied_as_xarray_does(folder, kind):
    once(write_sample, folder / "x.nc", kind)
    expected = read_with_xarray(folder / "x.nc")
    for name in ENCODED:
        assert_array_equal(dnd.load(folder / "x.nc", name, split=0), expected[name].values)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT_OFFSET"])
def test_replacing_a_variable_keeps_all_else(folder, kind):
    path = folder / "x.nc"
    once(write_sample, path, kind)
    before = read_with_xarray(path)
    dnd.save(path, dnd.array(ramp(5, 4), split=1), "scaled")
    dnd.save(path, dnd.array(ramp(4, 2), split=0), "new", dims=("x", "y"))
    expected = before.assign(scaled=(("t", "x"), ramp(5, 4)), new=(("x", "y"), ramp(4, 2)))
    xarray.testing.assert_identical(read_with_xarray(path), expected)


def test_dimensions_are_shared_by_name(folder):
    path = folder / "x.nc"
    dnd.save(path, ramp(3, 2), "u", dims=("y", "x"))
    dnd.save(path, ramp(2), "x", dims="x")
    assert_array_equal(dnd.load(path), ramp(3, 2))
    assert read_with_xarray(path).u.sel(x=2).values.tolist() == [2, 4, 6]
    assert_all_raise(ValueError, "'x' has length 2", dnd.save, path, ramp(5), "v", dims="x")
    dnd.save(path, dnd.array(ramp(2), split=0), "y", dims="x")
    assert_array_equal(dnd.load(path, "y"), ramp(2))


@pytest.mark.parametrize("kind", ["CLASSIC", "64BIT_OFFSET", "64BIT_DATA"])
def test_a_truncated_classic_file_is_not_read_as_zeros(folder, kind):
    path = folder / "x.nc"
    once(write_sample, path, f"NETCDF3_{kind}")
    assert dnd.load(path, "x").shape == (4,)
    once(lambda: os.truncate(path, path.stat().st_size - 1))
    assert_all_raise(ValueError, "truncated", dnd.load, path, "time")


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_both_complex_types_share_a_file(folder, compression):
    path, names = folder / "x.nc", ("complex128", "complex64", "run/complex64", "complex64")
    for name in names:
        data = (ramp(5) * (1 + 2j)).astype(name.removeprefix("run/"))
        dnd.save(path, dnd.array(data, split=0), name, compression=compression)
    for name in names:
        expected = (ramp(5) * (1 + 2j)).astype(name.removeprefix("run/"))
        assert_array_equal(dnd.load(path, name, split=0), expected)


def test_a_classic_file_says_which_dtype_it_lacks(folder):
    once(write_sample, folder / "x.nc", "NETCDF3_CLASSIC")
    assert_all_raise(TypeError, "cannot hold int64.*astype", dnd.save, folder / "x.nc", [1], "u")
