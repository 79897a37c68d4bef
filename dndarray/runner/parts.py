"""The objects that a split array hands out as attributes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..distarray.array import DNDarray
from .dispatch import call


class Flags:
    """``x.flags``, of which ``writeable`` can be set."""

    def __init__(self, array: DNDarray) -> None:
        vars(self)["_array"] = array

    def __getattr__(self, name: str) -> bool:
        constant = {"aligned": True, "writebackifcopy": False}
        return constant[name] if name in constant else getattr(self._whole(), name)

    def _whole(self) -> Any:
        return vars(self)["_array"].flags

    def __getitem__(self, name: str) -> bool:
        return self._whole()[name] if len(name) == 1 else getattr(self, name.lower())

    def __setitem__(self, name: str, value: bool) -> None:
        if name.lower() not in ("w", "writeable"):
            raise AttributeError(f"the flag {name!r} of a split array cannot be set")
        vars(self)["_array"].setflags(write=value)

    __setattr__ = __setitem__

    def __repr__(self) -> str:
        names = "C_CONTIGUOUS F_CONTIGUOUS OWNDATA WRITEABLE ALIGNED WRITEBACKIFCOPY"
        return "".join(f"  {name} : {self[name]}\n" for name in names.split())


class Flat:
    """``x.flat``."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base._array.size

    def __iter__(self) -> Iterator[Any]:
        return iter(self.base.ravel())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.base.ravel().__array__(dtype, copy)

    def __getitem__(self, key: Any) -> Any:
        def read(x: Any, key: Any) -> Any:
            return x.flat[key]

        return call("ndarray.flat", read, read, (self.base, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        def write(x: Any, key: Any, value: Any) -> None:
            x.flat[key] = value

        call("ndarray.flat", write, write, (self.base, key, value), {})
