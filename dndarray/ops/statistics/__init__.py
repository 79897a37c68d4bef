"""Reductions, scans and histograms."""
