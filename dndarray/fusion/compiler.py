"""Compile kernels with Numba's LLVM, once they would pay, and keep them on disk."""

import contextlib
import ctypes
import hashlib
import os
import tempfile
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .loops import Nest, assembly

# Seconds of uncompiled work: in all, before the compiler is loaded, and in one kind of group.
PATIENCE, PATIENCE_PER_GROUP = 0.06, 0.002
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_CHECK_BYTES = 16

_work: dict[Hashable, float] = defaultdict(float)
_lock = threading.Lock()
_complaints: list[str] = []
_failures: list[str] = []


class CompileError(Exception):
    """A kernel could not be made, so its group is left to NumPy."""


def say_not_compiled(cause: str) -> None:
    """Warn, the first time only."""
    if not _complaints:
        _complaints.append(cause)
        message = f"fused code is not compiled: {cause}. It gives the same results, more slowly."
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def note_failure(error: CompileError) -> None:
    """Give up compiling. The warning has to wait, since it may raise, and others may be waiting."""
    _failures.append(str(error))


def report_failure() -> None:
    """Warn of a failed compilation."""
    if _failures:
        say_not_compiled(_failures[0])


@cache
def is_installed() -> bool:
    """Return whether Numba and its LLVM are there. Importing Numba takes as long as ten kernels."""
    with contextlib.suppress(ImportError):
        numba = find_spec("numba")
        folders = list(numba.submodule_search_locations or ()) if numba else []
        return bool(PathFinder.find_spec("core", folders) and find_spec("llvmlite"))
    return False


def count_work(kind: Hashable, seconds: float) -> None:
    """Count the time that a group has taken uncompiled."""
    _work[kind] += seconds
    _work[None] += seconds


def is_worth_it(kind: Hashable, seconds: float) -> bool:
    """Return whether to compile a group that would otherwise take about so long."""
    is_due = _work[None] + seconds >= PATIENCE and _work[kind] + seconds >= PATIENCE_PER_GROUP
    if is_due:  # later groups need not wait for what has been paid
        count_work(kind, seconds)
    return is_due and is_installed() and not _failures


def cache_folder() -> Path:
    """Return where kernels are kept."""
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache"), "dndarray")


def _check(code: bytes) -> bytes:
    return hashlib.blake2b(code, digest_size=_CHECK_BYTES).digest()


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if _check(stored[_CHECK_BYTES:]) == stored[:_CHECK_BYTES]:
            return stored[_CHECK_BYTES:]
    return None


def _write(path: Path, code: bytes) -> None:
    """Store a kernel if that can be done. Others see all of the file or none of it."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(_check(code) + code)
        os.replace(file.name, path)


class _Compiler:
    """LLVM, for this processor."""

    def __init__(self) -> None:
        from llvmlite import binding

        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        self._llvm = binding
        cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        target = binding.Target.from_triple(binding.get_process_triple())
        self._machine, owned = (
            target.create_target_machine(cpu, features, opt=2, jit=True) for _ in range(2)
        )
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), owned)
        self._identity = repr((binding.llvm_version_info, target.triple, cpu, features))
        # Two registers for each value keep the processor busy along a chain of operations.
        self.vector_bytes = 128 if "+avx512f" in features else 64 if "+avx" in features else 32
        self.kernels: dict[Nest, Callable[..., None]] = {}

    def _machine_code(self, text: str) -> bytes:
        llvm = self._llvm
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = self._machine.triple, str(self._machine.target_data)
        module.verify()
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._machine, tuning)
        builder.getModulePassManager().run(module, builder)
        return self._machine.emit_object(module)

    def load(self, nest: Nest) -> Callable[..., None]:
        text = assembly(nest, "KERNEL")
        name = f"kernel_{_check((self._identity + text).encode()).hex()}"
        if not self._engine.get_function_address(name):
            path = cache_folder() / name
            if (code := _read(path)) is None:
                _write(path, code := self._machine_code(text.replace("KERNEL", name)))
            self._engine.add_object_file(self._llvm.ObjectFileRef.from_data(code))
            self._engine.finalize_object()
        return _KERNEL(self._engine.get_function_address(name))


_compiler = cache(_Compiler)


@contextlib.contextmanager
def _compiling() -> Any:
    try:
        with _lock:
            yield _compiler()
    except Exception as error:
        raise CompileError(repr(error)) from error


def vector_bytes() -> int:
    """Return how many bytes of each value a loop should take at once."""
    with _compiling() as compiler:
        return compiler.vector_bytes


def kernel_for(nest: Nest) -> Callable[..., None]:
    """Return the kernel for a nest: from memory, from disk, or newly compiled."""
    with _compiling() as compiler:
        if nest not in compiler.kernels:
            compiler.kernels[nest] = compiler.load(nest)
        return compiler.kernels[nest]
