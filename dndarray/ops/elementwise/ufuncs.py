"""NumPy's ufuncs under their names."""

import numpy as np

from .ufunc import distributed

__all__ = [
    n
    for n in np.__all__
    if isinstance(getattr(np, n), np.ufunc) and getattr(np, n).signature is None
]
globals().update({name: distributed(getattr(np, name)) for name in __all__})
