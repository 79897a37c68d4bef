"""What must happen before anything imports the ``communication`` package."""

import importlib.util
import os
import sys
from pathlib import Path


def _refuse_shadowing() -> None:
    spec = importlib.util.find_spec("communication")
    found = Path(spec.origin).resolve() if spec and spec.origin else None
    if found != Path(__file__).resolve().parents[1] / "communication" / "__init__.py":
        culprit = found or (spec and list(spec.submodule_search_locations or ()))
        raise ImportError(
            f"dndarray needs its own package named `communication`, but Python finds {culprit} "
            "first, which shadows it. Rename that file or folder, or take it off sys.path."
        )


def _explain_to_doctor() -> None:
    """Let ``python -m dndarray doctor`` report what stops the import, without a traceback."""
    if sys.orig_argv[-3:] == ["-m", "dndarray", "doctor"]:
        try:
            importlib.import_module("communication")
        except (ImportError, RuntimeError, ValueError) as error:
            raise SystemExit(f"dndarray cannot start.\nProblem: {error}") from None


def _fix_hash_order() -> None:
    """Start again with a fixed hash seed, so that the user's sets have one order on all ranks."""
    command = sys.orig_argv[-len(sys.argv) :]
    is_runner = sys.argv[:1] == ["-m"] and command[0] in ("dndarray", "-mdndarray")
    is_runner = is_runner and command[1:2] in (["run"], ["shell"])
    if is_runner and not os.environ.get("PYTHONHASHSEED", "").isdigit():
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | {"PYTHONHASHSEED": "0"})


_fix_hash_order()
_refuse_shadowing()
_explain_to_doctor()
