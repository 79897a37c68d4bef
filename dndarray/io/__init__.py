"""Files, checkpoints and the batch system's time limit."""

from .checkpoint import load_checkpoint, save_checkpoint
from .datasets.opening import open_dataset
from .files import load, save
from .guarding import FileWarning
from .npz_writing import savez, savez_compressed
from .text import loadtxt, savetxt
from .time_limit import TimeLimit

__all__ = [
    "FileWarning",
    "TimeLimit",
    "load",
    "load_checkpoint",
    "loadtxt",
    "open_dataset",
    "save",
    "save_checkpoint",
    "savetxt",
    "savez",
    "savez_compressed",
]
