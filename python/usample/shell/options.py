"""What the subcommands that read a recording have in common."""

from __future__ import annotations

import os
import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Callable, Iterable, Iterator

from usample.errors import Divergence, Error, UsageError
from usample.output import OutputFile, is_picture_name, printable, write_all
from usample.recording import Recording
from usample.selection import Selection, select
from usample.shell.program_options import add_file
from usample.tables import DEFAULT_ROWS
from usample.times import parse_number, split_range


class _Once(Action):
    """A second value would be taken to add to the first, so it must not replace it."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(options, self.dest) not in (None, value):
            parser.error(f"{flag} takes one value, and was given twice")
        setattr(options, self.dest, value)


def number(minimum: int) -> Callable[[str], int]:
    """A type for argparse."""

    def parse(text: str) -> int:
        try:
            return parse_number(text, minimum)
        except UsageError as error:
            raise ArgumentTypeError(error) from None

    return parse


class _AnyPattern(Action):
    """A regular expression that, if it is repeated, matches what any of them does."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: object, flag: str | None = None
    ) -> None:
        earlier, pattern = getattr(options, self.dest), str(value)
        if earlier is not None:
            if re.search(r"\\[1-9]", pattern):
                parser.error(f"only the first {flag} can refer to a group by its number")
            pattern = "|".join(map(_with_own_flags, (earlier, pattern)))
        setattr(options, self.dest, pattern)


def _with_own_flags(pattern: str) -> str:
    return re.sub(r"^\(\?([aimsux]+)\)(.*)", r"(?\1:\2)", pattern, flags=re.S)


def add_patterns(parser: ArgumentParser, *, focus: str, ignore: str) -> None:
    """--focus and --ignore, with these texts for their help."""
    for flag, text in (("--focus", focus), ("--ignore", ignore)):
        parser.add_argument(
            flag, metavar="REGEX", action=_AnyPattern, help=f"{text}; may be repeated"
        )


def add_common(parser: ArgumentParser, *, has_range: bool = True) -> None:
    add_file(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="write to OUT, whole or not at all (default: print)"
    )
    add_selection(parser, has_range=has_range)


def add_selection(
    parser: ArgumentParser, *, has_range: bool = True, has_thread: bool = True
) -> None:
    add = partial(parser.add_argument, action=_Once)
    add("--process", metavar="N|pid:N|NAME", help="only these processes (default: all)")
    if has_thread:
        add("--thread", metavar="TID", type=number(0), help="only this thread")
    if has_range:
        add(
            "--range",
            metavar="START:END",
            help="only these times: 1,000:end or 25%%:75%% of one process, or 1s:2.5s of all",
        )


def add_job_limit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j",
        "--jobs",
        metavar="N",
        type=number(1),
        help="run up to N replays at once (default: one for each usable processor)",
    )


def add_jobs(parser: ArgumentParser) -> None:
    """For a command that analyses: how many replays run, where, and whether they must."""
    add_job_limit(parser)
    parser.add_argument(
        "--via",
        metavar="COMMAND",
        action="append",
        default=[],
        help="start the jobs' workers through COMMAND, such as 'ssh HOST' or 'srun -n1'; may be "
        "repeated (default for --jobs: one for each)",
    )
    parser.add_argument(
        "--fresh", action="store_true", help="neither read nor write what earlier runs have kept"
    )


def add_native(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--native", action="store_true", help="keep the frames in which CPython evaluates Python's"
    )


def add_debug_directories(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--debug-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="look for separate debug files in DIR, before /usr/lib/debug; may be repeated",
    )
    add_debuginfod(parser)


def add_debuginfod(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--debuginfod",
        action="store_true",
        help="fetch missing debug files and sources from the servers in DEBUGINFOD_URLS",
    )


def wants_debuginfod(options: Namespace) -> bool:
    if options.debuginfod and not os.environ.get("DEBUGINFOD_URLS", "").strip():
        raise Error("--debuginfod needs the URL of a server in DEBUGINFOD_URLS")
    return bool(options.debuginfod)


def add_source_directories(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="look for sources in DIR, before where they were built; may be repeated",
    )


def chosen_source_directories(options: Namespace) -> list[str]:
    for directory in options.source_dir:
        if not os.path.isdir(directory):
            raise Error(f"--source-dir {directory} is not a directory")
    return list(options.source_dir)


def chosen_file(options: Namespace) -> str:
    """The name of the recording. A program that is given in its place is recorded first."""
    if options.file is None:
        from usample.shell import launching  # It is slow to import.

        options.file = launching.record(options)
    return str(options.file)


