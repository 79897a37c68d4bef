#!/usr/bin/env bash
# Set up .venv, and run the tests on 1, 2, 3 and 4 ranks: scripts/test.sh [PYTEST-ARGUMENTS]
# To save time, all but 2 ranks try one layout in each test, unless RANKS names them.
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
    pytest=(-m pytest -q --with-mpi)
    if [[ -z ${RANKS:-} ]] && ((ranks != 2)); then pytest+=(-p one_way); fi
    if [[ $ranks == 1 ]]; then # without a launcher, which brings in tests/launched
        "$environment/bin/python" "${pytest[@]}" "$@"
    else
        on_ranks "$environment" "$ranks" "${pytest[@]}" "$@"
    fi || failed+=" $ranks"
done
if [[ $failed ]]; then
    echo "Tests failed with these numbers of ranks:$failed" >&2
    exit 1
fi
