"""Algebra on coefficients."""

import numpy as np
from spreading import check, jumble


def test_coefficients_match_numpy(way):
    def algebra(xp, p, q):
        pairs = [f(p, q) for f in (xp.polyadd, xp.polysub, xp.polymul, xp.polydiv)]
        return *pairs, xp.polyder(p, m=2), xp.polyint(p, k=1), xp.poly(q), xp.roots(p)

    check(algebra, way, np.array([1.0, -3, 0, 2, 5]), np.array([2, 1]), rtol=1e-12)


def test_a_fitted_polynomial_is_called_on_a_split_array(way):
    def fit(xp, x):
        curve = xp.poly1d(xp.polyfit(x, x**2 + x + 1, 2))
        return curve(x), curve.deriv()(x), xp.polyder(curve)(x), xp.polyval(curve, x)

    check(fit, way, jumble(9), rtol=1e-9)
