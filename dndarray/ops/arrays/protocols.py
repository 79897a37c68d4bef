"""NumPy's protocols, through which its own functions reach ours."""

import sys
from typing import Any

import numpy as np

from ...core.array import DNDarray
from ...core.operation import operations


def dispatch_function(function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Call our function of the same name. NumPy raises TypeError if there is none."""
    if not all(issubclass(kind, DNDarray | np.ndarray) for kind in types):
        return NotImplemented
    namespace: Any = sys.modules["dndarray"]
    for name in (*function.__module__.split(".")[1:], function.__name__):
        if name not in namespace.__all__:
            return NotImplemented
        namespace = getattr(namespace, name)
    return namespace(*args, **kwargs)


operations["dispatch_function"] = dispatch_function
