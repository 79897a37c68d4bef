"""Clustering of the rows of an array. Needs scikit-learn."""

from .kmeans import KMeans

__all__ = ["KMeans"]