def debug_search(options: Namespace) -> tuple[str, bool]:
    """The `debug_directories` and `debuginfod` of a Recording."""
    if not hasattr(options, "debug_dir"):
        return "", False
    for directory in options.debug_dir:
        if not os.path.isdir(directory):
            raise Error(f"--debug-dir {directory} is not a directory")
        if ":" in directory:
            raise Error(f"--debug-dir {directory} has a colon in its name; give a link to it")
    return ":".join([*options.debug_dir, "/usr/lib/debug"]), wants_debuginfod(options)


def chosen_recording(path: str | None, options: Namespace) -> Recording:
    """Without a path, it is the `chosen_file`."""
    directories, debuginfod = debug_search(options)
    path = chosen_file(options) if path is None else path
    recording: Recording | None = options.followed
    if not recording or recording.path != path:
        # A program is recorded anew each time.
        fresh = getattr(options, "fresh", True) or bool(getattr(options, "program", None))
        recording = Recording(path, directories, debuginfod=debuginfod, fresh=fresh)
    options.recordings.append(recording)
    if options.pool:
        options.pool.serve(recording)
    return recording


def plain_recording(options: Namespace) -> Recording:
    """For a command that names no code."""
    return chosen_recording(options.file, options)


@contextmanager
def keeping_workers(options: Namespace) -> Iterator[None]:
    """Around a command: ends the workers of --via, and tells of those that were lost."""
    options.pool = None
    if not getattr(options, "via", None):
        yield
        return
    if options.program:
        raise UsageError("--via needs a FILE that the workers can see; record the program first")
    from usample.via.pool import Pool  # It is slow to import.

    def tell_over_progress(note: str) -> None:
        if os.isatty(2):
            write_all(2, b"\r")
        tell(note)

    with closing(Pool(options.via, options.jobs, tell_over_progress)) as options.pool:
        yield
    tell(*options.pool.notes())


@contextmanager
def telling_debug_problems(options: Namespace) -> Iterator[None]:
    """Around a command: names what its recordings could not read, in notes or in its error."""
    options.recordings = []

    def notes() -> list[str]:
        found = (text for each in options.recordings for text in each.take_notes())
        return list(dict.fromkeys(found))

    try:
        yield
    except Error as error:
        error.args = ("; ".join([str(error), *notes()[:1]]),)
        raise
    tell(*notes())


def refuse_terminal(options: Namespace) -> None:
    """For a result that is not text."""
    if options.output in (None, "-") and os.isatty(1):
        raise UsageError("the result is binary, so it is not printed; name a file with -o")
    if options.output in (None, "-") and options.program and not options.pid:
        raise UsageError("the standard output is the program's; give -o the name of a file")


def add_table(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--top",
        metavar="N",
        type=number(0),
        help=f"show the first N rows, or all for 0 (default: {DEFAULT_ROWS}, and all with --json)",
    )
    add_json(parser)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def wants_picture(options: Namespace) -> bool:
    """Whether the result of a command with `add_json` is to be a flame graph."""
    is_picture = is_picture_name(options.output)
    if is_picture and options.json:
        raise UsageError("a name that ends in .svg gets a flame graph; leave out --json")
    return is_picture


def chosen_range(options: Namespace) -> tuple[str | None, str | None]:
    return (None, None) if options.range is None else split_range(options.range)


def chosen_selection(recording: Recording, options: Namespace) -> Selection:
    return select(recording, options.process, options.thread, *chosen_range(options))


@contextmanager
def chosen_output(recording: Recording, options: Namespace) -> Iterator[OutputFile]:
    path = None if options.output == "-" else options.output
    with OutputFile(path, recording=recording.fileno()) as output:
        yield output


@contextmanager
def chosen_files(options: Namespace) -> Iterator[tuple[Recording, OutputFile]]:
    recording = chosen_recording(options.file, options)
    with chosen_output(recording, options) as output:
        yield recording, output


def tell(*notes: str) -> None:
    """Prints notes or errors, a line each."""
    for note in notes:
        with suppress(OSError):
            write_all(2, os.fsencode(f"usample: {printable(note)}\n"))


def deliver(
    output: OutputFile, result: str | Iterable[bytes], divergence: Divergence | None
) -> None:
    """Writes a result. If a divergence cut it short, sets it apart and raises the divergence."""
    if not divergence:
        output.commit(result)
        return
    tell(f"the results up to the divergence went to {output.commit_partial(result)}")
    raise divergence


@contextmanager
def divergence_first(divergence: Divergence | None) -> Iterator[None]:
    """If something is not found after a divergence, the divergence is what went wrong."""
    try:
        yield
    except Error as error:
        raise divergence or error from None
