"""The far end: runs one replay at a time for a controller, over the standard input and output.

It reads the recording and its index, and nothing else: all names and debug files are the
controller's. It ends when its input does.
"""

from __future__ import annotations

import os
import select
import termios
import tty
from contextlib import contextmanager, suppress
from typing import Iterator

from usample import __version__, _native, build_files
from usample.errors import Divergence, Error
from usample.output import write_all
from usample.recording import Recording
from usample.spares import Spares
from usample.via.messages import (
    NUDGE,
    TO_CONTROLLER,
    TO_WORKER,
    Decoder,
    Encoder,
    Garbled,
    Kind,
    Message,
)

_INPUT, _OUTPUT = 0, 1
# A worker cannot tell what its next replay is for. These leave nothing that any other would mind.
_LEAVING_PLAIN_CODE = {"sampling", "trace", "heap", "output"}


class _Dropped(Exception):
    """The controller has gone on to another request."""


class _Worker:
    def __init__(self) -> None:
        self._encoder, self._decoder = Encoder(TO_CONTROLLER), Decoder(TO_WORKER)
        self._request = 0
        self._recording: Recording | None = None
        self._replay: _native.Replay | None = None
        self._spares: Spares | None = None
        self._program: str | None = None  # While the replay may become a spare for it.
        self._has_analysed = False
        self._input = select.poll()
        self._input.register(_INPUT, select.POLLIN)

    def _send(self, kind: Kind, *numbers: int, data: bytes = b"") -> None:
        for lines in self._encoder.writes(Message(kind, self._request, numbers, data)):
            write_all(_OUTPUT, lines)

    def _peek(self, waits: bool = True) -> Message | None:
        while not self._decoder.messages and self._input.poll(None if waits else 0):
            data = os.read(_INPUT, 1 << 16)
            if not data:
                raise EOFError
            if self._decoder.feed(data) and not self._decoder.messages:
                write_all(_OUTPUT, NUDGE)
        return self._decoder.messages[0] if self._decoder.messages else None

    def _ask(self, kind: Kind, *numbers: int, data: bytes) -> bytes:
        self._send(kind, *numbers, data=data)
        message = self._peek()
        if not message or message.kind != Kind.ANSWER:
            raise _Dropped
        return self._decoder.messages.popleft().data

    def _on_time(self, time: int) -> None:
        if self._peek(waits=False):
            raise _Dropped
        self._send(Kind.TIME, time)

    def _on_rows(self, data: bytes) -> None:
        self._send(Kind.ROWS, data=data)

    def _answer(self, process: int, question: bytes) -> bytes:
        return self._ask(Kind.QUESTION, process, data=question)

    def _read_debug_file(self, blob: int, path: bytes, is_program: bool, symbols: bool) -> bytes:
        return self._ask(Kind.DEBUG_QUESTION, blob, is_program, symbols, data=path)

    def _open(self, path: str, fingerprint: int) -> None:
        self._recording = None
        recording = Recording(path)
        if recording.log.fingerprint() != fingerprint:
            raise Error(f"it sees another recording under {path}, or one that is still growing")
        self._recording = recording
        if self._spares:
            self._spares.close()
        self._spares = Spares(recording, 1)

    def _begin(self, recording: Recording, id: int, time: int) -> _native.Replay:
        process = recording.process(id)
        if not self._spares or process.forked or recording.log.state_times(id):
            return _native.Replay(recording.log, id, self._on_time, time)
        runs = (each for each in recording.processes[id:] if not each.forked)
        if any(each.executable == process.executable for each in runs):
            self._program = process.executable
        return self._spares.begin(id, process.executable, self._on_time)

    def _close(self) -> None:
        if self._replay and self._spares and self._program and self._has_analysed:
            self._spares.keep(self._replay, self._program)
        elif self._replay:
            self._replay.close()
        self._replay, self._program, self._has_analysed = None, None, False

    def _carry_out(self, request: Message) -> None:
        kind, _, numbers, data = request
        if kind == Kind.OPEN:
            self._close()
            self._open(os.fsdecode(data), *numbers)
        elif kind == Kind.BEGIN and self._recording:
            self._close()
            self._replay = self._begin(self._recording, *numbers)
            self._replay.take_debug_files_from(self._read_debug_file)
        elif kind == Kind.RUN_TO and self._replay:
            self._replay.run_to(numbers[0], self._on_time)
        elif kind == Kind.ENTER_CHILD and self._replay:
            self._replay.enter_child(numbers[0], self._on_time)
        elif kind == Kind.ATTACH and self._replay:
            name, _, options = data.partition(b"\0")
            if name.decode() not in _LEAVING_PLAIN_CODE:
                self._program = None
            self._replay.attach(name.decode(), options, self._answer)
        elif kind == Kind.ANALYSE and self._replay:
            start, end, thread, whole_start, whole_end, has_history = numbers
            span = start, end, thread, whole_start, whole_end, bool(has_history)
            self._replay.analyse(span, self._on_rows, self._on_time)
            self._has_analysed = True
        else:
            raise Garbled

    def _times(self) -> tuple[int, int]:
        return (self._replay.time(), self._replay.checked_time()) if self._replay else (0, 1)

    def _why_no_index(self, request: Message) -> bytes:
        """Empty if it uses one, or has said why not."""
        assert self._recording
        index = self._recording.index
        is_absent = request.kind == Kind.OPEN and not index.size
        return os.fsencode(index.take_refusal() or "it is not there" * is_absent)

    def _reply_to(self, request: Message) -> None:
        self._request = request.request
        try:
            self._carry_out(request)
            self._send(Kind.DONE, *self._times(), data=self._why_no_index(request))
        except Divergence as divergence:
            self._send(Kind.DIVERGED, *self._times(), data=os.fsencode(str(divergence)))
        except Error as error:
            self._send(Kind.FAILED, data=os.fsencode(str(error)))
        except _Dropped:
            self._close()

    def run(self) -> None:
        try:
            self._send(Kind.HELLO, build_files.checksum(), data=__version__.encode())
            while self._peek():
                request = self._decoder.messages.popleft()
                if request.kind == Kind.CLOSE:
                    self._close()
                else:
                    self._reply_to(request)
        finally:
            self._close()
            if self._spares:
                self._spares.close()


@contextmanager
def _without_echo() -> Iterator[None]:
    """A terminal, as `ssh -tt` gives, would echo our input into the middle of our lines."""
    if not os.isatty(_INPUT):
        yield
        return
    before, quiet = termios.tcgetattr(_INPUT), termios.tcgetattr(_INPUT)
    quiet[tty.LFLAG] &= ~termios.ECHO
    termios.tcsetattr(_INPUT, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(_INPUT, termios.TCSANOW, before)


def serve() -> None:
    try:
        with _without_echo(), suppress(EOFError):
            _Worker().run()
    except Garbled:
        raise Error("the worker's input is garbled") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"the worker cannot go on: {error.strerror}") from None
