"""Draw a layout as text."""

import numpy as np

from .cuts import Cuts

_SHOWN = 8


def _shown(count: int) -> list[int | None]:
    """Return the cells to draw along one axis, with None where some are left out."""
    return [*range(count)] if count <= _SHOWN else [*range(_SHOWN - 2), None, count - 1]


def _label(ranks: np.ndarray, terms: int) -> str:
    sums = ["+".join(map(str, replica)) for replica in ranks.reshape(-1, terms).tolist()]
    text = ", ".join(sums)
    return ("rank " if ranks.size == 1 else "ranks ") + (
        text if len(text) < 30 else f"{text[:24]}..."
    )


def _span(cuts: Cuts, cell: int | None) -> str:
    return "..." if cell is None else f"{cuts[cell]}:{cuts[cell + 1]}"


def _table(rows: Cuts | None, columns: Cuts, holders: np.ndarray, terms: int) -> list[str]:
    across, down = _shown(holders.shape[1]), _shown(holders.shape[0])
    body = [
        ["..." if i is None or j is None else _label(holders[i, j], terms) for j in across]
        for i in down
    ]
    heads = [_span(columns, j) for j in across]
    sides = [_span(rows, i) if rows else "" for i in down]
    width, margin = max(len(text) for row in (heads, *body) for text in row), max(map(len, sides))
    rule = " " * margin + " +" + ("-" * (width + 2) + "+") * len(across)
    lines = [
        (" " * margin + "  " + "".join(f" {head:^{width}}  " for head in heads)).rstrip(),
        rule,
    ]
    for side, row in zip(sides, body, strict=True):
        lines += [f"{side:>{margin}} |" + "".join(f" {text:^{width}} |" for text in row), rule]
    return lines


def picture(cuts: tuple[Cuts, ...], holders: np.ndarray, terms: int) -> str:
    """Return a table of cells and their ranks: one per block of the leading axes."""
    if not cuts:
        return _label(holders, terms)
    if len(cuts) == 1:
        return "\n".join(_table(None, cuts[0], holders[None], terms))
    lines = []
    for number, block in enumerate(np.ndindex(holders.shape[:-3])):
        if number == _SHOWN:
            lines.append("...")
            break
        if block:
            lines.append(f"[{', '.join(map(_span, cuts, block))}, :, :]")
        lines += _table(cuts[-2], cuts[-1], holders[block], terms)
    return "\n".join(lines)
