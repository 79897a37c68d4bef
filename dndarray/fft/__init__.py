"""Discrete Fourier transforms, as in :mod:`numpy.fft`."""

from . import frequencies, transforms
from .frequencies import *
from .transforms import *

__all__ = [*frequencies.__all__, *transforms.__all__]
