"""Each torch kernel against NumPy, on the CPU and on a GPU if there is one."""

import itertools

import numpy as np
import pytest
import torch
from spreading import DTYPES, WORLD, jumble, ramp

import dndarray as dnd
from communication.buffers import device_copy, host_copy
from dndarray.core.torch_kernels import torch_kernel
from dndarray.core.torch_ufuncs import _ELEMENTWISE, _REDUCTIONS, _SCANS
from dndarray.testing import assert_allclose

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
one_rank = pytest.mark.skipif(WORLD.size > 1, reason="local work, which one rank tests")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def awkward(dtype):
    values = [0, 1, 2, 3, 100, -1, -3, -100]
    if np.dtype(dtype).kind == "f":
        values += [-0.0, 0.5, 2.5, np.inf, -np.inf, np.nan]
    return np.array(values).astype(dtype) * (1 - 2j if np.dtype(dtype).kind == "c" else True)


def has_kernel(device, function, *args, **options):
    """Return whether torch does the work; if so, it must give NumPy's result."""
    __tracebackhide__ = True
    with np.errstate(all="ignore"):
        try:
            expected = np.asarray(function(*args, **options))
        except (TypeError, ValueError, OverflowError):
            return False
    tensors = tuple(device_copy(v, device) if isinstance(v, np.ndarray) else v for v in args)
    result = torch_kernel(function, tensors, options)
    if result is not None:
        rtol = 8 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
        note = f"{function} on {[getattr(v, 'dtype', v) for v in args]}"
        np.testing.assert_allclose(host_copy(result), expected, rtol, err_msg=note, strict=True)
    return result is not None


@one_rank
@devices
def test_ufuncs(device):
    pairs = [*zip(DTYPES, DTYPES, strict=True), ("int32", "float32"), ("uint8", "int8")]
    for ufunc in set(_ELEMENTWISE) - {np.matmul}:
        served = False
        for first, second in pairs:
            for other in (awkward(second), 2, 300, 0.5, True)[: 5 if ufunc.nin == 2 else 1]:
                served |= has_kernel(device, ufunc, *(awkward(first)[:, None], other)[: ufunc.nin])
        assert served, ufunc


@one_rank
@devices
def test_reductions_and_scans(device):
    for ufunc in _REDUCTIONS:
        served = False
        for dtype, axis in itertools.product(DTYPES, [(0,), (0, 1)]):
            data = awkward(dtype).reshape(-1, 2)
            result = ufunc.reduce(np.ones(1, dtype)).dtype
            served |= has_kernel(device, ufunc.reduce, data, axis=axis, dtype=result)
            if ufunc in _SCANS:
                has_kernel(device, ufunc.accumulate, data, axis=0, dtype=result)
        assert served, ufunc


@one_rank
@devices
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_other_kernels(device):
    for source, target in itertools.product(DTYPES, repeat=2):
        has_kernel(device, np.ndarray.astype, awkward(source), np.dtype(target))
    data = awkward("float64").reshape(-1, 2)
    assert has_kernel(device, np.where, data > 0, data.astype("f4"), 0)
    assert has_kernel(device, np.einsum, "ij,ij->j", ramp(3, 2), ramp(3, 2))
    assert has_kernel(device, np.matmul, ramp(3, 2), ramp(2, 2, dtype="F"))
    assert has_kernel(device, np.argmin, data)
    assert has_kernel(device, np.argmax, data, axis=0, keepdims=True)
    assert has_kernel(device, np.take_along_axis, data, np.array([[-1, 2]]), 0)
    assert has_kernel(device, np.flip, data, (0,))
    assert has_kernel(device, np.triu, data, -2)


@needs_gpu
@pytest.mark.parametrize(
    "program",
    [
        lambda xp, x: xp.exp(x / 40) * x[:, :1] + 1,
        lambda xp, x: x.T @ x,
        lambda xp, x: (x - x.mean(0)) / x.std(0),
        lambda xp, x: xp.sort(xp.roll(x, 2, 0).cumsum(0), axis=0)[::-1],
        lambda xp, x: x[x > 0],
        lambda xp, x: xp.fft.fft2(x),
    ],
)
def test_programs_on_a_gpu(program, split):
    data = jumble(9, 4)
    result = program(dnd, dnd.array(data, split=split, device="cuda"))
    assert result.larray.is_cuda
    assert_allclose(result.to_device("cpu"), program(np, data), 1e-10, 1e-10)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_absent_gpu_is_refused():
    with pytest.raises(RuntimeError, match="has 0 visible GPUs"):
        dnd.zeros(3, device="cuda")
