"""Run a script or a module as ``__main__``, and end as Python would."""

import builtins
import importlib.util
import os
import sys
import traceback
from contextlib import AbstractContextManager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pkgutil import get_importer
from types import CodeType, ModuleType, TracebackType
from typing import Any

from communication import MPI_WORLD, MismatchError
from communication.absence import meet
from communication.waiting import abort

from .callers import Author, author, user_packages
from .patches import streams, together

_PATIENCE = 10.0  # seconds for the other ranks to notice that this one has failed


def _code_of(spec: ModuleSpec | None, name: str, main: ModuleType) -> CodeType:
    if spec is None:
        raise SystemExit(f"dndarray run: no module named {name}")
    main.__spec__, main.__loader__, main.__package__ = spec, spec.loader, spec.parent
    main.__file__ = spec.origin
    return spec.loader.get_code(spec.name)  # type: ignore[union-attr]


def _module_code(name: str, main: ModuleType) -> CodeType:
    user_packages.add(name.partition(".")[0])
    sys.argv[0] = "-m"
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(name := f"{name}.__main__")
    code = _code_of(spec, name, main)
    sys.argv[0] = str(main.__file__)
    return code


def _script_code(path: str, main: ModuleType) -> CodeType:
    folder: Any = get_importer(path)  # Python also runs a folder or a zip file
    if not sys.flags.safe_path:
        sys.path[0] = os.path.abspath(path) if folder else os.path.dirname(os.path.realpath(path))
    if folder:
        return _code_of(folder.find_spec("__main__"), f"__main__ in {path}", main)
    main.__file__ = os.path.join(os.getcwd(), path)
    main.__loader__ = loader = SourceFileLoader("__main__", main.__file__)
    try:
        source = loader.get_data(main.__file__)
    except OSError as error:
        print(f"dndarray run: cannot open {path!r}: {error.strerror}", file=sys.stderr)
        raise SystemExit(2) from None
    return loader.source_to_code(source, main.__file__)


def _hide_our_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    kept: list[TracebackType] = []
    entry, is_hidden = error.__traceback__, False
    while entry:
        namespace = entry.tb_frame.f_globals
        writer = author(namespace)
        is_hidden = writer is Author.OURS or (is_hidden and writer is not Author.USER)
        if not is_hidden and not namespace.get("__name__", "").startswith("importlib"):
            kept.append(entry)
        entry = entry.tb_next
    error.__traceback__ = None
    for entry in reversed(kept):
        parts = entry.tb_frame, entry.tb_lasti, entry.tb_lineno
        error.__traceback__ = TracebackType(error.__traceback__, *parts)
    for other in (error.__cause__, error.__context__, *getattr(error, "exceptions", ())):
        _hide_our_frames(other, seen)


def _everyones(news: Any, report: str) -> list[Any]:
    """Return what each rank has to say at its end. Those still at work get an error first."""
    if MPI_WORLD.size == 1:
        return [news]
    try:
        return meet(MPI_WORLD._agreement, news, _PATIENCE if report else None) or []
    except (ConnectionError, TimeoutError) as error:
        streams.errors.write(report)
        abort(1, f"rank {MPI_WORLD.rank} has ended, but {error}; aborting the job.")


def execute(
    target: str, is_module: bool, arguments: list[str], scope: AbstractContextManager
) -> BaseException | None:
    """Run the user's program, and return the exception that has ended it, if any."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    sys.argv[:] = [target, *arguments]
    try:
        with scope:
            exec((_module_code if is_module else _script_code)(target, main), vars(main))
    except BaseException as error:
        return error
    return None


def conclude(error: BaseException | None, has_own_hook: bool) -> int:
    """Show one traceback however many ranks have failed, and return the exit status."""
    status, report = 0, ""
    if isinstance(error, SystemExit):
        code = 0 if error.code is None else error.code
        status, report = (code, "") if isinstance(code, int) else (1, f"{code}\n")
    elif error is not None:
        _hide_our_frames(error, set())
        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        report = "".join(traceback.format_exception(error))
    with suppress(OSError, ValueError):  # the script may have closed it
        sys.stdout.flush()
    ends = _everyones((isinstance(error, MismatchError), status, report, streams.warned), report)
    streams.show_others_warnings([end[3] for end in ends])
    # A mismatch is most often the echo of another rank's failure.
    failed = [rank for rank, end in enumerate(ends) if end[1]]
    if not failed:
        return 0
    first = min(failed, key=lambda rank: ends[rank][0])
    together.part_ways()
    if has_own_hook and first == 0 and error and not isinstance(error, SystemExit):
        sys.excepthook(type(error), error, error.__traceback__)
    elif MPI_WORLD.rank == 0:
        sys.stderr.write(ends[first][2])
    # A launcher may kill all ranks once one has failed, and rank 0 has files to flush.
    return 0 if MPI_WORLD.rank else ends[first][1]
