import numpy as np
import pytest
from matrices import dtype_for, gaussian, with_spectrum
from spreading import check, spread

import dndarray as dnd
from communication.settings import settings

CLOSE = {"rtol": 1e-8, "atol": 1e-10}

# J. W. Longley's data (1967), with the coefficients that NIST certifies in its Statistical
# Reference Datasets. The columns are employment and its six predictors.
LONGLEY = np.array(
    [
        [60323, 83.0, 234289, 2356, 1590, 107608, 1947],
        [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
        [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
        [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
        [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
        [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
        [64989, 99.0, 365385, 1870, 3547, 115094, 1953],
        [63761, 100.0, 363112, 3578, 3350, 116219, 1954],
        [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
        [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
        [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
        [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
        [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
        [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
        [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
        [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
    ]
)
CERTIFIED = [
    -3482258.63459582,
    15.0618722713733,
    -0.358191792925910e-01,
    -2.02022980381683,
    -1.03322686717359,
    -0.511041056535807e-01,
    1829.15146461355,
]
CERTIFIED_DEVIATION = 304.854073561965


def fit(xp, a, b):
    return xp.linalg.lstsq(a, b)


# NumPy on the whole matrix, TSQR, and blocked QR. Repeating the rows changes no coefficient.
@pytest.mark.parametrize(("panel_bytes", "copies"), [(2**21, 1), (1536, 4), (216, 1)])
def test_longley_to_nine_digits(panel_bytes, copies, monkeypatch):
    monkeypatch.setattr(settings, "panel_bytes", panel_bytes)
    data = np.tile(LONGLEY, (copies, 1))
    a = np.column_stack([np.ones(len(data)), data[:, 1:]])
    x, residuals, rank, _ = dnd.linalg.lstsq(spread(a, "first"), spread(data[:, 0], "first"))
    np.testing.assert_allclose(x.numpy(), CERTIFIED, rtol=1e-9)
    deviation = np.sqrt(residuals.item() / copies / (16 - 7))
    np.testing.assert_allclose(deviation, CERTIFIED_DEVIATION, rtol=1e-9)
    assert rank == 7


@pytest.mark.parametrize("shapes", [((31, 2), (31,)), ((11, 5), (11, 2)), ((4, 2), (4, 15))])
def test_full_rank(shapes, way, blocked):
    check(
        fit, way, gaussian(*shapes[0]), gaussian(*shapes[1], dtype=dtype_for(way), seed=1), **CLOSE
    )


def test_the_solution_of_least_norm(either_path):
    deficient = with_spectrum([3, 2, 1, 1e-5, 0, 0], rows=9, dtype=np.complex128)
    for a in deficient, deficient.T, gaussian(6, 6), np.ones((30, 2)):
        b = gaussian(len(a), seed=1)
        check(lambda xp, a, b: xp.linalg.lstsq(a, b, rcond=1e-3), "first", a, b, **CLOSE)


@pytest.mark.parametrize("way", ["replicated", "first", "scattered"])
def test_empty_and_misshapen_problems(way, small_panels):
    for a, b in ((0, 3), (0,)), ((3, 0), (3,)), ((12, 0), (12, 2)), ((6, 2), (6, 0)):
        check(fit, way, gaussian(*a), gaussian(*b), **CLOSE)
    for a, b in ((4, 2), (3,)), ((4,), (4,)), ((4, 2), (4, 1, 1)):
        check(fit, way, gaussian(*a), gaussian(*b), raises=np.linalg.LinAlgError)


def test_polyfit(way, either_path):
    x, y, w = gaussian(19), gaussian(19, 2, seed=1), 1 + gaussian(19, seed=2) ** 2
    check(lambda xp, x, y: xp.polyfit(x, y, 1, full=True)[:4], way, x, y[:, 0], **CLOSE)
    check(lambda xp, x, y, w: xp.polyfit(x, y, 2, w=w, cov=True), way, x, y, w, **CLOSE)


def test_polyfit_checks_and_warns():
    x = np.arange(4)
    check(lambda xp, x: xp.polyfit(x, x**2, 2, cov="unscaled"), "first", x, **CLOSE)
    check(lambda xp, x: xp.polyfit(x, x, -1), "first", x, raises=ValueError)
    check(lambda xp, x: xp.polyfit(x, x[1:], 1), "first", x, raises=TypeError)
    check(lambda xp, x: xp.polyfit(x, x, 3, cov=True), "first", x, raises=ValueError)
    with pytest.warns(np.exceptions.RankWarning):
        dnd.polyfit(spread(x, "first"), x, 5)
