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

__all__ = ["MPI"]

IS_MPICH = MPI.get_vendor()[0] == "MPICH"
IS_OPEN_MPI = MPI.get_vendor()[0] == "Open MPI"
HAS_THREADS = MPI.Query_thread() == MPI.THREAD_MULTIPLE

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


def thread_level() -> str:
    """Return the name of the thread support that MPI was started with."""
    levels = ("THREAD_SINGLE", "THREAD_FUNNELED", "THREAD_SERIALIZED", "THREAD_MULTIPLE")
    return next(f"MPI_{name}" for name in levels if getattr(MPI, name) == MPI.Query_thread())


def refuse_other_threads() -> None:
    """Raise if this thread may not call MPI."""
    if not HAS_THREADS and not MPI.Is_thread_main():
        raise RuntimeError(
            f"only the thread that started MPI can communicate, since MPI gives {thread_level()}. "
            "Other threads need MPI_THREAD_MULTIPLE: leave mpi4py.rc.thread_level and "
            "MPI4PY_RC_THREAD_LEVEL unset, and use an MPI library that is built for threads."
        )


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
