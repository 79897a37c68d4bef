"""What must happen before anything imports the ``communication`` package."""

import importlib.util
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


_refuse_shadowing()
