"""Record NumPy code, and run it as compiled loops.

``scope``, ``rules``, ``recorder`` and ``entries`` put calls on a tape. ``grouping`` divides it into
groups from global facts. ``stages`` runs a group on this rank: ``halos`` fetches, ``lowering``
makes nodes, ``tiling`` runs them as NumPy ``steps`` or ``kernels``, and ``totals`` reduces.
"""

from .scope import fused

__all__ = ["fused"]
