"""Time the job of examples/climate_anomaly.py, from yearly packed files to a netCDF file.

    python benchmarks/climate.py write FOLDER --gb 2.1
    mpirun -n 2 python benchmarks/climate.py dndarray FOLDER
    python benchmarks/climate.py dask FOLDER --threads 2
    python benchmarks/climate.py compare FOLDER

Both sides run the same xarray code, with the files in the page cache, and imports are not timed.
Dask keeps what is used twice in memory, in bands of latitude.
The figure for memory needs Linux.
"""

import argparse
import re
import runpy
import time
from pathlib import Path

import numpy as np
import xarray as xr

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/climate_anomaly.py"))
YEARS = 30


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def write(options):
    lats = int(np.ceil(np.sqrt(options.gb * 1e9 / (YEARS * 12 * 8 * 2))))
    options.folder.mkdir(exist_ok=True)
    for year in range(YEARS):
        EXAMPLE["write_year"](options.folder, year, lats, 2 * lats)


def with_dndarray(options):
    import dndarray as dnd

    world, stamps = dnd.MPI_WORLD, []

    def stamp():
        world.Barrier()
        stamps.append(time.perf_counter())

    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = memory("VmRSS")
    with dnd.trace() as traffic:
        stamp()
        field = dnd.open_dataset(options.folder / "sst_*.nc", "lat").sst
        stamp()
        peak = max(world.allgather(memory("VmHWM") - before)) / (field.nbytes / world.size)
        results = EXAMPLE["analyse"](field)
        stamp()
        dnd.save(options.folder / "dndarray.nc", results)
        stamp()
    if world.rank == 0:
        parts = "open {:.2f}, analyse {:.2f}, save {:.2f}".format(*np.diff(stamps))
        print(f"dndarray: {stamps[-1] - stamps[0]:.2f} s ({parts}) for {field.nbytes / 1e9:.2f} GB")
        print(f"loading peaked at {peak:.2f} times a rank's share\n\n{traffic}")


def with_dask(options):
    import dask
    import dask.array
    from threadpoolctl import threadpool_limits

    def keep(array):
        return array.chunk({dim: -1 for dim in array.dims if dim != "lat"}).persist()

    with dask.config.set(scheduler="threads", num_workers=options.threads), threadpool_limits(1):
        start = time.perf_counter()
        files = sorted(options.folder.glob("sst_*.nc"))
        field = xr.open_mfdataset(files, chunks={"lat": options.lats}).sst
        results = EXAMPLE["analyse"](keep(field), keep)
        results.to_netcdf(options.folder / "dask.nc")
        print(f"xarray with Dask: {time.perf_counter() - start:.2f} s")


def compare(options):
    with (
        xr.open_dataset(options.folder / "dndarray.nc") as ours,
        xr.open_dataset(options.folder / "dask.nc") as theirs,
    ):
        for start in range(0, ours.sizes["lat"], 32):
            band = {"lat": slice(start, start + 32)}
            xr.testing.assert_allclose(ours[band], theirs[band], atol=1e-9)
    print("The results agree.")


if __name__ == "__main__":
    steps = {"write": write, "dndarray": with_dndarray, "dask": with_dask, "compare": compare}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gb", type=float, default=2.1, help="the size of the decoded values")
    parser.add_argument("--threads", type=int, default=2, help="Dask's")
    parser.add_argument("--lats", type=int, default=38, help="the latitudes in a chunk of Dask's")
    arguments = parser.parse_args()
    xr.DataArray([0]).load()[0]  # xarray imports Dask on first use, if it is installed
    steps[arguments.step](arguments)
