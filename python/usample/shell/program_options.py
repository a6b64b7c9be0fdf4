"""`-- PROGRAM [ARG...]` or `--pid` in place of a recording, and the options that go with them."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Sequence

from usample.errors import UsageError
from usample.patterns import optional_pattern
from usample.safeguards import is_recording
from usample.selection import stamp_range
from usample.times import read_stamp, split_range

_LONGEST_DURATION = 1 << 52
# Those of `usample record`.
_FLAGS = {
    "--portable": "record so that other machines can replay it",
    "--far-code": "record with code at high addresses, as the kernel loads it",
    "--guard-heap": "pad heap blocks and delay their reuse, so that `check` sees more",
}
# Those that take a number only after `=`, with its name.
_NUMBERED_FLAGS = {
    "--chaos": ("SEED", "schedule threads so as to bring out races"),
    "--until-failure": ("RUNS", "run it until it fails (default: at most 1,000 times)"),
}


def usage_with_program(words: str, other_words: str = "") -> str:
    """`words` are the positional arguments, and `other_words` those left beside a program."""
    beside = f"{other_words} " if other_words else ""
    forms: tuple[str, ...] = f"[OPTION...] {words}", f"[OPTION...] {beside}-- PROGRAM [ARG...]"
    forms += (f"[OPTION...] {beside}-p PID",)
    return "\n       ".join(f"%(prog)s {form}" for form in forms)


def _pid(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 2**31):
        raise ArgumentTypeError(f"needs the id of a process, not {text}")
    return int(text)


def _number_or_nothing(text: str) -> str:
    if text and not (text.isascii() and text.isdigit()):
        raise ArgumentTypeError(f"needs a whole number, not {text}")
    return text


def with_equals_signs(words: list[str]) -> list[str]:
    """Otherwise argparse would take the word after such a flag for its number."""
    end = words.index("--") if "--" in words else len(words)
    return [word + "=" * (word in _NUMBERED_FLAGS) for word in words[:end]] + words[end:]


def duration(text: str) -> int:
    """A type for argparse, in microseconds. A bare number is seconds."""
    length = read_stamp(text) or read_stamp(f"{text}s")
    if not length or length > _LONGEST_DURATION:
        raise ArgumentTypeError(f"needs a time such as 10s, not {text}")
    return length


def add_program(parser: ArgumentParser, words: str = "FILE", other_words: str = "") -> None:
    parser.usage = usage_with_program(words, other_words)
    # A command that `finds_failures` of its own settles an unwanted recording itself.
    parser.set_defaults(program=None, is_unwanted=False, finds_failures=False)
    parser.add_argument(
        "-p", "--pid", type=_pid, help="record this running process, until it ends or Ctrl-C"
    )
    parser.add_argument(
        "--duration",
        metavar="D",
        type=duration,
        help="with a PROGRAM or --pid: record for so long, and let it go on natively",
    )
    for flag, text in _FLAGS.items():
        parser.add_argument(flag, action="store_true", help=f"with a PROGRAM: {text}")
    for flag, (name, text) in _NUMBERED_FLAGS.items():
        parser.add_argument(
            flag,
            metavar=f"={name}",
            nargs="?",
            const="",
            type=_number_or_nothing,
            help=f"with a PROGRAM: {text}",
        )
    parser.add_argument(
        "--timeout", metavar="D", type=duration, help="with a PROGRAM: kill it if it lasts longer"
    )
    parser.add_argument(
        "--keep-last", metavar="D|SIZE", help="with a PROGRAM: keep only so much of the run's end"
    )
    parser.add_argument(
        "--save-on", choices=["failure"], help="with a PROGRAM: keep its recording only if it fails"
    )


def add_file(parser: ArgumentParser, text: str = "the recording") -> None:
    """FILE, or a program."""
    parser.add_argument("file", metavar="FILE", help=text).required = False
    add_program(parser)


def recording_flags(options: Namespace) -> list[str]:
    def given(flag: str) -> object:
        return getattr(options, flag[2:].replace("-", "_"))

    flags = [flag for flag in _FLAGS if given(flag)]
    numbered = [flag for flag in _NUMBERED_FLAGS if given(flag) is not None]
    flags += [f"{flag}={given(flag)}".rstrip("=") for flag in numbered]
    flags += ["--timeout", f"{options.timeout}us"] if options.timeout else []
    flags += ["--keep-last", options.keep_last] if options.keep_last is not None else []
    return flags + (["--duration", f"{options.duration}us"] if options.duration else [])


def recorded_words(options: Namespace) -> list[str]:
    """What tells `usample record` whom to record."""
    return ["--pid", str(options.pid)] if options.pid else ["--", *options.program]


def program_of(options: Namespace, given: list[str] | None) -> list[str] | None:
    """With --pid it is the process's executable, which outputs are named after and must spare."""
    if not options.pid:
        return given
    if given is not None:
        raise UsageError("give --pid or a program after --, not both")
    try:
        executable = os.readlink(f"/proc/{options.pid}/exe").partition(" (deleted)")[0]
        with open(f"/proc/{options.pid}/comm", "rb") as file:
            name = os.fsdecode(file.read()[:-1])
    except OSError:
        return ["process"]  # The recorder will say why.
    started_by = os.path.join(os.path.dirname(executable), name)
    return [started_by if os.path.realpath(started_by) == executable else executable]


def _stands_for_recording(word: str) -> bool:
    """A script's `usample info -- "$file"` must not run what only pretends to be one."""
    return word.endswith(".urec") or is_recording(word)


def split_program(arguments: Sequence[str]) -> tuple[list[str], list[str] | None]:
    """usample's own words, and the program's. Before a recording, `--` only ends the options."""
    at = arguments.index("--") if "--" in arguments else None
    if at is None or any(map(_stands_for_recording, arguments[at + 1:at + 2])):
        return list(arguments), None
    return list(arguments[:at]), list(arguments[at + 1:])


def check_program(options: Namespace, file: str | None) -> None:
    """`file` is the recording that is given in the program's place."""
    if options.program is None:
        for flag in recording_flags(options) + ["--save-on"] * bool(options.save_on):
            raise UsageError(f"{flag} is for recording, so it needs -- and a program")
        return
    if file is not None:
        other = "--pid" if options.pid else "a program after --"
        raise UsageError(f"give {file} or {other}, not both")
    if not options.program:
        raise UsageError("a program to record must follow --")
    for name in ("focus", "ignore"):  # A mistake should not cost a run.
        optional_pattern(getattr(options, name, None))
    ranges = getattr(options, "range", None) or []
    for text in [ranges] if isinstance(ranges, str) else ranges:
        stamp_range(*split_range(text))
