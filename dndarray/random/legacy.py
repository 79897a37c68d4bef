"""NumPy's older functions, on one shared generator. Its stream is that of ``default_rng``."""

from typing import Any

from ..distarray.array import DNDarray
from .generator import default_rng

# Seeded at import, which all ranks take part in, so that no later call has to communicate.
_shared = default_rng()

random = random_sample = _shared.random
uniform, normal, standard_normal = _shared.uniform, _shared.normal, _shared.standard_normal
exponential, lognormal = _shared.exponential, _shared.lognormal
choice, permutation, shuffle = _shared.choice, _shared.permutation, _shared.shuffle
beta = _shared.beta
binomial = _shared.binomial
chisquare = _shared.chisquare
dirichlet = _shared.dirichlet
gamma = _shared.gamma
geometric = _shared.geometric
gumbel = _shared.gumbel
laplace = _shared.laplace
logistic = _shared.logistic
multinomial = _shared.multinomial
multivariate_normal = _shared.multivariate_normal
negative_binomial = _shared.negative_binomial
pareto = _shared.pareto
poisson = _shared.poisson
rayleigh = _shared.rayleigh
standard_cauchy = _shared.standard_cauchy
standard_exponential = _shared.standard_exponential
standard_gamma = _shared.standard_gamma
standard_t = _shared.standard_t
triangular = _shared.triangular
vonmises = _shared.vonmises
weibull = _shared.weibull


def seed(seed: Any = None) -> None:
    """Restart the shared generator, with the same ``seed`` on all ranks."""
    _shared.state = default_rng(seed).state


def get_state() -> dict[str, Any]:
    """Return the state of the shared generator."""
    return _shared.state


def set_state(state: dict[str, Any]) -> None:
    """Let the shared generator go on from a state that :func:`get_state` returned."""
    _shared.state = state


def rand(*shape: int, **placing: Any) -> DNDarray:
    """Return floats from 0 to below 1."""
    return _shared.random(shape, **placing)


def randn(*shape: int, **placing: Any) -> DNDarray:
    """Return normal numbers of mean 0 and deviation 1."""
    return _shared.standard_normal(shape, **placing)


def randint(
    low: Any, high: Any = None, size: Any = None, dtype: Any = int, **placing: Any
) -> DNDarray:
    """Return integers from ``low`` to below ``high``."""
    return _shared.integers(low, high, size, dtype, **placing)
