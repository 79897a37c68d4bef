"""NumPy's ``like=`` argument of the creation functions."""

import functools
import inspect
from typing import Any, cast

from ...distarray.array import DNDarray
from ...distarray.operation import Function


def takes_like(function: Function) -> Function:
    """Add ``like=x``, which means ``device=x.device``, to a function that takes ``device``."""

    @functools.wraps(function)
    def create(*args: Any, like: Any = None, **options: Any) -> Any:
        if like is None:
            return function(*args, **options)
        if not hasattr(like, "__array_function__"):
            raise TypeError(
                "The `like` argument must be an array-like that implements the "
                "`__array_function__` protocol."
            )
        if isinstance(like, DNDarray) and options.get("device") is None:
            options["device"] = like.device
            if options.get("is_split") is not None and options.get("comm") is None:
                options["comm"] = like.comm
        return function(*args, **options)

    signature = inspect.signature(function)
    added = inspect.Parameter("like", inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted([*signature.parameters.values(), added], key=lambda each: each.kind)
    vars(create).update(takes_like=True, __signature__=signature.replace(parameters=parameters))
    return cast(Function, create)
