"""The NumPy namespace: a file per family, each function a few lines on a pattern of ``core``."""
