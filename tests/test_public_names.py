from pathlib import Path

import dndarray as dnd


def public_names():
    spaces = dnd, dnd.emath, dnd.fft, dnd.lib, dnd.linalg, dnd.random, dnd.testing
    names = {space.__name__: space.__all__ for space in spaces}
    for kind in dnd.DNDarray, dnd.Communicator, dnd.Mesh, dnd.random.Generator:
        names[kind.__name__] = [name for name in dir(kind) if not name.startswith("_")]
    return {owner: set(listed) for owner, listed in names.items()}


def test_no_name_comes_or_goes_by_accident():
    text = Path(__file__).with_name("public_names.txt").read_text(encoding="utf-8")
    paragraphs = (paragraph.split() for paragraph in text.split("\n\n"))
    assert public_names() == {owner.rstrip(":"): set(names) for owner, *names in paragraphs}
