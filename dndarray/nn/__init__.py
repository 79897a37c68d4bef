"""Feed split arrays to torch's own data-parallel training."""

from .batching import batches
from .process_group import init_process_group

__all__ = ["batches", "init_process_group"]
