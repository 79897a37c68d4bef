"""Which sorted elements a quantile is made of, and how they are blended.

The definitions are Hyndman and Fan's (1996). The arithmetic keeps NumPy's order and dtypes, since
a rounding error can pick another element.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ...backend import Piece

# The plotting positions (alpha, beta) of the continuous methods.
_PLOTTING = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDING = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
_DISCRETE = ("inverted_cdf", "closest_observation", *_ROUNDING)


class Estimator(Protocol):
    """A statistic of sorted lanes. ``counts`` is a column of their lengths, or one for all."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the statistic of one lane."""

    def positions(self, counts: Piece) -> Piece:
        """Return a row of the positions that are needed for each count."""

    def estimate(self, picked: Piece, counts: Piece) -> Piece:
        """Return a row of results for each row of the elements at those positions."""


class Median:
    """The mean of the middle elements."""

    shape = ()

    def positions(self, counts: Piece) -> Piece:
        return (counts - np.array([1, 0])) // 2

    def estimate(self, picked: Piece, counts: Piece) -> Piece:
        # Adding the middle element of an odd count to itself could overflow.
        is_even = counts % 2 == 0
        pairs = np.where(is_even, picked, np.zeros((), picked.dtype)).mean(axis=1, keepdims=True)
        return np.where(is_even, pairs, picked[:, :1])


class Quantiles(NamedTuple):
    """Quantiles by one of NumPy's methods. A ``q`` that was a Python number widens no dtype."""

    q: np.ndarray
    method: str
    is_weak: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.q.shape

    @property
    def _is_discrete(self) -> bool:
        return self.method in _DISCRETE or (self.method == "linear" and self.q.dtype.kind != "f")

    def _places(self, counts: Piece) -> Piece:
        """Return where each quantile lies among the sorted elements, maybe between two."""
        q, method = self.q.ravel(), self.method
        dtype = q.dtype if q.dtype.kind == "f" else np.intp
        scaled, linear = counts.astype(dtype) * q, (counts - 1).astype(dtype) * q
        if method in _PLOTTING:
            alpha, beta = _PLOTTING[method]
            return scaled + (alpha + q * (1 - alpha - beta)) - 1
        if method in _ROUNDING:
            return _ROUNDING[method](linear)
        if method == "midpoint":
            return 0.5 * (np.floor(linear) + np.ceil(linear))
        if method == "inverted_cdf":
            return np.ceil(scaled - 1)
        if method == "closest_observation":
            place = scaled - 1 - 0.5
            return np.floor(place) + (place % 2 != 1)  # a tie goes to the even order statistic
        return scaled - 1 if method == "averaged_inverted_cdf" else linear

    def positions(self, counts: Piece) -> Piece:
        below = np.floor(self._places(counts)).astype(np.intp)
        wanted = below if self._is_discrete else np.concatenate([below, below + 1], 1)
        return np.minimum(np.maximum(wanted, 0), counts - 1)

    def estimate(self, picked: Piece, counts: Piece) -> Piece:
        if self._is_discrete:
            return picked
        places, below, above = (
            self._places(counts),
            picked[:, : self.q.size],
            picked[:, self.q.size :],
        )
        share = places - np.floor(places)
        if self.method == "averaged_inverted_cdf":
            share = np.where(share == 0, 0.5, 1).astype(places.dtype)
        dtype = places.dtype
        if picked.dtype.kind not in "mM":
            dtype = np.result_type(picked.dtype, 0.0 if self.is_weak else dtype)
        step = above - below
        # Starting from the nearer end keeps the result between the two.
        from_below, from_above = (
            below + step * share.astype(dtype),
            above - step * (1 - share).astype(dtype),
        )
        return np.where(share < 0.5, from_below, from_above)
