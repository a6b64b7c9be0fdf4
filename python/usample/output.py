"""Where results go: files that are written whole or not at all, and terminals."""

from __future__ import annotations

import errno
import os
import select
import stat
import time
from contextlib import closing, contextmanager, suppress
from typing import IO, Callable, ContextManager, Iterable, Iterator, Protocol

from usample.errors import Error
from usample.safeguards import (
    PRIVATE_MODE,
    mode_as_private_as,
    refuse_index,
    refuse_program,
    refuse_recording,
    with_execution,
)

_CHUNK_BYTES = 1 << 20
_MAX_LINKS = 40
_DESCRIPTORS = "/proc/self/fd"


def plural(number: int, noun: str) -> str:
    """As in "1 block" and "1,024 blocks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def is_picture_name(path: str | None) -> bool:
    """Whether a result under this name should be a flame graph."""
    return bool(path and path.lower().endswith(".svg"))


def printable(text: str) -> str:
    """Text from a recording, with escapes for whatever a terminal would not simply show."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else _escape(letter) for letter in text)


def _escape(letter: str) -> str:
    if "\udc80" <= letter <= "\udcff":  # A byte that was not UTF-8.
        return f"\\x{ord(letter) & 0xFF:02x}"
    return letter.encode("unicode_escape").decode()


