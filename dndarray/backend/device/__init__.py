"""The backend whose pieces are torch tensors with NumPy's manners."""

from . import casts, folds, indexing, products, shapes, sorting, ufuncs
from .memory import DeviceBackend

__all__ = ["DeviceBackend", "casts", "folds", "indexing", "products", "shapes", "sorting", "ufuncs"]
