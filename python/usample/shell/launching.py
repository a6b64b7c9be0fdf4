"""Records a program for a subcommand, which may read the recording as it grows."""

from __future__ import annotations

import atexit
import os
import shutil
import signal
import subprocess
import sys
from argparse import Namespace
from contextlib import ExitStack, suppress
from itertools import count
from typing import Callable, Optional, Protocol

from usample.errors import Error, UsageError
from usample.following import Follower
from usample.growing import GrowingRecording
from usample.head_start import Errand, HeadStart
from usample.output import OutputFile, Progress, writing
from usample.recording import Recording
from usample.shell.options import debug_search, tell
from usample.shell.program_options import recorded_words, recording_flags

# What a subcommand's `follow(options)` gives.
Errands = Optional[Callable[[GrowingRecording], Errand]]

# From PREFIX/lib/usample/python/usample/shell/.
_LAUNCHER = "../../../../../bin/usample"
_MAX_NAME_BYTES = 239
_PASSED_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_POLL_SECONDS = 0.005
_TIMED_OUT = 124
_RECORDER_FAILED = 125
_OWN_STATUSES = (_RECORDER_FAILED, 126, 127)


class Attendant(Protocol):
    """Works on the main thread while the program runs, and afterwards in place of `finish`."""

    streams: tuple[int | None, int | None, int | None]  # The program's, if they are not ours.

    def attend(self) -> bool:
        """Works or waits for a moment. True sends the recorder SIGTERM."""

    def on_signal(self) -> None:
        """After one that is for the program."""

    def conclude(self) -> None:
        """Once the program has ended and its recording has a follower."""


def base_name(program: str) -> str:
    """Short enough to take a number and a suffix."""
    return os.fsdecode(os.fsencode(os.path.basename(program))[:_MAX_NAME_BYTES])


def spare_files_of(command: list[str], output: OutputFile) -> None:
    """Those that `usample record` spares."""
    output.refuse_to_replace(shutil.which(command[0]) or command[0], "program")
    output.refuse_to_replace(0, "program's input")
    for word in command[1:]:
        for path in (word, word.partition("=")[2]):
            output.refuse_to_replace(path, "program's argument")


def is_stream(path: str | None) -> bool:
    """Whether -o names no file that would be replaced. Opening a pipe or a device has effects."""
    return path is None or path == "-" or (os.path.exists(path) and not os.path.isfile(path))


def can_follow(options: Namespace) -> bool:
    """Which processes and times a selection stands for is known only at the end."""
    choices = ("process", "thread", "range", "keep_last")
    return all(getattr(options, name, None) is None for name in choices)


def create_recording(program: str, output: str | None = None) -> tuple[str, int]:
    """An empty file under the name that `usample record` would choose, but not the output's."""
    numbers = count(1)
    path = f"{base_name(program)}.urec"
    while True:
        with writing(f"{path} in the current folder"), suppress(FileExistsError):
            if not output or os.path.realpath(output) != os.path.realpath(path):
                fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                os.fchmod(fd, 0o600)
                return path, fd
        path = f"{base_name(program)}.{next(numbers)}.urec"


