"""``python -m dndarray run``."""

import argparse
from typing import Any

from .. import runner

SUMMARY = "run an unedited NumPy script on all ranks, with its large arrays split"


def _byte_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of bytes")
    return int(text)


class _Program(argparse.Action):
    """Takes the script or the module, and all that follows it."""

    def __call__(self, parser: Any, namespace: Any, words: Any, flag: Any = None) -> None:
        words = words[1:] if words[:1] == ["--"] else words
        if not words:
            parser.error("name a script, or a module after -m")
        namespace.program = words


def add_array_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags that say which arrays are split, and whether they may be gathered."""
    parser.add_argument(
        "--smallest",
        type=_byte_count,
        default=runner.DEFAULT_SMALLEST,
        metavar="BYTES",
        help="arrays below this stay NumPy's own (default: %(default)s)",
    )
    meaning = "make a gather of a split array an error instead of a warning"
    parser.add_argument("--strict", action="store_true", help=meaning)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's flags."""
    add_array_arguments(parser)
    flags = {
        "--fuse": "fuse elementwise operations, as DNDARRAY_FUSE=1 does",
        "--profile": "print where the time went, by line",
        "-m": "the program is a module, as for python -m",
    }
    for flag, meaning in flags.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, action=_Program, help="a script, and its arguments"
    )


def main(given: argparse.Namespace) -> int:
    """Run the program, and return its exit status."""
    runner.prepare(given.smallest, given.strict)
    return runner.run(given.program[0], given.m, given.program[1:], given.fuse, given.profile)
