import numpy as np
import pytest
from matrices import adjoint, dtype_for, gaussian
from spreading import WORLD, check, jumble, spread

import dndarray as dnd

CLOSE = {"rtol": 1e-9, "atol": 1e-11}


def definite(*shape, dtype=np.float64):
    a = gaussian(*shape, dtype=dtype)
    return a @ adjoint(a) + np.eye(shape[-1], dtype=dtype)


def test_cholesky_reads_one_triangle(way, either_path):
    a = definite(13, 13, dtype=dtype_for(way))
    lower = np.where(np.tri(13, dtype=bool), a, np.nan)
    check(lambda xp, a: xp.linalg.cholesky(a), way, lower, **CLOSE)
    check(lambda xp, a: xp.linalg.cholesky(a, upper=True), way, lower.T, **CLOSE)


def test_solve_inverse_and_determinant_need_pivots(way, either_path):
    a = gaussian(13, 13, dtype=dtype_for(way)) * (1 - np.eye(13))
    for b in gaussian(13), gaussian(13, 5, seed=1):
        check(lambda xp, a, b: xp.linalg.solve(a, b), way, a, b, **CLOSE)
    check(lambda xp, a: (xp.linalg.inv(a), xp.linalg.det(a), xp.linalg.slogdet(a)), way, a, **CLOSE)


@pytest.mark.parametrize("dtype", ["int16", "float32", "complex64"])
def test_dtypes_are_numpys(dtype, either_path):
    a = (jumble(8, 8) % 5 + 20 * np.eye(8)).astype(dtype)
    for name in "cholesky", "inv", "slogdet", "qr", "svdvals", "eigvalsh", "pinv", "cond":
        check(lambda xp, a, f=name: getattr(xp.linalg, f)(a), "first", a, rtol=1e-5, atol=1e-6)
    b = np.ones(8, np.float32)
    for name in "solve", "lstsq":
        check(lambda xp, a, b, f=name: getattr(xp.linalg, f)(a, b), "first", a, b, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "m8[s]", "M8[D]"])
def test_halves_and_dates_are_refused(dtype, either_path):
    a = np.eye(8, dtype=int).astype(dtype)
    for name in "cholesky", "inv", "slogdet", "svdvals", "eigvalsh", "pinv", "cond":
        check(lambda xp, a, f=name: getattr(xp.linalg, f)(a), "first", a, raises=TypeError)
    for name in "solve", "lstsq":
        check(lambda xp, a, f=name: getattr(xp.linalg, f)(a, a), "first", a, raises=TypeError)
    error = TypeError if dtype == "float16" else None
    check(lambda xp, a: xp.linalg.qr(a), "first", a, raises=error, **CLOSE)


def test_stacks_of_systems_broadcast(way, either_path):
    for a_shape, b_shape in [
        ((5, 3, 3), (3,)),
        ((5, 3, 3), (5, 3, 2)),
        ((3, 3), (4, 3, 9)),
        ((2, 1, 2, 2), (3, 2, 1)),
        ((1, 6, 6), (2, 6, 2)),
    ]:
        a, b = gaussian(*a_shape), gaussian(*b_shape, seed=1)
        check(lambda xp, a, b: xp.linalg.solve(a, b), way, a, b, **CLOSE)


def test_operands_may_lie_differently(either_path):
    a, b = gaussian(9, 9), gaussian(9, 4, seed=1)
    for ways in ("replicated", "first"), ("mesh", "replicated"), ("scattered", "last"):
        operands = spread(a, ways[0]), spread(b, ways[1])
        x = dnd.linalg.solve(*operands)
        np.testing.assert_allclose(x.numpy(), np.linalg.solve(a, b), **CLOSE)
        assert x.layout is operands[1].layout


def test_stacks_are_factorised_matrix_by_matrix(way, either_path):
    for shape in (5, 3, 3), (1, 2, 6, 6):
        a = definite(*shape)
        check(lambda xp, a: (xp.linalg.cholesky(a), xp.linalg.slogdet(a)), way, a, **CLOSE)


def test_a_stack_split_between_matrices_sends_nothing(small_panels):
    a = spread(definite(5, 4, 4), "first")
    with dnd.trace() as t:
        results = [dnd.linalg.solve(a, a), dnd.linalg.det(a), *dnd.linalg.svd(a), *dnd.linalg.qr(a)]
    assert not t.collectives
    assert all(result.split == 0 for result in results)


