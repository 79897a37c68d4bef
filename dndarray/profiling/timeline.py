"""Write the ranks' spans in the Trace Event format."""

import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .lines import label, source
from .recorder import RUNNING, WAITING, Recording


def _events(recording: Recording, duration: float) -> Iterator[dict[str, Any]]:
    rank, keys = recording.rank, {each.number: key for key, each in recording.tallies.items()}
    # Nodes have clocks of their own, but all ranks end together.
    zero = recording.end - duration
    yield {"ph": "M", "name": "process_name", "pid": rank, "args": {"name": f"rank {rank}"}}
    lines, exchanges = 2 * rank + 1, 2 * rank + 2
    for track, name in (lines, "lines"), (exchanges, "exchanges"):
        yield {"ph": "M", "name": "thread_name", "pid": rank, "tid": track, "args": {"name": name}}
    details = {n: {"line": label(at), "source": source(at)} for n, (at, _) in keys.items()}
    for kind, number, *times in np.reshape(recording.spans, (-1, 4)).tolist():
        detail, operation = details[int(number)], keys[int(number)][1]
        category = "line" if kind == RUNNING else "waiting" if kind == WAITING else "transfer"
        start, end = (round(1e6 * (each - zero)) for each in times)
        yield {
            "ph": "X",
            "name": detail["line"] if kind == RUNNING else f"{category} in {operation}",
            "cat": category,
            "pid": rank,
            "tid": lines if kind == RUNNING else exchanges,
            "ts": start,
            "dur": end - start,
            "args": detail,
        }


def save_timeline(recordings: list[Recording], path: str | os.PathLike[str]) -> None:
    """Replace the file in one step, since several ranks may write it at once."""
    duration = max(each.end - each.start for each in recordings)
    timeline = {
        "traceEvents": [event for each in recordings for event in _events(each, duration)],
        "otherData": {"shortest span, seconds": max(each.shortest_span for each in recordings)},
    }
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save the timeline: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot save the timeline: {target} is not a plain file")
    draft = target.with_name(f".{secrets.token_hex(8)}.json")
    try:
        draft.write_text(json.dumps(timeline), encoding="utf-8")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
