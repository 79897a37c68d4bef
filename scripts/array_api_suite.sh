#!/usr/bin/env bash
# Run the Array API test suite against the dndarray that `python` imports.
#
#   git clone --recurse-submodules https://github.com/data-apis/array-api-tests /tmp/suite
#   python -m pip install -r /tmp/suite/requirements.txt
#   scripts/array_api_suite.sh /tmp/suite [pytest arguments]
#
# RANKS (default 1) is the number of ranks; on more than one, new arrays are split along axis 0.
# EXAMPLES (default 20) is the number of examples for each test.
set -euo pipefail

if [ $# -lt 1 ] || [ ! -d "$1/array-api/src" ]; then
    echo "usage: $0 CHECKOUT [pytest arguments]" >&2
    echo "CHECKOUT is a clone of data-apis/array-api-tests, with its submodule." >&2
    exit 2
fi
cd "$1"
shift

export ARRAY_API_TESTS_MODULE=dndarray ARRAY_API_TESTS_VERSION=2025.12
# All ranks must draw the same examples. With CI set, Hypothesis ignores its database and the clock.
export CI=1 PYTHONHASHSEED=0

launcher=()
if [ "${RANKS:-1}" -gt 1 ]; then
    export DNDARRAY_SPLIT=0
    launcher=(mpirun -n "$RANKS")
fi
exec ${launcher[@]+"${launcher[@]}"} python -m pytest -o testpaths=array_api_tests \
    -p no:cacheprovider --derandomize --disable-deadline --max-examples "${EXAMPLES:-20}" "$@"
