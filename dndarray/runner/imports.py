"""Give the user's modules their own versions of some modules. Libraries keep the real ones."""

import builtins
import functools
import importlib
import importlib.abc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from .callers import Author, author

# For each module, the names that differ in the user's version of it.
swaps: dict[str, dict[str, Any]] = {}
# Libraries, each with what to do to it once it has been imported.
on_import: list[tuple[str, Callable[[Any], None]]] = []


def _seen(value: Any) -> Any:
    return _swapped(value) if type(value) is ModuleType and value.__name__ in swaps else value


@functools.cache
def _swapped(real: ModuleType) -> ModuleType:
    module = ModuleType(real.__name__)

    def later(name: str) -> Any:  # a submodule that was not imported yet
        return vars(module).setdefault(name, _seen(getattr(real, name)))

    vars(module).update({name: _seen(value) for name, value in vars(real).items()})
    vars(module).update(swaps[real.__name__])
    if "__getattr__" in vars(real) or real is importlib:  # it slows every look-up down
        vars(module)["__getattr__"] = later
    return module


def stand_in(real: type, make: Callable[..., Any], members: dict[str, Any]) -> type:
    """Return a class in place of one that cannot be patched. Calling it calls ``make``."""

    class StandsIn(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return make(*args, **kwargs) if cls is made else super().__call__(*args, **kwargs)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real) if cls is made else super().__instancecheck__(value)

    made: type = StandsIn(real.__name__, (real,), members | {"__module__": real.__module__})
    return made


@contextmanager
def unswapped(namespace: dict[str, Any]) -> Iterator[None]:
    """Put the real modules and their functions among a user's globals, for a while."""
    reals = {}
    for real in filter(None, map(sys.modules.get, swaps)):
        reals[id(_swapped(real))] = real
        reals |= {id(ours): getattr(real, name) for name, ours in swaps[real.__name__].items()}
    swapped = {name: value for name, value in namespace.items() if id(value) in reals}
    namespace.update({name: reals[id(value)] for name, value in swapped.items()})
    try:
        yield
    finally:
        namespace.update(swapped)


def _patch(module: ModuleType) -> None:
    for name, patch in on_import:
        if name == module.__name__:
            patch(module)


class _Watcher(importlib.abc.MetaPathFinder):
    """Runs ``on_import``."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in dict(on_import) else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                _patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec


def swap_imports() -> None:
    """Apply ``swaps`` and ``on_import`` from now on."""
    real_import = builtins.__import__

    def swapping_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        module = real_import(name, globals, locals, fromlist, level)
        if name.partition(".")[0] not in swaps:
            return module
        return _seen(module) if author(sys._getframe(1).f_globals) is Author.USER else module

    @functools.wraps(importlib.import_module)
    def import_module(name: str, package: str | None = None) -> ModuleType:
        return _seen(importlib.import_module(name, package))

    swaps["importlib"] = {"import_module": import_module}
    builtins.__import__ = swapping_import
    sys.meta_path.insert(0, _Watcher())
    for name in dict(on_import).keys() & sys.modules.keys():
        _patch(sys.modules[name])
