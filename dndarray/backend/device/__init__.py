"""The backend whose pieces are torch tensors with NumPy's manners."""

from .memory import DeviceBackend

__all__ = ["DeviceBackend"]
