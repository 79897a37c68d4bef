"""Distances and nearest neighbours of points that are the rows of arrays. Needs SciPy."""

from .distances import cdist
from .neighbours import nearest

__all__ = ["cdist", "nearest"]
