"""The seals that ``lint-imports`` cannot see, and what version 0.1.0 promised of its modules."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import dndarray as dnd

SOURCE = Path(dnd.__file__).parent


@pytest.mark.parametrize(
    ("pattern", "inside"),
    [
        (
            r"(?<!self)\._(piece|home|view|storage|host|strides|order|check_\w+able|note_write)\b",
            "distarray",
        ),
        (r"\b(DevicePiece|DeviceBuffer|on_torch|is_cuda)\b", "backend|distarray"),
    ],
)
def test_privates_stay_in_their_package(pattern, inside):
    found = {
        path.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*.py")
        if re.search(pattern, path.read_text(encoding="utf-8"))
    }
    assert found
    assert [name for name in found if not re.match(f"({inside})/", name)] == []


def test_the_recipe_of_the_first_version_runs():
    from dndarray.core.convert import as_array
    from dndarray.core.elementwise import apply_ufunc
    from dndarray.core.operation import operation
    from dndarray.core.pieces import wrap
    from dndarray.core.reduce import reduce_ufunc
    from dndarray.core.remap import in_rank_order

    @operation
    def count_equal(a, value, axis=None):
        x = in_rank_order(as_array(a), 0)
        matches = apply_ufunc(np.equal, wrap(x._host.copy(), x.layout, x), value)
        return reduce_ufunc(np.add, matches, axis, dnd.intp)

    assert count_equal(dnd.eye(3, split=1), 0, axis=0).tolist() == [2, 2, 2]


def test_pickles_of_the_first_version_find_their_classes():
    assert pickle.loads(b"cdndarray.core.mesh\nMesh\n.") is dnd.Mesh
