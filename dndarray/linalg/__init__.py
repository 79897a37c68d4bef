"""NumPy's linear algebra. A matrix that is larger than a panel is never gathered."""

from numpy.linalg import LinAlgError

from . import norms, products
from .conditioning import cond, matrix_rank, pinv
from .definite import cholesky
from .eigen import eig, eigh, eigvals, eigvalsh
from .fitting import lstsq
from .norms import *
from .orthogonal import qr
from .products import *
from .solve import det, inv, slogdet, solve, tensorinv, tensorsolve
from .svd import svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    *norms.__all__,
    *products.__all__,
]