def test_replicated_matrices_make_no_mpi_call(small_panels):
    a = spread(definite(6, 6), "replicated")
    with dnd.trace() as t:
        for name in "cholesky", "inv", "det", "qr", "svd", "eigh", "eig", "pinv", "matrix_rank":
            getattr(dnd.linalg, name)(a)
        dnd.linalg.solve(a, a), dnd.linalg.lstsq(a, a)
    assert (t.collectives, t.agreements) == ([], 0)


@pytest.mark.parametrize("shape", [(9, 9), (4, 3, 3)])
def test_a_singular_matrix_raises_on_every_rank(shape, either_path):
    data = definite(*shape)
    data.reshape(-1, shape[-1])[-1] = 0
    a = spread(data, "first")
    for function in dnd.linalg.inv, dnd.linalg.cholesky, lambda a: dnd.linalg.solve(a, a):
        with pytest.raises(np.linalg.LinAlgError):
            function(a)
    check(lambda xp, a: (xp.linalg.det(a), xp.linalg.slogdet(a)), "first", data, **CLOSE)
    check(lambda xp, a: xp.linalg.cond(a, 1), "first", data, **CLOSE)


@pytest.mark.parametrize("way", ["replicated", "first", "scattered"])
def test_empty_and_misshapen_input_is_treated_as_in_numpy(way, small_panels):
    for shape in (), (3,), (0, 0), (5, 0), (0, 5), (0, 2, 2), (2, 0, 0):
        is_matrix = len(shape) > 1
        for names, is_valid in [
            ("cholesky inv det slogdet eigh eigvalsh eig", is_matrix and shape[-1] == shape[-2]),
            ("qr svd svdvals pinv", is_matrix),
            ("cond", is_matrix and 0 not in shape[-2:]),
        ]:
            for name in names.split():
                check(
                    lambda xp, a, f=name: getattr(xp.linalg, f)(a),
                    way,
                    np.ones(shape),
                    raises=None if is_valid else np.linalg.LinAlgError,
                )
        if is_matrix:  # NumPy before 2.4 raises
            ranks = dnd.linalg.matrix_rank(spread(np.ones(shape), way))
            assert ranks.tolist() == np.zeros(shape[:-2]).tolist()
    for a, b, error in [
        ((0, 0), (0,), None),
        ((4, 4), (4, 0), None),
        ((4, 4), (3,), ValueError),
        ((2, 3), (2,), np.linalg.LinAlgError),
        ((1, 1), (), ValueError),
    ]:
        check(lambda xp, a, b: xp.linalg.solve(a, b), way, np.eye(*a), np.ones(b), raises=error)


def test_tensor_equations(either_path):
    a, b = gaussian(2, 4, 8), gaussian(2, 4, seed=1)
    check(lambda xp, a, b: xp.linalg.tensorsolve(a, b), "first", a, b, **CLOSE)
    moved = a.transpose(2, 0, 1)
    check(lambda xp, a, b: xp.linalg.tensorsolve(a, b, axes=(0,)), "last", moved, b, **CLOSE)
    check(lambda xp, a, b: xp.linalg.tensorsolve(a, b), "first", a[..., :7], b, raises=ValueError)
    check(lambda xp, a: xp.linalg.tensorinv(a), "last", a, **CLOSE)
    check(lambda xp, a: xp.linalg.tensorinv(a, 1), "last", moved, **CLOSE)
    for ind in 0, 1:
        check(lambda xp, a, i=ind: xp.linalg.tensorinv(a, i), "last", a, raises=ValueError)


def test_another_communicator(blocked):
    comm = WORLD.Split(int(WORLD.rank == 0))
    data = definite(9, 9) + comm.size
    a = dnd.array(data, split=0, comm=comm)
    results = [
        (getattr(dnd.linalg, name)(a).numpy(), getattr(np.linalg, name)(data))
        for name in ("cholesky", "inv", "eigvalsh", "pinv")
    ]
    comm.Free()
    for actual, expected in results:
        np.testing.assert_allclose(actual, expected, **CLOSE)
