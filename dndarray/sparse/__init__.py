"""Sparse matrices that are cut by rows, with SciPy's interface. Needs the ``sparse`` extra."""

from . import linalg
from .array import csr_array, issparse
from .construct import diags_array, eye_array, kron, kronsum, random_array
from .files import load_npz, save_npz

__all__ = [
    "csr_array",
    "diags_array",
    "eye_array",
    "issparse",
    "kron",
    "kronsum",
    "linalg",
    "load_npz",
    "random_array",
    "save_npz",
]
