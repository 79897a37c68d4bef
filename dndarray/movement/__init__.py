"""Bring data where it is wanted: moves, halos and routes by index."""
