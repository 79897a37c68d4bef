"""Histograms, and counts of integers."""
