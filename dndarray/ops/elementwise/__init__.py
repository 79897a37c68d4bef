"""Ufuncs and other functions of single elements."""
