"""A piece in device memory."""

from communication.device_buffer import DeviceBuffer


class DevicePiece(DeviceBuffer):
    """Device memory that answers NumPy's operators and functions."""

    __slots__ = ()
