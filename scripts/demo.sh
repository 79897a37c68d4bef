#!/usr/bin/env bash
# Set up .venv, and find principal components on 4 ranks: scripts/demo.sh [FILE.npy]
set -euo pipefail
source "$(dirname "$0")/environment.sh"

set_up examples
on_ranks "$VENV" "${RANKS:-4}" "$ROOT/examples/pca.py" "$@"
