"""``trace``, which is both NumPy's sum of a diagonal and the record of MPI traffic."""

from communication import trace

__all__ = ["trace"]
