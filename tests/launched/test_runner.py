"""Unedited scripts under the runner, against the same scripts in plain Python."""

import subprocess
import sys
from pathlib import Path

import pytest
from launching import clean_environment, launch, launch_source, mpirun

SCRIPTS = Path(__file__).with_name("samples") / "scripts"
RUN = ("-m", "dndarray", "run", "--smallest", "4096")
DATED = (".h5", ".nc")  # these formats record when they were written; the scripts read them back


def outcome(command, folder):
    """Return what a command has printed, and the files that it has left."""
    folder.mkdir()
    result = subprocess.run(
        command,
        input="first\nsecond\n",
        cwd=folder,
        env=clean_environment(),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    files = (path for path in folder.rglob("*") if path.is_file())
    return result, {f.relative_to(folder): f.suffix in DATED or f.read_bytes() for f in files}


def test_scripts_print_and_write_what_they_do_in_plain_python(tmp_path):
    for library in ("h5py", "matplotlib", "netCDF4", "numba", "pyarrow", "tifffile", "xarray"):
        pytest.importorskip(library)
    program = [SCRIPTS, "-n", "36"]
    plain, expected = outcome([sys.executable, *program], tmp_path / "plain")
    ours, files = outcome([mpirun(), "-n", "2", sys.executable, *RUN, *program], tmp_path / "ours")
    assert ours.stdout == plain.stdout
    assert files == expected
    places = [line.partition(": GatherWarning: ")[0] for line in ours.stderr.splitlines()]
    assert len(set(places)) == len(places) > 5
    assert all(place.startswith(str(SCRIPTS)) for place in places)


def run_source(source, tmp_path, *flags):
    (tmp_path / "script.py").write_text(source)
    return launch(*RUN, *flags, "script.py", cwd=tmp_path)


def test_an_error_gives_one_traceback_at_the_users_line(tmp_path):
    source = "import numpy as np\nx = np.arange(900.0)\nprint((1 / x[::-1]).size)\nx.tolist()\n"
    result = run_source(source, tmp_path, "--strict")
    assert (result.returncode, result.stdout) == (1, "900\n")
    assert result.stderr.count("Traceback") == result.stderr.count('File "') == 1
    assert 'script.py", line 4' in result.stderr
    assert "GatherError: ndarray.tolist needs all 7.2 kB" in result.stderr
    assert result.stderr.count("script.py:3: RuntimeWarning: divide by zero") == 1


def test_the_command_starts_the_ranks_for_a_module_and_passes_its_status_on(tmp_path):
    source = "import sys, numpy\nprint(numpy.ones(900).lshape, sys.argv[1:])\nsys.exit(7)\n"
    (tmp_path / "tool.py").write_text(source)
    command = "import dndarray_launcher; dndarray_launcher.main()"
    arguments = ("run", "-n", "2", "--smallest", "4096", "-m", "tool", "-n", "5")
    result = launch("-c", command, *arguments, ranks=None, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, "(450,) ['-n', '5']\n")
    assert "Traceback" not in result.stderr


CAPPED = """
import re, resource
import numpy as np

used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 150_000_000,) * 2)
x = np.random.default_rng(0).random((5000, 5000))
print(x.mean().round(3))
try:
    np.ma.masked_less(x, 0)
except MemoryError as error:
    print(error)
assert not x.comm.rank, 'alone'
x.sum()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_for_one_piece_is_enough_and_a_lone_error_is_the_one_shown(tmp_path):
    assert "Unable to allocate" in launch_source(CAPPED, ranks=None).stderr
    result = run_source(CAPPED, tmp_path)
    assert result.stdout.startswith("0.5\nnumpy needs all 200 MB")
    assert result.returncode == result.stderr.count("Traceback") == 1
    assert "AssertionError: alone" in result.stderr
