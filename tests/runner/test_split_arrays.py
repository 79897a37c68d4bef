"""A script's arrays, without the patches for files and output, which tests/launched covers."""

import copy
import pickle

import numpy as np
import pytest

import dndarray as dnd
from communication.settings import settings
from dndarray.runner import gathering, split_array
from dndarray.runner.gathering import GatherError
from dndarray.runner.split_array import SplitArray


def table(xp):
    return xp.arange(600.0).reshape(40, 15)


def assert_same(actual, expected):
    """Compare values and types, where a large array must be split."""
    if isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif type(expected) is np.ndarray and expected.nbytes >= 800:
        assert type(actual) is SplitArray
        assert actual.split is not None
        np.testing.assert_array_equal(actual._array.numpy(), expected, strict=True)
    else:
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    "expression",
    [
        "np.zeros((3, 50), 'i8'), np.ones(99), np.full([20, 20], 3), np.empty(shape=0)",
        "np.arange(3, 900, 2), np.linspace(0, 1, num=200), np.eye(20, k=1), np.identity(3)",
        "np.meshgrid(np.arange(20), np.arange(9.0)), np.mgrid[:20, 0:1:9j], np.indices((12, 9))",
        "np.fromfunction(lambda i, j: i * j, (20, 20)), np.tile([1, 2], (90, 1))",
        "np.repeat([1.0, 2.0], 90), np.outer(range(20), range(20)), np.diag(np.arange(15))",
        "np.array(range(200)), np.concatenate([np.ones(60)] * 2), np.array([x[0], x[1]])",
        "np.array([x, x]), np.asarray(x, 'f4'), np.zeros_like(x), np.vstack([x, np.ones(15)])",
        "x.sum(), x.mean(0), x.argmax(), x[3, 4], x[[1, 2]], x[x > 597], np.unique(x // 200)",
        "np.float64(2) - x, x - np.float64(2), np.ones(15) * x, [1] * 15 + x, -x, divmod(x, 7)",
        "x @ np.ones(15), x.T @ x, np.add.reduce(x), np.histogram(x, 4), np.linalg.norm(x, 1)",
        "x.shape, x.ndim, len(x), x.strides, 3 in x, x.item(7), bool(x[1, :1]), x[0].base.size",
        "list(x[:, 0]), x.flat[20], sum(x.flat), x[0].tolist(), f'{x}', np.count_nonzero(x)",
        "repr(x), repr(x[:2]), repr(np.tile(x, 4)), repr(np.arange(2000, dtype='f4'))",
        "isinstance(x, np.ndarray), np.asarray(x) is x, copy.copy(x), copy.deepcopy([x])",
    ],
)
def test_results_are_numpys_with_no_gather(xp, expression):
    actual, expected = (eval(expression, {"np": m, "x": table(m), "copy": copy}) for m in (xp, np))
    assert_same(actual, expected)


@pytest.mark.parametrize(
    "statement",
    [
        "x[3][4] = -1; x[5][2:4] += 1",
        "for row in x: row /= row.sum()",
        "y = x.T[2]; x += 1; y *= y",
        "np.floor_divide(x, 9, out=x); x.flat[::7] = 0; x[x > 20] = np.float32(1)",
        "a, b = np.split(x, [1]); a[:] = b[-1]; x.real[7] = 3",
        "x = x.reshape(2, -1); x.sort(axis=0); np.copyto(x[0], 1)",
        "y = x[:, 0]\nfor i, value in enumerate(y): y[(i + 1) % 40] += value",
        "np.random.default_rng(0).shuffle(x); np.random.default_rng(0).random(out=x[:20])",
    ],
)
def test_writes_reach_the_array_through_views_of_any_size(xp, statement):
    actual, expected = table(xp), table(np)
    exec(statement, globals() | {"np": xp, "x": actual})
    exec(statement, globals() | {"np": np, "x": expected})
    assert_same(actual, expected)


