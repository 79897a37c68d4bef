"""Turn lines of CSV into numbers with ``numpy.loadtxt``, or say what is wrong with which line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "null", "none"})
_TRUTHS = {"true": "1", "false": "0"}  # as pandas and spreadsheets write booleans
_DELIMITERS = ";\t|,"  # the comma last, since beside another it is a decimal comma
_NUMBER_LIKE = re.compile(r"\W*\d|([-+]?(nan|inf|infinity)|true|false)$", re.IGNORECASE)


class LineError(ValueError):
    """The arguments are the number of a line within a block, from zero, and the cause."""


def without_comments(lines: list[str], mark: str | None) -> list[str]:
    """Cut off comments. The mark means nothing within quotes, or in a spreadsheet's #N/A."""
    if not mark:
        return lines
    comment = re.compile(rf'("[^"]*"|#N/A|#[A-Z/0]+[!?])|{re.escape(mark)}.*')
    return [comment.sub(r"\1", line) if mark in line else line for line in lines]


def guess_delimiter(line: str, decimal: str) -> str:
    """Return the separator that a line of numbers uses."""
    unquoted = re.sub(r'"[^"]*"', "", line).strip()
    found = [mark for mark in _DELIMITERS if mark in unquoted and mark != decimal]
    is_padded = found == ["\t", ","] and not re.search(r"[^,\s] *\t\s*[^,\s]", unquoted)
    if not found:
        return ";" if decimal == "," else ","
    return "," if is_padded else found[0]


def is_header(fields: Sequence[str]) -> bool:
    """Return whether a first line holds names, and nothing that resembles a number."""
    named = [field for field in fields if field.lower() not in MISSING]
    return bool(named) and not any(map(_NUMBER_LIKE.match, named))


@dataclass(frozen=True)
class Dialect:
    """How a file is written, and what is wanted of it. A delimiter of " " is any white space."""

    delimiter: str
    decimal: str
    dtype: np.dtype
    fill_value: Any
    empty_rows: str
    width: int = 0
    usecols: tuple[int, ...] | None = None

    def _loadtxt(self, lines: Sequence[str], dtype: Any, **options: Any) -> np.ndarray:
        delimiter = None if self.delimiter == " " else self.delimiter
        return np.loadtxt(lines, dtype, None, delimiter, quotechar='"', ndmin=2, **options)

    def is_empty_row(self, line: str) -> bool:
        """Return whether a line holds only separators, as a spreadsheet's empty row does."""
        marks = self.delimiter
        return marks != " " and marks in line and not line.strip(f'{marks} \t"')

    def ends_empty(self, line: str) -> bool:
        """Return whether a line is blank, or has nothing after its last separator."""
        return not line.rpartition(self.delimiter)[2].strip() and self.delimiter != " "

    def fields(self, line: str) -> list[str]:
        """Return the fields of a line that is not blank."""
        return [field.strip() for field in self._loadtxt([line], object)[0]]

    def _number(self, field: str) -> Any:
        text = field.strip()
        if text[:1] == text[1:][-1:] == '"':  # the parser keeps quotes that follow a space
            text = text[1:-1].strip()
        text = _TRUTHS.get(text.lower(), text)
        if text.lower() in MISSING:
            if self.fill_value is None and self.dtype.kind not in "fc":
                raise ValueError(
                    f"a value is missing, which {self.dtype} cannot hold; "
                    "pass fill_value= or a floating-point dtype"
                )
            return np.nan if self.fill_value is None else self.fill_value
        try:
            if "_" in text or (self.decimal != "." and "." in text):
                raise ValueError(text)
            kind = {"f": float, "c": complex}.get(self.dtype.kind, int)
            return self.dtype.type(kind(text.replace(self.decimal, ".")))
        except (ValueError, OverflowError):
            raise ValueError(f"{text!r} is not a valid {self.dtype}{self._hint(text)}") from None

    def _hint(self, text: str) -> str:
        if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text):
            return "; if that is a decimal comma, pass decimal=','"
        if self.dtype.kind in "biu" and re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", text):
            return "; load it with a wider or a floating-point dtype"
        if self.dtype.kind != "c" and re.fullmatch(r"\(?[-+\d.eE]+j\)?", text):
            return "; pass dtype=complex"
        found = re.search(r"[\d.]\s*?([;\t|, ])\s*[-+.\d]", text)
        if found and self.width > 1:
            return "; if it has a thousands separator, take that out"
        if found:
            return f"; if {found[1]!r} separates the columns, pass delimiter={found[1]!r}"
        return "; pass skiprows= or header=True for a heading, or usecols= to leave out a column"

    def _check(self, line: str) -> None:
        """Raise the reason why a line cannot be read, if there is one."""
        if line.count('"') % 2 and len(self._loadtxt([line, line], object, usecols=0)) == 1:
            raise ValueError(
                "a quoted field is not closed; line breaks in fields are not supported"
            )
        if self.empty_rows == "error" and self.is_empty_row(line):
            raise ValueError("all fields are empty; pass empty_rows='skip' or 'keep'")
        fields = self.fields(line)
        if len(fields) != self.width:
            raise ValueError(f"it has {len(fields)} fields, but the first row has {self.width}")
        for column in self.usecols or range(self.width):
            try:
                self._number(fields[column])
            except ValueError as error:
                raise ValueError(f"in column {column + 1}, {error}") from None

    def _convert(self, rows: list[str]) -> np.ndarray:
        # A fast parser reads plain numbers; the rest goes through _number.
        if self.decimal == "." and self.usecols is None:
            try:
                return self._loadtxt(rows, self.dtype)
            except ValueError:
                pass
        if self.empty_rows == "error" and any(map(self.is_empty_row, rows)):
            raise ValueError("an empty row")
        fields = self._loadtxt(rows, object)
        if fields.shape[1] != self.width:
            raise ValueError("a wrong number of fields")
        chosen = fields if self.usecols is None else fields[:, self.usecols]
        return np.array(list(map(self._number, chosen.flat)), self.dtype).reshape(chosen.shape)

    def holds_row(self, line: str) -> bool:
        """Return whether a line adds a row to the table."""
        if self.is_empty_row(line):
            return self.empty_rows != "skip"
        return bool(line.strip())

    def parse(self, lines: Sequence[str]) -> np.ndarray:
        """Return the table in some lines, or raise :class:`LineError` for the first bad one."""
        rows = list(filter(self.holds_row, lines))
        shape = len(rows), self.width if self.usecols is None else len(self.usecols)
        try:
            table = self._convert(rows) if rows else np.empty(shape, self.dtype)
            # An open quote swallows the next line, or goes unnoticed on the last.
            if table.shape != shape:
                raise ValueError("the rows differ in length")
            for line in rows[-1:]:
                self._check(line)
        except ValueError:
            for number, line in enumerate(lines):
                try:
                    if self.holds_row(line):
                        self._check(line)
                except ValueError as error:
                    raise LineError(number, str(error)) from None
            raise
        return table
