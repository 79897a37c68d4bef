"""Functions of neighbouring elements."""
