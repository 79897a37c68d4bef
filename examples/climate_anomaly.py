"""The global mean temperature anomaly of a netCDF file, with xarray on a split array.

mpirun -n 4 python examples/climate_anomaly.py [FILE.nc [VARIABLE]]

The variable, "tas" by default, has the dimensions time, lat and lon. Without a file, a small
synthetic one is written, in which the world warms by 0.3 K a year.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

import dndarray as dnd

world = dnd.MPI_WORLD


def global_anomaly(field):
    """Return the area-weighted mean of the departures from each calendar month's mean."""
    months = field.groupby("time.month")
    anomaly = months - months.mean()
    return anomaly.weighted(np.cos(np.deg2rad(field.lat))).mean(("lat", "lon"))


def analyse(path, name="tas"):
    with xr.open_dataset(path) as file:  # lazy: xarray reads only the coordinates
        stored = file[name]
        with dnd.trace() as traffic:
            # Every rank has all times of its latitudes, so grouping by month sends nothing.
            data = dnd.load(path, name, split=stored.get_axis_num("lat"))
            series = global_anomaly(stored.copy(data=data)).as_numpy()
        if world.rank == 0:  # only this check needs the whole field in one process
            xr.testing.assert_allclose(series, global_anomaly(stored.load()), atol=1e-3)
            print(f"{dict(stored.sizes)} on {world.size} ranks, as xarray finds with NumPy:")
            for year, value in series.groupby("time.year").mean().to_series().items():
                print(f"{year}  {value:+.2f} K")
            print(f"\n{traffic}")
    world.Barrier()


def write_synthetic(path):
    coords = {
        "time": xr.date_range("2001-01-01", periods=60, freq="MS"),
        "lat": np.arange(-85.0, 90, 10),
        "lon": np.arange(0.0, 360, 10),
    }
    years, lat = np.arange(60)[:, None, None] / 12, np.deg2rad(coords["lat"])[:, None]
    seasons = -12 * np.sin(lat) * np.cos(2 * np.pi * years)
    noise = np.random.default_rng(0).normal(size=(60, 18, 36))
    kelvin = 255 + 45 * np.cos(lat) + seasons + 0.3 * years + noise
    kelvin[noise > 2] = np.nan  # missing observations
    xr.DataArray(kelvin, coords, list(coords), "tas").to_netcdf(path)


def analyse_synthetic():
    # The nodes of a cluster share the working directory, but not /tmp.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        path = Path(world.bcast(folder)) / "synthetic.nc"
        if world.rank == 0:
            write_synthetic(path)
        world.Barrier()
        analyse(path)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        analyse(*sys.argv[1:3])
    else:
        analyse_synthetic()
