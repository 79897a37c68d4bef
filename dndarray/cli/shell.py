"""``python -m dndarray shell``."""

import argparse

from .. import runner
from ..runner.prompt import interact
from .run import add_array_arguments

SUMMARY = "a Python prompt that runs each statement on all ranks"
add_arguments = add_array_arguments


def main(given: argparse.Namespace) -> int:
    """Run the prompt, and return its exit status."""
    runner.prepare(given.smallest, given.strict)
    return interact()
