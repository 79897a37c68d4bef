"""Set-ups that are refused when dndarray is imported."""

import pytest
from launching import launch, launch_source

# What `srun --mpi=none -n 4` leaves behind: several tasks, of which MPI knows nothing.
FOREIGN_LAUNCH = {"SLURM_STEP_NUM_TASKS": "4"}


def test_a_missing_mpi_library_says_what_to_install(tmp_path):
    env = {"MPI4PY_LIBMPI": str(tmp_path / "libmpi.so")}
    result = launch("-c", "import dndarray", ranks=None, env=env)
    assert result.returncode and "pip install mpich" in result.stderr.splitlines()[-1]


def test_one_rank_worlds_are_refused_with_the_cause():
    result = launch("-c", "import dndarray", ranks=None, env=FOREIGN_LAUNCH)
    assert result.returncode and "started 4 processes (SLURM_STEP_NUM_TASKS=4)" in result.stderr
    assert "DNDARRAY_TASK_FARM=1" in result.stderr


def test_a_task_farm_may_have_one_rank_worlds():
    env = FOREIGN_LAUNCH | {"DNDARRAY_TASK_FARM": "1"}
    source = "import dndarray; print(dndarray.MPI_WORLD.size)"
    assert launch_source(source, ranks=None, env=env, check=True).stdout == "1\n"


def test_a_users_own_communication_module_is_named(tmp_path):
    (tmp_path / "communication.py").write_text("")
    (tmp_path / "job.py").write_text("import dndarray")
    result = launch(tmp_path / "job.py", ranks=None)
    assert result.returncode and f"finds {tmp_path / 'communication.py'} first" in result.stderr


def test_a_blas_that_is_loaded_later_keeps_to_the_share(monkeypatch):
    pytest.importorskip("scipy")
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    source = """
        import dndarray
        import scipy.linalg, threadpoolctl
        print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
    """
    result = launch_source(source, ranks=None, env={"SLURM_CPUS_PER_TASK": "1"}, check=True)
    assert result.stdout == "{1}\n"
