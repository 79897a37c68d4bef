"""Changing shapes, and joining and cutting arrays."""
