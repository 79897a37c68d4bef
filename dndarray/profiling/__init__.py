"""Show where a program's time goes, line by line."""

__all__: list[str] = []
