#!/usr/bin/env bash
# Test an end of the declared range of versions: scripts/versions.sh oldest|newest [PYTEST-ARGUMENTS]
# The packages come from conda-forge, which has CPU builds of old and new torch, into VENV-oldest
# or VENV-newest. Delete that directory to get later releases.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
cd "$ROOT"

floor() { sed -n "s/^ *$1>=//p" setup.cfg; }

case ${1:-} in
oldest)
    packages=(python=3.11 "numpy==$(floor numpy)" "mpi4py=$(floor mpi4py)" mpich=4.3)
    packages+=("pytorch=$(floor torch)=cpu_generic*")
    ;;
newest) packages=("python>=3.13" "numpy>=2.5" mpi4py mpich "pytorch=*=cpu_generic*") ;;
*) sed -n 2,4p "$0" >&2 && exit 2 ;;
esac
packages+=(opt_einsum threadpoolctl scipy "pytest>=9" pip)
environment=$VENV-$1

if [[ $(cat "$environment/installed" 2>/dev/null) != "${packages[*]}" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "Skipped: the $1 versions are installed with micromamba, which is not on PATH."
        exit 0
    fi
    micromamba create --quiet --yes --no-pyc --prefix "$environment" --channel conda-forge "${packages[@]}"
    "$environment/bin/python" -m pip install --quiet --root-user-action=ignore pytest-mpi
    echo "${packages[*]}" >"$environment/installed"
fi

export PYTHONPATH=$ROOT
on_ranks "$environment" 2 -m dndarray doctor
on_ranks "$environment" 2 -m pytest -q --with-mpi -p pytest_dndarray -p one_way "${@:2}"
# The watchdog looks into frames, which change with Python's version.
"$environment/bin/python" -m pytest -q tests/launched/test_stalls.py -k blocking_call
