"""Record NumPy code, and run it as compiled loops."""

__all__: list[str] = []
