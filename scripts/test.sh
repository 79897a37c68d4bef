#!/usr/bin/env bash
# Set up .venv, and run the tests on 1, 2, 3 and 4 ranks: scripts/test.sh [PYTEST-ARGUMENTS]
# RANKS="2 5" chooses other rank counts, and MPI=openmpi the other library.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
cd "$ROOT"

set_up test
case ${MPI:=mpich} in
mpich) environment=$VENV ;;
openmpi) set_up_open_mpi; environment=$VENV-openmpi ;;
*) echo "MPI must be mpich or openmpi, but it is $MPI" >&2; exit 2 ;;
esac

failed=
for ranks in ${RANKS:-1 2 3 4}; do
    echo "== $MPI, ranks: $ranks"
    if [[ $ranks == 1 ]]; then # without a launcher, which brings in tests/launched
        "$environment/bin/python" -m pytest -q --with-mpi "$@"
    else
        on_ranks "$environment" "$ranks" -m pytest -q --with-mpi "$@"
    fi || failed+=" $ranks"
done
if [[ $failed ]]; then
    echo "Tests failed with these numbers of ranks:$failed" >&2
    exit 1
fi
