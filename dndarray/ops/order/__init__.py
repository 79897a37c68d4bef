"""Sorting, searching, sets and quantiles."""
