"""Start GDB with usample's commands and the recording loaded."""

from __future__ import annotations

import os
from argparse import REMAINDER, ArgumentParser, Namespace

from usample.errors import Error
from usample.recording import Recording

# From PREFIX/lib/usample/python/usample/shell/.
_SCRIPT = "../../../../../share/usample/sample_functions.py"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the recording")
    parser.add_argument(
        "--process",
        metavar="N",
        type=int,
        help="before FILE: the process to load (default: the one with most blocks)",
    )
    rest = parser.add_argument(
        "arguments", metavar="GDB-ARG", nargs=REMAINDER, help="arguments for GDB"
    )
    rest.required = False


def _gdb_word(text: str) -> str:
    """One argument of a GDB command, which takes a backslash before any character."""
    return "".join(
        letter if letter.isalnum() or letter in "/._" or not letter.isascii() else f"\\{letter}"
        for letter in text
    )


def run(options: Namespace) -> None:
    recording = Recording(options.file)
    recording.busiest_process()
    # With a folder before it, the name cannot be taken for an option or for a home folder.
    load = f"uload {_gdb_word(os.path.join(os.curdir, options.file))}"
    if options.process is not None:
        load += f" {recording.process(options.process).id}"
    script = os.path.normpath(os.path.join(os.path.dirname(__file__), _SCRIPT))
    command = ["gdb", "-q", "-iex", f"source {script}", "-ex", load, *options.arguments]
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise Error(f"cannot run gdb: {error.strerror}; install GDB 12 or later") from None
