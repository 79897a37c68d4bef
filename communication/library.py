"""Load the MPI library, and refuse a launcher that does not belong to it."""

import os

try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    raise ImportError(
        "dndarray needs an MPI library, and mpi4py could not load one. On a laptop, run "
        "`pip install mpich` (dndarray's `mpich` extra). On a cluster, load the site's MPI "
        "(`module load ...`) or point MPI4PY_LIBMPI at its libmpi file."
    ) from error

__all__ = ["IS_MPICH", "MPI", "launcher_size", "library_name", "refuse_split_world"]

IS_MPICH = MPI.get_vendor()[0] == "MPICH"

# SLURM_NTASKS is left out: it describes the allocation, not this launch.
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def library_name() -> str:
    """Return the name and version of the loaded MPI library."""
    return " ".join(MPI.Get_library_version().strip("\0").splitlines()[0].split(",")[0].split())


def launcher_size() -> tuple[str, int] | None:
    """Return the launcher's variable for the number of processes, and its value."""
    for name in _SIZE_VARIABLES:
        if os.environ.get(name, "").isdigit():
            return name, int(os.environ[name])
    return None


def refuse_split_world() -> None:
    """Raise if the launcher started several processes that each think they are alone."""
    name, started = launcher_size() or ("", 1)
    if started > 1 and MPI.COMM_WORLD.size == 1:
        raise RuntimeError(
            f"the launcher started {started} processes ({name}={started}), but MPI sees a world "
            f"of one rank, so each would compute everything alone. The launcher does not belong "
            f"to the loaded MPI library ({library_name()}). Use that library's own mpirun, or give "
            "srun a matching --mpi= value. For independent tasks, set DNDARRAY_TASK_FARM=1."
        )
