"""The command line."""

import argparse
from collections.abc import Sequence

from .. import __version__
from .doctor import doctor


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser("python -m dndarray")
    parser.add_argument("--version", action="version", version=f"dndarray {__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")
    summary = "describe and test this installation, alone or under mpirun or srun"
    commands.add_parser("doctor", help=summary, description=summary)
    parser.parse_args(arguments)
    return doctor()
