"""Files, checkpoints and the batch system's time limit."""

from .files import load, save

__all__ = ["load", "save"]
