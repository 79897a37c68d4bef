"""Write docs/numpy-names.md, which says which of NumPy's names exist: python numpy_names.py"""

import inspect
from collections import defaultdict
from pathlib import Path

import numpy as np

import dndarray as dnd

PAGE = Path(__file__).resolve().parents[1] / "docs" / "numpy-names.md"
NUMPY = "NumPy " + ".".join(np.__version__.split(".")[:2])
SPACES = {
    "numpy": (np, dnd),
    "numpy.linalg": (np.linalg, dnd.linalg),
    "numpy.fft": (np.fft, dnd.fft),
    "numpy.random": (np.random, dnd.random),
    "numpy.random.Generator": (np.random.Generator, dnd.random.Generator),
    "numpy.ndarray": (np.ndarray, dnd.DNDarray),
}
ON_SOME_PLATFORMS = {"float96", "float128", "complex192", "complex256"}
HEAD = f"""\
<!-- Written by scripts/numpy_names.py. Run that instead of editing this page. -->

# NumPy's names

Which public names of {NUMPY} exist in dndarray. An absent function raises `AttributeError`
as `dnd.name`, and is never emulated on a gathered copy. To use NumPy's, pass it `x.numpy()`.
"""


def public_names(space):
    names = space.__all__ if inspect.ismodule(space) else dir(space)
    return {name for name in names if not name.startswith("_")} - ON_SOME_PLATFORMS


def kind_of(value):
    if inspect.ismodule(value):
        return "Modules"
    if inspect.isclass(value):
        return "Types"
    if isinstance(value, np.ufunc):
        return "Ufuncs"
    return "Functions" if callable(value) else "Values"


def listed(names):
    return " ".join(f"`{name}`" for name in names)


def section(title, theirs, ours):
    names = sorted(public_names(theirs))
    present = public_names(ours).intersection(names)
    kinds = defaultdict(list)
    for name in names:
        kinds[kind_of(getattr(theirs, name))].append(name)
    lines = [f"## {title}", "", f"{len(present)} of {len(names)} names exist.", ""]
    lines += ["| Kind | Present | Absent |", "| --- | --- | --- |"]
    for kind, group in sorted(kinds.items()):
        here, absent = sorted(present.intersection(group)), sorted(set(group) - present)
        lines.append(f"| {kind} | {listed(here)} | {listed(absent)} |")
    return "\n".join(lines) + "\n"


def page_text():
    return "\n".join([HEAD, *(section(title, *spaces) for title, spaces in SPACES.items())])


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
