"""The entry point: chooses a subcommand, and turns how it ends into a line and an exit status."""

from __future__ import annotations

import argparse
import gc
import os
import signal
import sys
from importlib import import_module
from types import ModuleType
from typing import NoReturn, Sequence

from usample import __version__
from usample.errors import Error, UsageError
from usample.output import OutputFile
from usample.safeguards import is_recording
from usample.shell.options import keeping_workers, tell, telling_debug_problems
from usample.shell.program_options import (
    check_program,
    program_of,
    split_program,
    with_equals_signs,
)

# Each is a module of this package.
_SUBCOMMANDS = (
    *("replay", "info", "sample", "flame", "top", "stat", "report", "annotate", "diff", "heap"),
    *("leaks", "check", "races", "trace", "export", "index", "cut", "save", "pack", "gdb"),
    "automate",
)
# argparse gives up on a positional that may be left out, once an option stands before it.
_OPTIONAL_WORDS = {"annotate": "name", "diff": "after", "flame": "after"}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_STOPPING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class _Stopped(BaseException):
    """A signal ends the command, which first cleans up."""

    def __init__(self, number: int) -> None:
        self.number = number


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")

    def _print_message(self, message: str, file: object = None) -> None:
        """The help and the version are results like any other, which may fail to be written."""
        with OutputFile(None) as output:
            output.commit(message)


def _subcommand(name: str) -> ModuleType:
    return import_module(f"usample.shell.{name}")


def _epilog() -> str:
    return (
        "`usample COMMAND --help` describes a command. To have usample's commands in\n"
        f"every GDB, put this line in ~/.gdbinit:\n  source {_subcommand('gdb').SCRIPT}"
    )


def build_parser(arguments: Sequence[str] = ()) -> argparse.ArgumentParser:
    """If the arguments begin with a subcommand it knows only that, as importing all is slow."""
    chosen = [name for name in arguments[:1] if name in _SUBCOMMANDS]
    parser = _Parser(
        prog="usample",
        description="Record a program once, then profile and debug its replay.",
        epilog=None if chosen else _epilog(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"usample {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    commands.required = True
    # The launcher runs this one itself.
    commands.add_parser("record", help="Record a program and all its descendants.")
    for name in chosen or _SUBCOMMANDS:
        module = _subcommand(name)
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.configure(command)
        command.set_defaults(follow=getattr(module, "follow", None), followed=None, status=0)
    if "export" in chosen:
        _subcommand("export").configure_chosen_format(commands.choices["export"], arguments)
    return parser


def _stop(number: int, frame: object) -> NoReturn:
    _release_signals()
    raise _Stopped(number)


def _release_signals() -> None:
    """Once the command is on its way out, a signal ends it at once."""
    for number in _STOPPING_SIGNALS:
        if signal.getsignal(number) is _stop:
            signal.signal(number, signal.SIG_DFL)


def _handle_signals() -> None:
    """Unlike ignored signals, handled ones are back to their default in a program that we run."""
    for number in _STOPPING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    # The write then fails, which is dealt with where it happens.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)


def _likely_mistake(options: argparse.Namespace) -> str:
    """The start of the advice for a command line with words left over."""
    if any(len(command.split()) == 1 for command in getattr(options, "via", ())):
        return "quote the whole command of --via, or "
    file = getattr(options, "file", None)
    if file and not is_recording(file) and hasattr(options, "program"):
        import shutil  # It is slow to import.

        if shutil.which(file):
            return "put -- before a program, or "
    return ""


def _parse_words(arguments: list[str]) -> argparse.Namespace:
    options, unknown = build_parser(arguments).parse_known_args(with_equals_signs(arguments))
    if options.command == "record":
        raise UsageError("`record` must come first, as in `usample record PROGRAM`")
    word = _OPTIONAL_WORDS.get(options.command)
    if word and getattr(options, word) is None and unknown and not unknown[0].startswith("-"):
        setattr(options, word, unknown.pop(0))
    if unknown:
        advice = f"{_likely_mistake(options)}see `usample {options.command} --help`"
        raise UsageError(f"unexpected {unknown[0]!r}; {advice}")
    return options


def _parse(arguments: list[str]) -> argparse.Namespace:
    words, program = split_program(arguments)
    if not words or words[0] in ("automate", "save"):
        return _parse_words(arguments)
    options = _parse_words(words)
    if options.command == "annotate" and options.pid and options.name is None:
        options.file, options.name = None, options.file
    if program is not None and options.command in ("annotate", "gdb") and options.file:
        if options.command == "gdb" or is_recording(options.file):
            options, program = _parse_words(arguments), None
        elif options.name is None:
            options.file, options.name = None, options.file
    options.program = program = program_of(options, program)
    file = options.after if options.command == "diff" else options.file
    check_program(options, file)
    if not (program or file is not None or options.command in ("diff", "flame")):
        advice = f"see `usample {options.command} --help`"
        raise UsageError(f"{options.command} needs a FILE, or -- and a program; {advice}")
    return options


def _start_collecting() -> None:
    # What has been imported stays, so no collection need look at it, not even the one at the exit.
    gc.freeze()
    # Results are millions of objects that last, which the default would look through many times.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()


def _run(arguments: list[str]) -> int:
    if arguments == ["worker"]:  # What --via starts.
        from usample.via.worker import serve

        _start_collecting()
        serve()
        return 0
    options = _parse(arguments)
    _start_collecting()
    _handle_signals()
    try:
        with telling_debug_problems(options), keeping_workers(options):
            _subcommand(options.command).run(options)
    finally:
        _release_signals()
    return int(options.status)


def main() -> int:
    """Runs the command in sys.argv."""
    try:
        return _run(sys.argv[1:])
    except Error as error:
        tell(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError:
        tell("out of memory")
        return 1
    except _Stopped as stopped:
        number = stopped.number
    except KeyboardInterrupt:
        number = signal.SIGINT
    except BrokenPipeError:
        number = signal.SIGPIPE
    # A shell script stops at Ctrl-C only if the command died of it.
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
