from pathlib import Path

import dndarray as dnd


def public_names():
    spaces = dnd, dnd.emath, dnd.fft, dnd.lib, dnd.linalg, dnd.random, dnd.testing
    names = {space.__name__: space.__all__ for space in spaces}
    for kind in dnd.DNDarray, dnd.Communicator, dnd.Mesh, dnd.random.Generator:
        names[kind.__name__] = [name for name in dir(kind) if not name.startswith("_")]
    return {owner: set(listed) for owner, listed in names.items()}


def test_no_name_comes_or_goes_by_accident():
    listed = {}
    for path in Path(__file__).with_name("public_names").glob("*.txt"):
        for owner, *names in map(str.split, path.read_text(encoding="utf-8").split("\n\n")):
            listed.setdefault(owner.rstrip(":"), set()).update(names)
    assert public_names() == listed
