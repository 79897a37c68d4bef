"""The array, its local kernels, and the few patterns that every operation is written on."""
