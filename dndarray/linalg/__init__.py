"""NumPy's linear algebra. A matrix that is larger than a panel is never gathered."""

from numpy.linalg import LinAlgError

from .conditioning import cond, matrix_rank, pinv
from .definite import cholesky
from .eigen import eig, eigh, eigvals, eigvalsh
from .fitting import lstsq
from .norms import matrix_norm, norm, vector_norm
from .orthogonal import qr
from .products import (
    cross,
    diagonal,
    matmul,
    matrix_power,
    matrix_transpose,
    multi_dot,
    outer,
    tensordot,
    trace,
    vecdot,
)
from .solve import det, inv, slogdet, solve, tensorinv, tensorsolve
from .svd import svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
