"""Read CSV: rank 0 looks at the first lines, and each rank parses a range of the file's bytes."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from communication import Communicator

from ..distarray.array import DNDarray
from ..distarray.home import Home
from ..distarray.pieces import checked_dtype, wrap
from ..layout.cuts import cuts_of
from ..layout.layout import Shape, split_layout
from ..movement.remap import moved
from .csv_parsing import Dialect, LineError, guess_delimiter, is_header, without_comments
from .guarding import on_first_rank
from .reading import selection
from .tiles import tile_bytes


class _Text(NamedTuple):
    path: Path
    encoding: str
    comments: str | None

    def blocks(self, start: int, stop: int, is_line_start: bool) -> Iterator[bytes]:
        """Yield, many at a time, the lines that begin from byte ``start`` up to ``stop``."""
        with open(self.path, "rb") as file:
            file.seek(start if is_line_start else start - 1)
            if not is_line_start:
                file.readline()
            while block := file.read(max(0, min(stop - file.tell(), tile_bytes() // 8))):
                yield block if block.endswith(b"\n") else block + file.readline()

    def lines(self, block: bytes) -> list[str]:
        """Return the lines of a block, without their ends and comments."""
        try:
            text = block.decode(self.encoding)
        except UnicodeDecodeError as error:
            number = len((error.object[: error.start] + b".").splitlines()) - 1
            raise LineError(number, f"it is not {self.encoding} text; pass encoding=") from None
        text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
        return without_comments(text.split("\n"), self.comments)

    def error(self, number: int, cause: str) -> ValueError:
        """Return the error for a line, counted from zero."""
        return ValueError(f"{self.path}, line {number + 1}: {cause}")


class _Line(NamedTuple):
    number: int
    offset: int
    text: str


class _Table(NamedTuple):
    """What rank 0 finds. With ``may_trail``, the last column may be a separator left over."""

    dialect: Dialect
    first: _Line
    size: int
    may_trail: bool


def _filled_lines(text: _Text, size: int, skiprows: int, empty_rows: str) -> Iterator[_Line]:
    offset, padding = 0, ' \t,;|"' if empty_rows == "skip" else None
    raws = (raw for block in text.blocks(0, size, True) for raw in block.splitlines(keepends=True))
    for number, raw in enumerate(raws):
        try:
            if number >= skiprows and (line := text.lines(raw)[0]).strip(padding):
                yield _Line(number, offset, line)
        except LineError as error:
            raise text.error(number, error.args[1]) from None
        offset += len(raw)


def _columns(usecols: Any, names: list[str], width: int) -> tuple[int, ...] | None:
    if usecols is None:
        return None
    chosen = [usecols] if isinstance(usecols, str | int | np.integer) else list(usecols)
    for column in chosen:
        if column not in (names if isinstance(column, str) else range(-width, width)):
            raise ValueError(f"usecols asks for {column!r}, but the columns are {names or width}")
    return tuple(
        names.index(c) if isinstance(c, str) else operator.index(c) % width for c in chosen
    )


def _survey(
    text: _Text, dialect: Dialect, header: bool | None, skiprows: int, usecols: Any
) -> _Table:
    """Find the separator, the header and the first row."""
    size = text.path.stat().st_size
    lines = list(islice(_filled_lines(text, size, skiprows, dialect.empty_rows), 2))
    if not lines:
        return _Table(replace(dialect, width=1), _Line(0, size, ""), size, False)
    delimiter = dialect.delimiter or guess_delimiter(lines[-1].text, dialect.decimal)
    dialect = replace(dialect, delimiter=delimiter)
    names, top = dialect.fields(lines[0].text), lines[0]
    is_guessed = header is None
    if is_guessed and len(names) > 2 and names == ["", *map(str, range(len(names) - 1))]:
        raise text.error(
            top.number,
            "it may be data, or the column numbers that pandas writes; pass header=False or True",
        )
    if is_guessed:
        header = is_header(
            [names[i] for i in _columns(usecols, names, len(names)) or range(len(names))]
        )
    first = top if not header else lines[1] if lines[1:] else _Line(0, size, top.text)
    names, width = names if header else [], len(dialect.fields(first.text))
    if header and is_guessed and len(names) != width:
        raise text.error(
            top.number,
            f"it looks like a header of {len(names)} names, but line {first.number + 1} has "
            f"{width} fields separated by {delimiter!r}; pass skiprows=, header= or delimiter=",
        )
    dialect = replace(dialect, width=width, usecols=_columns(usecols, names, width))
    may_trail = usecols is None and width > 1 and not any(names[width - 1 :])
    return _Table(dialect, first, size, may_trail)


def _own_rows(text: _Text, table: _Table, comm: Communicator) -> tuple[np.ndarray, list[int]]:
    """Parse this rank's share of the bytes; return its rows, and how many each rank has."""
    dialect, begin = table.dialect, table.first.offset
    start, stop = (begin + (table.size - begin) * (comm.rank + i) // comm.size for i in (0, 1))
    parts, count, problem, trails = [dialect.parse([])], 0, None, table.may_trail
    with comm.together():
        try:
            for block in text.blocks(start, stop, start == begin):
                lines = text.lines(block)
                parts.append(dialect.parse(lines))
                count += len(lines)
                trails = trails and all(map(dialect.ends_empty, lines))
        except LineError as error:
            count, problem = count + error.args[0], error.args[1]
        rows = np.concatenate(parts)
    lengths, counts, problems, trailing = zip(
        *comm.allgather((len(rows), count, problem, trails)), strict=True
    )
    for rank, cause in enumerate(problems):
        if cause:
            raise text.error(table.first.number + sum(counts[: rank + 1]), cause)
    if all(trailing) and any(lengths):
        raise text.error(
            table.first.number,
            f"every row ends with {dialect.delimiter!r}; pass usecols=range({dialect.width - 1}) "
            f"to ignore that, or range({dialect.width}) for a column of missing values",
        )
    return rows, list(lengths)


def load(
    path: Path,
    comm: Communicator,
    place: Callable[[Shape], Home],
    part: Any,
    dtype: Any,
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    skiprows: int = 0,
    comments: str | None = "#",
    usecols: Any = None,
    decimal: str = ".",
    fill_value: Any = None,
    empty_rows: str = "error",
    ndmin: int = 1,
    encoding: str = "utf-8-sig",
) -> DNDarray:
    """Return a table of numbers, which is 1-D if it has one column and ``ndmin`` is below 2."""
    if empty_rows not in ("error", "skip", "keep"):
        raise ValueError(f"empty_rows must be 'error', 'skip' or 'keep', not {empty_rows!r}")
    if header is not None and not isinstance(header, bool):
        raise TypeError(
            f"header must be True, False or None; for lines to skip, pass skiprows={header!r}"
        )
    if not "\n".encode(encoding).endswith(b"\n") or b"\0" in "\n".encode(encoding):
        raise ValueError(
            f"{encoding} text cannot be cut into lines by its bytes; convert it to UTF-8"
        )
    text = _Text(path, encoding, comments)
    asked = Dialect(delimiter or "", decimal, checked_dtype(dtype), fill_value, empty_rows)
    table = on_first_rank(comm, lambda: _survey(text, asked, header, skiprows, usecols))
    rows, lengths = _own_rows(text, table, comm)
    rows = rows[:, 0] if rows.shape[1] == 1 and ndmin < 2 else rows
    shape = (sum(lengths), *rows.shape[1:])
    kept = tuple(len(item) for item in selection(part, shape) if isinstance(item, range))
    home, layout = place(kept), split_layout(shape, 0, comm.size).with_cuts(0, cuts_of(lengths))
    x = wrap(rows, layout, home)
    return moved(x if part is None else x[part], home.layout, overwrite=part is None)
