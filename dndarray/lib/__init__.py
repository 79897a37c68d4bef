"""The functions that NumPy keeps under ``numpy.lib``."""

from . import scimath, stride_tricks

__all__ = ["scimath", "stride_tricks"]
