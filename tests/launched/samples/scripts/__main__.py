"""Run each script in turn, since starting the ranks takes longer than they do."""

import runpy
from pathlib import Path

for name in ("chores", "solvers", "tables", "images", "fields"):
    runpy.run_path(str(Path(__file__).with_name(f"{name}.py")), run_name="__main__")
