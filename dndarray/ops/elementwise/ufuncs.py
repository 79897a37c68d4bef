"""NumPy's elementwise ufuncs under their names."""

import numpy as np

from .ufunc import wrapped

_UFUNCS = {
    name: wrapped(value)
    for name, value in vars(np).items()
    if isinstance(value, np.ufunc) and value.signature is None and name in np.__all__
}
globals().update(_UFUNCS)

__all__ = sorted(_UFUNCS)
