"""Make pieces on a device."""

from typing import Any

import numpy as np
import torch

from communication.device_buffer import DeviceBuffer
from communication.dtypes import TORCH_DTYPES, stored_as

from ..interface import Backend
from .piece import DevicePiece


class DeviceBackend(Backend):
    """The memory of a GPU, or of the CPU when it stands in for one."""

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        dtype = np.dtype(dtype)
        raw = torch.empty(shape, dtype=TORCH_DTYPES[stored_as(dtype)], device=self.device)
        return DevicePiece(raw, dtype)

    def arange(self, start: int, stop: int, step: int = 1) -> Any:
        count = len(range(start, stop, step))
        raw = torch.arange(start, start + count * step, step, device=self.device)
        return DevicePiece(raw, np.dtype(np.int64))

    def take_in(self, data: Any) -> Any:
        if isinstance(data, torch.Tensor):
            data = DevicePiece.of(data)
        if isinstance(data, DeviceBuffer):
            return DevicePiece(data.raw.to(self.device), data.dtype, data.flips)
        data = np.asarray(data)
        piece = self.empty(data.shape, data.dtype)
        piece.receive(data)
        return piece

    def tensor(self, piece: Any) -> torch.Tensor:
        return piece.tensor
