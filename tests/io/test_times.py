"""Dates and durations in every format."""

import numpy as np
import pytest
from on_disk import assert_all_raise, once

import dndarray as dnd

DTYPES = ["M8[ns]", "M8[D]", "M8[M]", "m8[ms]", "m8[h]"]


def sample(dtype):
    counts = np.array([3, -40, 0, 2**60 + 1 if "ns" in dtype else 500, 7])
    return np.where(counts == 0, np.array("NaT", dtype), counts.astype(dtype))


def assert_same(found, expected):
    found = found.numpy() if isinstance(found, dnd.DNDarray) else found
    assert found.dtype == expected.dtype
    assert found.view("i8").tolist() == expected.view("i8").tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_and_checkpoints_give_them_back(folder, dtype):
    data = sample(dtype)
    x = dnd.array(data, split=0)
    dnd.save(folder / "x.npy", x)
    dnd.save(folder / "x.csv", x)
    dnd.savez_compressed(folder / "x.npz", t=x)
    dnd.save_checkpoint(folder / "run", {"t": x})
    assert_same(np.load(folder / "x.npy"), data)
    assert_same(np.loadtxt(folder / "x.csv", dtype), data)
    assert_same(dnd.load(folder / "x.npy", split=0), data)
    assert_same(dnd.load(folder / "x.csv", dtype=dtype, split=0), data)
    assert_same(dnd.load(folder / "x.npz", "t", split=0), data)
    assert_same(dnd.load_checkpoint(folder / "run")["t"], data)


@pytest.mark.filterwarnings("ignore:Failed to open Zarr store with consolidated")
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("suffix", "module"), [("h5", "h5py"), ("nc", "netCDF4"), ("zarr", "zarr")]
)
def test_the_containers_libraries_read_them(folder, suffix, module, compression):
    library, xarray = pytest.importorskip(module), pytest.importorskip("xarray")
    path, saved = folder / f"x.{suffix}", {f"t{i}": sample(t) for i, t in enumerate(DTYPES)}

    def read():
        with library.File(path) if suffix == "h5" else xarray.open_dataset(path) as file:
            return {name: np.asarray(file[name][...]) for name in saved}

    for name, data in saved.items():
        dnd.save(path, dnd.array(data, split=0), name, compression=compression)
        assert_same(dnd.load(path, name, split=0), data)
    for name, found in once(read).items():
        assert_same(found.astype(saved[name].dtype), saved[name])


def test_xarrays_times_load_as_times_if_asked(folder):
    pytest.importorskip("netCDF4")
    xarray, path = pytest.importorskip("xarray"), folder / "x.nc"
    days = np.array(["2024-02-29T12", "NaT", "1999-01-01"], "M8[s]")
    encoding = {"t": {"units": "days since 2000-01-01", "dtype": "f8"}}
    once(lambda: xarray.Dataset({"t": ("x", days)}).to_netcdf(path, encoding=encoding))
    assert_same(dnd.load(path, dtype="M8[s]", split=0), days)
    assert dnd.load(path)[2] == -365
    assert_all_raise(TypeError, "are not timedelta64", dnd.load, path, dtype="m8[s]")
    assert_all_raise(TypeError, "no unit for timedelta64", dnd.save, path, sample("m8[Y]"), "t")


def test_a_single_time_is_cast_as_by_astype(folder):
    pytest.importorskip("h5py")
    dnd.save(folder / "x.h5", np.array(5, "M8[s]"), "t")
    assert dnd.load(folder / "x.h5", dtype=int) == 5


def test_text_must_say_what_time_it_means(folder):
    path = folder / "x.csv"
    once(path.write_text, "day\n2024-01-31\n45356\n")
    assert_all_raise(ValueError, "line 2: .*datetime64", dnd.load, path)
    assert_all_raise(ValueError, "line 3: .*ISO 8601", dnd.load, path, dtype="M8[D]")
    assert_all_raise(TypeError, "unit of time", dnd.load, path, dtype="M8")
