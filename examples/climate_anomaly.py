"""From yearly netCDF files to climatology, anomalies, running means, trend and EOFs, with xarray.

mpirun -n 4 python examples/climate_anomaly.py ["sst_*.nc" VARIABLE OUTPUT.nc]

The variable has the dimensions time, lat and lon. Without arguments, a few small packed files are
written, in which the sea warms by 0.1 K a year, and the results are checked against NumPy's.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

MODES = 2


def analyse(field, keep=lambda array: array):
    """Return the results as a Dataset. A lazy library passes ``keep``, to hold what is reused."""
    months = field.groupby("time.month")
    climatology = keep(months.mean(skipna=False))
    anomaly = keep((months - climatology).drop_vars("month").transpose("time", "lat", "lon"))
    running = anomaly.rolling(time=5, center=True).construct("window").mean("window", skipna=False)

    years = (field.time - field.time[0]) / np.timedelta64(1, "D") / 365.25
    years = years - years.mean()
    trend = keep(xr.dot(years, anomaly, optimize=True) / float(years @ years))
    area = np.cos(np.deg2rad(field.lat)) * trend.notnull()  # only cells without gaps count
    weighted = keep((anomaly * np.sqrt(area)).fillna(0))
    mean = xr.dot(weighted, np.sqrt(area), optimize=True) / area.sum()

    # With far fewer times than cells, the EOFs come from the small matrix of products of times.
    products = xr.dot(weighted, weighted.rename(time="other"), optimize=True)
    small = xr.Dataset({"mean": mean, "products": products}).compute().as_numpy()
    line = np.linalg.qr(np.vander(years.values, 2)).Q
    detrend = np.eye(len(years)) - line @ line.T
    variances, vectors = np.linalg.eigh(detrend @ small.products.values @ detrend)
    singular, series = np.sqrt(variances[: -MODES - 1 : -1]), vectors[:, : -MODES - 1 : -1]
    series = xr.DataArray(series * np.sign(series[0]) / singular, dims=("time", "mode"))
    return xr.Dataset(
        {
            "climatology": climatology,
            "global_mean": small["mean"],
            "smooth": small["mean"].rolling(time=13, center=True).mean(),
            "running": running,
            "trend": trend.assign_attrs(units="K/year"),
            "singular_value": ("mode", singular),
            "eof": xr.dot(series, weighted, optimize=True).where(trend.notnull()),
        }
    )


def write_year(folder, year, lats=20, lons=30):
    """Write twelve months, packed into 16 bits, with the land missing."""
    lat, lon = np.linspace(-85, 85, lats), np.linspace(0, 360, lons, endpoint=False)
    when, north = year + np.arange(12)[:, None, None] / 12, np.sin(np.deg2rad(lat))[:, None]
    kelvin = 288 - 30 * north**2 + 8 * north * np.sin(2 * np.pi * when) + 0.1 * when
    kelvin = kelvin + np.sin(1.7 * when) * np.cos(np.deg2rad(lon)) + np.cos(2.9 * when) * north / 2
    kelvin += np.random.default_rng(year).random(kelvin.shape)
    kelvin[:, np.sin(np.deg2rad(3 * lon)) * np.cos(4 * north) > 0.5] = np.nan
    time = xr.date_range(str(1990 + year), periods=12, freq="MS")
    field = xr.DataArray(kelvin, {"time": time, "lat": lat, "lon": lon}, name="sst")
    field.encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0 + year / 10}
    field.encoding["_FillValue"] = -32768
    field.to_netcdf(folder / f"sst_{1990 + year}.nc")


def main(pattern=None, name="sst", output="results.nc"):
    import dndarray as dnd  # here, so that benchmarks/climate.py can give analyse to Dask alone

    def run(pattern, output):
        with dnd.trace() as traffic:
            # Every rank has all times of its latitudes, so grouping by month sends nothing.
            dnd.save(output, analyse(dnd.open_dataset(pattern, "lat", variables=name)[name]))
        if world.rank == 0:
            with xr.open_dataset(output) as results:
                trend = float(results.trend.mean())
            print(f"trend {trend:+.3f} K a year\n\n{traffic}")

    world = dnd.MPI_WORLD
    if pattern is not None:
        return run(pattern, output)
    # The nodes of a cluster share the working directory, but not /tmp.
    with tempfile.TemporaryDirectory(dir=".") as own:
        folder = Path(world.bcast(own))
        for year in range(world.rank, 8, world.size):
            write_year(folder, year)
        world.Barrier()
        run(folder / "sst_*.nc", folder / output)
        whole = xr.concat(map(xr.load_dataarray, sorted(folder.glob("sst_*.nc"))), "time")
        xr.testing.assert_allclose(xr.load_dataset(folder / output), analyse(whole), atol=1e-9)
        world.Barrier()


if __name__ == "__main__":
    main(*sys.argv[1:])
