"""Text forms of arrays."""

from ...core.array import DNDarray
from ...core.operation import operation


@operation
def describe(x: DNDarray) -> str:
    """Return the ``repr``, which never communicates."""
    return repr(x._fingerprint())
