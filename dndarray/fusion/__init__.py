"""Record NumPy code, and run it as compiled loops.

- Recording: ``scope`` gets each call, ``rules`` and ``composites`` say how to record it, and
  ``recorder`` puts it on a tape as one of ``entries``.
- Planning, from global facts: ``running`` has ``grouping`` divide the tape into groups.
- Running a group on this rank, in ``stages``: ``halos`` fetches, ``lowering`` makes ``nodes``,
  ``tiling`` runs them as NumPy ``steps`` or ``kernels``, and ``totals`` ends the reductions.
- Compiling: ``loops`` writes a kernel for LLVM, and ``compiler`` builds it or finds it on disk.
"""

from .scope import fused

__all__ = ["fused"]
