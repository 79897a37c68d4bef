"""The stand-in device really refuses, and what does reach the host shows in the trace."""

import numpy as np
import pytest
import torch
from spreading import WORLD, jumble

import dndarray as dnd
from communication.settings import settings
from dndarray.backend import HOST, backend_for, control, device_name
from dndarray.backend.device.stand_in import StandIn, StandInError

on_a_device = pytest.mark.skipif(backend_for(device_name(None)) is HOST, reason="needs a device")


@pytest.mark.parametrize(
    "forbidden",
    [
        np.asarray,
        lambda t: t.numpy(),
        lambda t: t.cpu(),
        lambda t: t.tolist(),
        lambda t: t + torch.ones(2, 2),
        lambda t: torch.ones(2, 2).copy_(t),
        lambda t: t[torch.tensor([0])],
        lambda t: t.long() @ t.long(),
        lambda t: t.to(torch.uint32) * t.to(torch.uint32),
    ],
)
def test_it_refuses(forbidden):
    forbidden(torch.ones(2, 2))
    with pytest.raises(StandInError):
        forbidden(StandIn(torch.ones(2, 2)))


def test_a_piece_leaves_only_with_a_reason(device):
    piece = device.arange(0, 5)
    with pytest.raises(RuntimeError, match="control"):
        np.asarray(piece)
    with pytest.raises(NotImplementedError, match="no kernel"):
        np.polyfit(piece, piece, 1)
    with dnd.trace() as t:
        assert control(piece[3:]).tolist() == [3, 4]
    assert [(d.reason, d.nbytes) for d in t.downloads] == [("control", 16)]


@pytest.mark.skipif(settings.kernels != "strict", reason="needs DNDARRAY_KERNELS=strict")
def test_the_setting_puts_arrays_there():
    with pytest.raises(StandInError):
        dnd.ones(4, split=0).larray.numpy()


@on_a_device
def test_the_trace_gives_each_download_its_reason():
    x = dnd.array(jumble(4 * WORLD.size), split=0)
    with dnd.trace() as t:
        dnd.map_pieces(np.negative, x).numpy()
    reasons = {(d.operation, d.reason) for d in t.downloads if d.reason != "message"}
    assert reasons >= {("map_pieces", "callback"), ("numpy", "export")}
    assert "download in numpy (export)" in str(t)
