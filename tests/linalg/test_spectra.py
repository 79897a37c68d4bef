import numpy as np
import pytest
from matrices import adjoint, dtype_for, gaussian, with_spectrum
from spreading import WORLD, check, spread

import dndarray as dnd

CLOSE = {"rtol": 1e-9, "atol": 1e-11}


def eigh_without_signs(xp, a, triangle="L"):
    result = xp.linalg.eigh(a, triangle)
    values, vectors = result.eigenvalues, result.eigenvectors
    return values, (vectors * values[..., None, :]) @ adjoint(vectors), adjoint(vectors) @ vectors


def svd_without_signs(xp, a, **options):
    result = xp.linalg.svd(a, **options)
    u, s, vh, k = result.U, result.S, result.Vh, min(a.shape[-2:])
    return s, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], adjoint(u) @ u, vh @ adjoint(vh)


def test_eigh_reads_one_triangle(way, either_path):
    a = gaussian(9, 9, dtype=dtype_for(way))
    check(eigh_without_signs, way, np.where(np.tri(9, dtype=bool), a, np.nan), **CLOSE)
    if way in ("first", "last"):
        check(lambda xp, a: eigh_without_signs(xp, a, "u"), way, a, **CLOSE)
        check(lambda xp, a: xp.linalg.eigvalsh(a, UPLO="U"), way, a, **CLOSE)
        check(lambda xp, a: xp.linalg.eigh(a, "X"), way, a, raises=ValueError)


@pytest.mark.parametrize("shape", [(8, 8), (29, 2), (7, 10)])
def test_svd(shape, way, blocked):
    a, full = gaussian(*shape, dtype=dtype_for(way)), way in ("first", "uneven", "mesh")
    check(lambda xp, a: svd_without_signs(xp, a, full_matrices=full), way, a, **CLOSE)


def test_singular_values_alone(either_path):
    for shape in (7, 7), (29, 2), (6, 9), (5, 3, 2):
        check(lambda xp, a: xp.linalg.svdvals(a), "first", gaussian(*shape), **CLOSE)


def test_hermitian_svd(either_path):
    a = gaussian(7, 7, dtype=np.complex128)
    check(lambda xp, a: svd_without_signs(xp, a, hermitian=True), "first", a, **CLOSE)
    check(lambda xp, a: xp.linalg.svd(a, compute_uv=False, hermitian=True), "last", a, **CLOSE)


def test_stacks(way):
    check(svd_without_signs, way, gaussian(3, 4, 2), **CLOSE)
    check(eigh_without_signs, way, gaussian(3, 2, 2), **CLOSE)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_scales_neither_overflow_nor_vanish(scale, blocked):
    a = scale * gaussian(8, 8)
    check(lambda xp, a: (xp.linalg.svdvals(a), xp.linalg.eigvalsh(a)), "first", a, rtol=1e-9)


def test_rank_and_pseudo_inverse_follow_the_tolerance(either_path):
    a = with_spectrum([4, 3, 2, 1e-3, 1e-6, 0, 0], rows=9)
    for options in {}, {"tol": 1e-4}, {"rtol": 0.6}:
        check(lambda xp, a, o=options: xp.linalg.matrix_rank(a, **o), "first", a)
    for options in {"rcond": 1e-5}, {"rtol": 0.6}:
        check(lambda xp, a, o=options: xp.linalg.pinv(a, **o), "last", a.T, rtol=1e-7, atol=1e-8)
    check(lambda xp, a: xp.linalg.matrix_rank(a, tol=1, rtol=1), "first", a, raises=ValueError)
    check(lambda xp, a: xp.linalg.pinv(a, rcond=1, rtol=1), "first", a, raises=ValueError)
    assert dnd.linalg.matrix_rank(spread([0, 0, 2], "first")) == 1


def test_each_matrix_of_a_stack_has_its_own_tolerance(way):
    a, tolerances = gaussian(3, 4, 3), np.array([0.0, 0.5, 0.9])
    check(lambda xp, a, t: xp.linalg.matrix_rank(a, rtol=t), way, a, tolerances)
    check(lambda xp, a, t: xp.linalg.pinv(a, rtol=t), way, a, tolerances, **CLOSE)


def test_condition_number_in_every_norm(either_path):
    for p in None, -2, 1, -np.inf, "fro", "nuc":
        check(lambda xp, a, p=p: xp.linalg.cond(a, p), "first", gaussian(6, 6), **CLOSE)
    check(lambda xp, a: xp.linalg.cond(a, 3), "first", gaussian(6, 6), raises=ValueError)
    check(lambda xp, a: xp.linalg.cond(a), "first", np.zeros((6, 6)))


def test_eig_is_complex_if_any_matrix_of_the_stack_needs_it(way):
    real = np.stack([np.triu(gaussian(2, 2, seed=seed)) for seed in range(3)])
    for a in real[0], real, np.concatenate([real, [[[0, -1], [1, 0]]]]).astype(np.float32):
        check(lambda xp, a: (xp.linalg.eig(a), xp.linalg.eigvals(a)), way, a, rtol=1e-6)


@pytest.mark.skipif(WORLD.size == 1, reason="one rank holds the whole matrix")
def test_eig_refuses_a_large_split_matrix(small_panels):
    with pytest.raises(NotImplementedError, match="resplit"):
        dnd.linalg.eigvals(spread(gaussian(5, 5), "first"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_never_hang(value, either_path):
    data = np.ones((7, 7)) + np.eye(7)
    data[0, 0] = value
    a = spread(data, "first")
    for function in dnd.linalg.svd, dnd.linalg.pinv, lambda a: dnd.linalg.lstsq(a, a[1]):
        with pytest.raises(np.linalg.LinAlgError):
            function(a)
    for function in dnd.linalg.svdvals, dnd.linalg.eigvalsh, dnd.linalg.det:
        try:
            result = function(a).numpy()
        except np.linalg.LinAlgError:  # which of the two happens depends on the build of LAPACK
            assert function is not dnd.linalg.det
        else:
            assert not np.isfinite(result).all()
    assert not np.isfinite(dnd.linalg.qr(a, "r").numpy()).all()
