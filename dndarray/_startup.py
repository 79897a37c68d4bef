"""What must happen before anything imports the ``communication`` package."""

import importlib.util
from pathlib import Path


def _refuse_shadowing() -> None:
    spec = importlib.util.find_spec("communication")
    found = Path(spec.origin).resolve() if spec and spec.origin else None
    if found != Path(__file__).resolve().parents[1] / "communication" / "__init__.py":
        raise ImportError(
            f"dndarray needs its own package named `communication`, but Python finds {found} "
            "first, which shadows it. Rename that file or folder, or take it off sys.path."
        )


_refuse_shadowing()
