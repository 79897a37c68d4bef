"""The ``dndarray`` command: ``python -m dndarray``, on as many ranks as ``-n`` says.

It stands apart because importing ``dndarray`` starts MPI, which the launcher's parent must not.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK")
_FLAGS_WITH_VALUES = ("--smallest",)


def _refuse(reason: str) -> NoReturn:
    print(f"dndarray: {reason}", file=sys.stderr)
    raise SystemExit(2)


def take_ranks(arguments: list[str]) -> tuple[int | None, list[str]]:
    """Return the value of ``-n``, and the other arguments. A script's own are left alone."""
    has_command = False
    for place, word in enumerate(arguments):
        if word.startswith("-n"):
            end = place + 1 + (word == "-n")
            count = "".join(arguments[place:end]).removeprefix("-n")
            if not count.isdecimal() or not int(count):
                _refuse(f"-n takes a positive number of ranks, but it got {count!r}")
            return int(count), arguments[:place] + arguments[end:]
        if not word.startswith("-") and not (place and arguments[place - 1] in _FLAGS_WITH_VALUES):
            if has_command:
                break
            has_command = True
    return None, arguments


def launcher(ranks: int) -> list[str]:
    """Return the command that starts ranks for the MPI library that mpi4py will load."""
    if any(name in os.environ for name in _RANK_VARIABLES):
        _refuse("a launcher has already started this process; leave out either it or -n")
    # An MPI wheel beside Python wins over the site's library, unless one is named.
    library = os.environ.get("MPI4PY_LIBMPI", "")
    folder = Path(library).parent.parent / "bin" if library else Path(sys.executable).parent
    found = shutil.which("mpiexec", path=folder) or shutil.which("mpiexec")
    if not found and "SLURM_JOB_ID" in os.environ:
        found = shutil.which("srun")
    if not found:
        _refuse("found no mpiexec. Run `pip install mpich`, or load the site's MPI module")
    return [found, "-n", str(ranks)]


def main() -> NoReturn:
    """Become the launcher, so that signals, input and the exit status pass straight through."""
    ranks, arguments = take_ranks(sys.argv[1:])
    command = [sys.executable, "-m", "dndarray", *arguments]
    # The user has named the number of ranks, so Open MPI is not to refuse it for lack of cores.
    os.environ.setdefault("OMPI_MCA_rmaps_base_oversubscribe", "1")
    os.environ.setdefault("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
    if ranks is not None and ranks > 1:
        command = launcher(ranks) + command
        if sys.stdout.isatty():  # the ranks see a pipe, and would hold their output back
            os.environ.setdefault("PYTHONUNBUFFERED", "1")
    os.execv(command[0], command)
