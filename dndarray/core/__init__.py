"""The modules of version 0.1.0 under their old names, for its recipe and its pickles."""

import importlib
import sys

_MOVED = {
    "array": "distarray.array",
    "contract": "patterns.contract",
    "convert": "patterns.operands",
    "elementwise": "patterns.elementwise",
    "mesh": "distarray.mesh",
    "operation": "distarray.operation",
    "pieces": "distarray.pieces",
    "reduce": "patterns.reduce",
    "remap": "movement.remap",
    "scan": "patterns.scan",
    "window": "movement.window",
}

for _old, _new in _MOVED.items():
    globals()[_old] = sys.modules[f"{__name__}.{_old}"] = importlib.import_module(
        f"dndarray.{_new}"
    )