def _run_passing_signals(
    command: list[str], try_to_follow: Callable[[], bool] | None, attendant: Attendant | None
) -> int:
    """Ctrl-C and `kill` are for the program: that is how a server's profile ends."""
    awaited = _PASSED_SIGNALS | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, it would never come.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    stdin, stdout, stderr = attendant.streams if attendant else (None, None, None)
    try:
        child = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            close_fds=False,
            restore_signals=False,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
        )
        while child.poll() is None:
            if try_to_follow and not try_to_follow():
                received = signal.sigtimedwait(awaited, _POLL_SECONDS)
            elif attendant:
                if attendant.attend():
                    child.terminate()
                received, try_to_follow = signal.sigtimedwait(awaited, 0), None
            else:
                received, try_to_follow = signal.sigwaitinfo(awaited), None
            if not received or received.si_signo == signal.SIGCHLD:
                continue
            if attendant:
                attendant.on_signal()
            # The terminal's signals have no sender, and reach the program by themselves.
            if received.si_pid:
                child.send_signal(received.si_signo)
        while signal.sigtimedwait(awaited, 0):
            pass
        return child.returncode
    except OSError as error:
        raise Error(f"cannot start {command[0]}: {error.strerror}") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Launch:
    """One run of `options.program`, into a new file in the current folder.

    `follow` is given the recording as soon as there is one.
    """

    def __init__(
        self,
        options: Namespace,
        follow: Callable[[GrowingRecording], Follower] | None,
        attendant: Attendant | None = None,
    ) -> None:
        self._is_search = options.until_failure is not None
        if self._is_search and attendant:
            raise UsageError(f"{options.command} shows one run, so it has no --until-failure")
        self._options = options
        self._follow = follow
        self._attendant = attendant
        self._follower: Follower | None = None
        self._status = 0
        self._contexts = ExitStack()
        self._search = debug_search(options)
        output = getattr(options, "output", None)
        if not is_stream(output):
            with OutputFile(output, is_recording=options.command == "cut") as checked:
                spare_files_of(options.program, checked)
        self.path, self._fd = create_recording(options.program[0], output)
        self._contexts.callback(os.close, self._fd)

    def _open(self) -> None:
        directories, debuginfod = self._search
        self._options.followed = GrowingRecording(self.path, directories, debuginfod=debuginfod)

    def _begin_following(self) -> None:
        assert self._follow
        self._follower = self._contexts.enter_context(self._follow(self._options.followed))

    def _try_to_follow(self) -> bool:
        """False until the file can be read. What goes wrong is met again after the program."""
        with suppress(Error):
            if os.fstat(self._fd).st_size:
                self._open()
                self._begin_following()
        return bool(self._options.followed)

    def _record(self) -> int:
        launcher = os.path.normpath(os.path.join(os.path.dirname(__file__), _LAUNCHER))
        recorder = [launcher, "record", *recording_flags(self._options), "-o", f"./{self.path}"]
        recorder += ["--fresh"] if getattr(self._options, "fresh", False) else []
        os.set_inheritable(self._fd, True)
        recorder += [f"--internal-followed-fd={self._fd}", *recorded_words(self._options)]
        try:
            # Each run of a search takes the place of the one before.
            try_to_follow = self._try_to_follow if self._follow and not self._is_search else None
            return _run_passing_signals(recorder, try_to_follow, self._attendant)
        finally:
            status = os.fstat(self._fd)
            if status.st_nlink and not status.st_size:
                os.unlink(self.path)

    def run(self, progress: Progress) -> None:
        with self._contexts:
            self._status = self._record()
            if not os.fstat(self._fd).st_nlink:
                if self._status in _OWN_STATUSES:
                    raise SystemExit(1)  # The recorder has said why.
                raise Error(f"{self.path} was deleted while the program ran, or never begun")
            try:
                if self._follow and not self._options.followed:
                    self._open()
                if self._follow and not self._follower:
                    self._begin_following()
                if self._attendant:
                    self._attendant.conclude()
                elif self._follower:
                    with progress:
                        self._follower.finish(progress)
            except BaseException:
                self.tell_ending()
                raise

    def tell_ending(self) -> None:
        status = self._status
        pid = self._options.pid
        program = f"the recorder of process {pid}" if pid else self._options.program[0]
        if status == _RECORDER_FAILED and not pid:
            tell(f"{program}, or its recorder, failed with status {status}")
        elif status == _TIMED_OUT and (self._options.timeout or self._is_search):
            tell(f"{program} ended with status {status}, which stands for a run that has hung")
        elif status > 0:
            tell(f"{program} exited with status {status}")
        elif status:
            tell(f"{program} was ended by signal {-status}")
        options = self._options
        options.is_unwanted = bool(options.save_on or self._is_search) and not self._has_failed()
        if not (options.is_unwanted and options.finds_failures):
            settle_recording(options, self.path)

    def _has_failed(self) -> bool:
        if self._status:
            return True
        processes = Recording(self.path).processes
        # The recorder's status says nothing of a process that it attached to.
        attached = [each for each in processes if each.outer_pid == self._options.pid]
        return any(each.crashed for each in processes) or any(
            each.ending == "killed" or each.ending_code for each in attached
        )


def settle_recording(options: Namespace, path: str) -> None:
    """Says where it is, or drops it once the command has read it."""
    if not options.is_unwanted:
        tell(f"the recording is in {path}")
        return
    atexit.register(os.unlink, os.path.abspath(path))
    tell("the run did not fail, so its recording is not kept")
    if options.command == "gdb":  # It would take the command's place.
        raise SystemExit(0)


def record(options: Namespace) -> str:
    """Returns the recording's name. If the subcommand has a `follow`, it gets a head start."""
    errands: Errands = options.follow(options) if options.follow else None

    def follow(recording: GrowingRecording) -> Follower:
        assert errands
        errand = errands(recording)
        head_start = recording.head_start = HeadStart(recording, errand)
        return Follower(recording, errand.analysis, head_start, options.jobs, is_optional=True)

    is_followed = errands and can_follow(options) and options.until_failure is None
    launch = Launch(options, follow if is_followed else None)
    launch.run(Progress("catching up", sys.stderr))
    launch.tell_ending()
    return launch.path