def write_all(fd: int, data: bytes) -> None:
    """Writes everything, also to a descriptor that someone else has made non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest):]
        except BlockingIOError:
            select.select([], [fd], [])


def read_chunks(fd: int) -> Iterator[bytes]:
    """The whole of a file, whose offset is left alone."""
    offset = 0
    while chunk := os.pread(fd, _CHUNK_BYTES, offset):
        yield chunk
        offset += len(chunk)


def scratch_file() -> IO[bytes]:
    """A temporary file that has no name."""
    import tempfile  # It is slow to import, and seldom needed.

    with writing_scratch():
        return tempfile.TemporaryFile(buffering=0)


def write_scratch(file: IO[bytes], data: bytes) -> None:
    """Adds to a `scratch_file`."""
    with writing_scratch():
        write_all(file.fileno(), data)


def writing_scratch() -> ContextManager[None]:
    """As `writing`, for a `scratch_file`."""
    return writing("a temporary file (TMPDIR says where)")


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Turns a failure to write into an Error. A reader that has left is no failure."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {name}: {error.strerror}") from None


def _follow_links(path: str) -> str:
    """Stops in /proc, where /dev/stdout leads: those links stand for open files, not for names."""
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)
        if path.startswith("/proc/") or not os.path.islink(path):
            return path
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _open_in_place(target: str) -> int | None:
    """Opens what cannot be replaced, such as a pipe or a device. Checks that a file is writable."""
    folder, name = os.path.split(target)
    if folder == f"/proc/{os.getpid()}/fd" and os.path.lexists(target):
        os.write(int(name), b"")
        return os.dup(int(name))
    try:
        fd = os.open(target, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)
    except FileNotFoundError:
        return None
    if target.startswith("/proc/") or not stat.S_ISREG(os.fstat(fd).st_mode):
        return fd
    os.close(fd)
    return None


class _Draft:
    """A new file beside the target. Where the file system allows, it has no name until it is
    published, so that not even SIGKILL leaves it behind."""

    def __init__(self, target: str, mode: int) -> None:
        self._target = target
        folder = os.path.dirname(target)
        self._path = os.path.join(folder, f".usample-{os.urandom(8).hex()}")
        self._is_named = not os.path.isdir(_DESCRIPTORS)
        try:
            self.fd = -1 if self._is_named else os.open(folder, os.O_RDWR | os.O_TMPFILE, mode)
        except OSError:
            self._is_named = True
        if self._is_named:
            self.fd = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    def _link(self, path: str) -> None:
        # Only with a descriptor does Python use linkat, which follows the link. It is not read.
        os.link(f"{_DESCRIPTORS}/{self.fd}", path, src_dir_fd=self.fd, follow_symlinks=True)

    def publish(self) -> None:
        if not self._is_named:
            with suppress(FileExistsError):
                return self._link(self._target)
            self._link(self._path)
        os.replace(self._path, self._target)

    def close(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        os.close(self.fd)


class OutputFile:
    """A context for one result, which goes to `path`, or without one to the standard output.

    Entering it checks that the result can be written. A file is left as it was until `commit`, and
    then replaced in one step; a symbolic link is followed. A new file gets `mode`, less the umask.
    `recording` is the descriptor of one to `derive_from`. No result replaces a program, and only
    one that `is_recording` or `is_index` replaces a file of that kind.
    """

    def __init__(
        self,
        path: str | None,
        mode: int = 0o666,
        *,
        recording: int | None = None,
        is_recording: bool = False,
        is_index: bool = False,
    ) -> None:
        self._path = path
        self._name = "the standard output" if path is None else path or "''"
        self._mode = mode
        self._recording = recording
        self._is_recording = is_recording
        self._is_index = is_index
        self._target = "/proc/self/fd/1"
        self._group = -1  # That a new file gets.
        self._stream: int | None = None
        self._spared: list[tuple[int | str, str]] = []

    def __enter__(self) -> OutputFile:
        with writing(self._name):
            if self._path is not None:
                self._target = _follow_links(self._path)
            if self._recording is not None:
                self.refuse_to_replace(self._recording)
            self._check_content()
            self._stream = os.dup(1) if self._path is None else _open_in_place(self._target)
            if self._stream is None:
                with closing(_Draft(self._target, self._mode)) as draft:
                    self._group = os.fstat(draft.fd).st_gid
        if self._recording is not None:
            self.derive_from(self._recording)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._stream is not None:
            os.close(self._stream)

    @property
    def is_stream(self) -> bool:
        """Whether it is written in place, so that `commit` may be called for each part."""
        return self._stream is not None

    def refuse_to_replace(self, file: int | str, what: str = "recording") -> None:
        """Raises Error if the result, whole or partial, would overwrite this file."""
        self._spared.append((file, what))
        with suppress(OSError):
            target = os.stat(self._target)
            if stat.S_ISREG(target.st_mode) and os.path.samestat(target, os.stat(file)):
                advice = "choose another file for the output"
                raise Error(f"{self._name} is the {what} itself; {advice}")

    def derive_from(self, fd: int, what: str = "recording") -> None:
        """The result holds this open file's data, so it is as private, and does not replace it."""
        self.refuse_to_replace(fd, what)
        self._mode &= mode_as_private_as(fd, self._group)

    def commit(self, content: str | Iterable[bytes]) -> None:
        """Writes the result: text, or chunks such as those of `read_chunks`."""
        chunks = [content.encode(errors="surrogateescape")] if isinstance(content, str) else content

        def write(fd: int) -> None:
            for chunk in chunks:
                write_all(fd, chunk)

        if self._stream is None:
            self.replace(write)
            return
        with writing(self._name):
            write(self._stream)

    def commit_partial(self, content: str | Iterable[bytes]) -> str:
        """Writes an incomplete result, beside a file and never over it. Returns where it went."""
        if self.is_stream:
            self.commit(content)
            return self._name
        with OutputFile(f"{self._path}.partial", self._mode) as partial:
            for file, what in self._spared:
                partial.refuse_to_replace(file, what)
            if not partial.is_stream and partial._group != self._group:
                partial._mode &= PRIVATE_MODE
            partial.commit(content)
        return partial._name

    def _check_content(self) -> None:
        if not self._is_recording:
            refuse_recording(self._target, self._name)
        if not self._is_index:
            refuse_index(self._target, self._name)
        if self._path is not None:
            refuse_program(self._target, self._name)

    def replace(self, write: Callable[[int], None]) -> None:
        """Commits what a function writes to a new file. It is not for a stream."""
        with writing(self._name), closing(_Draft(self._target, self._mode)) as draft:
            fd = draft.fd
            with suppress(FileNotFoundError):
                os.fchmod(fd, os.stat(self._target).st_mode & with_execution(self._mode))
            write(fd)
            # Some file systems report a full disk only now.
            os.close(os.dup(fd))
            self._check_content()  # The work may have taken long.
            draft.publish()


class _Terminal(Protocol):
    def isatty(self) -> bool:
        ...

    def write(self, text: str, /) -> object:
        ...

    def flush(self) -> object:
        ...


class Progress:
    """A context that shows a percentage on a terminal, once the work has taken a while."""

    _DELAY_SECONDS = 0.5

    def __init__(self, label: str, stream: _Terminal | None) -> None:
        self._label = label
        self._stream = stream if stream and stream.isatty() else None
        self._shown = ""
        self._due = time.monotonic() + self._DELAY_SECONDS

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def __call__(self, fraction: float) -> None:
        line = f"{self._label}: {int(fraction * 100)}%"
        if line != self._shown and time.monotonic() >= self._due:
            self._show(line)

    def clear(self) -> None:
        """Leaves the line free for other output."""
        if self._shown:
            self._show("")

    def end(self) -> None:
        """Clears the line for good."""
        self.clear()
        self._stream = None

    def _show(self, line: str) -> None:
        if self._stream:
            self._stream.write(f"\r{' ' * len(self._shown)}\r{line}")
            self._stream.flush()
            self._shown = line