@pytest.mark.parametrize("maker", ["default_rng", "RandomState"])
def test_draws_are_numpys_and_large_ones_are_split(xp, maker):
    def draws(module):
        rng, x = getattr(module.random, maker)(3), table(module)
        assert isinstance(rng, getattr(np.random, type(rng).__name__))
        sized = rng.normal(0, 1, (30, 7)), rng.random(size=200), rng.gamma(2), rng.poisson(x)
        orders = rng.permutation(300), rng.choice(x[:, 0], 200), rng.choice(x.ravel(), 3, False)
        return *sized, *orders, pickle.loads(pickle.dumps(rng)).random(3), rng.random()

    assert_same(draws(xp), draws(np))


def test_legacy_functions_share_numpys_global_stream(xp):
    xp.random.seed(1)
    ours = xp.random.randn(201), np.random.randn(), xp.random.randint(9, size=300)
    np.random.seed(1)
    assert_same(ours, (np.random.randn(201), np.random.randn(), np.random.randint(9, size=300)))


def test_what_we_lack_runs_on_numpy_and_warns_once_for_each_line(xp, gathers, capsys):
    x = table(xp)
    for _ in range(2):
        labels = x.astype(str)
    assert labels[1, 0] == "15.0"
    assert (x + np.ma.masked_less(np.arange(15), 3)).count() == 480
    assert np.apply_along_axis(lambda row: row[1] - row[0], 1, x).tolist() == [1] * 40
    warnings = capsys.readouterr().err.splitlines()
    assert len(warnings) == 3
    assert all(__file__ in line and "4.8 kB" in line for line in warnings)


def test_what_numpy_writes_to_a_gathered_copy_comes_back(xp, gathers):
    x, expected = table(xp), table(np)
    for array in (x, expected):
        np.asarray(array[10:])[0] = -1
        array[20:].byteswap(inplace=True)
    assert_same(x.copy(), expected)


def test_flags_are_numpys_and_can_forbid_writes(xp):
    x, expected = table(xp).copy(), table(np).copy()
    x.flags.writeable = expected.flags.writeable = False
    assert repr(x.flags) == repr(expected.flags)
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1


def test_large_arrays_of_files_are_split(xp, tmp_path):
    folder = dnd.MPI_WORLD.bcast(tmp_path)
    x = table(xp)
    xp.save(folder / "x", x)
    xp.savez(folder / "x", x=x, few=[1, 2])
    xp.savetxt(folder / "x.txt", x)
    with xp.load(folder / "x.npz") as archive:
        assert_same([archive["x"], archive["few"]], [table(np), np.array([1, 2])])
    assert_same(xp.load(folder / "x.npy"), table(np))
    assert_same(xp.loadtxt(folder / "x.txt"), table(np))


def test_a_class_of_the_users_can_give_numpy_its_split_array(xp, gathers):
    class Field:
        def __array__(self, dtype=None, copy=None):
            return xp.asarray(table(xp), dtype)

    assert np.max(Field()) == 599


def test_a_pickle_is_that_of_the_whole_array(xp, gathers):
    assert pickle.dumps(table(xp).T) == pickle.dumps(table(np).T)


def test_strict_refuses_a_gather_but_hides_no_mistake(xp):
    with pytest.raises(GatherError, match=r"4\.8 kB of a split float64 array of shape \(40, 15\)"):
        table(xp).tolist()
    with pytest.raises(IndexError, match="out of bounds"):
        table(xp)[40]


def test_a_gather_is_refused_on_all_ranks_if_one_has_no_room(xp, gathers, monkeypatch):
    is_last = dnd.MPI_WORLD.rank == dnd.MPI_WORLD.size - 1
    monkeypatch.setattr(gathering, "_SURELY_FITS", 0)
    monkeypatch.setattr(gathering, "_free_bytes", lambda: 1000 if is_last else 10**9)
    with pytest.raises(MemoryError, match=r"4\.8 kB .* has room for"):
        np.ma.array(table(xp))


def test_a_floating_point_error_reaches_ranks_that_do_not_meet_the_value(xp):
    x = table(xp)
    if settings.kernels != "auto":
        pytest.skip("a device reports no floating-point errors")
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide by zero"):
        1 / x
    assert x.max() == 599


def test_a_loop_over_elements_is_pointed_out(xp, monkeypatch, capsys):
    monkeypatch.setattr(split_array, "_MANY_ELEMENTS", 5)
    x = table(xp)
    assert sum(x[i, 0] for i in range(8)) == 420
    assert capsys.readouterr().err.count("SlowLoopWarning") == 1
