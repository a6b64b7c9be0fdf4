"""Replays a recording to check it, and to print its output again."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Callable, Sequence

from usample import _native
from usample.errors import Divergence
from usample.output import scratch_file
from usample.recording import Process, Recording
from usample.selection import Span
from usample.walk import OnProgress, OnTime, walk

# Takes bytes for the standard output (1) or error (2).
OnOutput = Callable[[int, bytes], None]


def play(
    recording: Recording,
    spans: Sequence[Span],
    *,
    thread: int | None = None,
    on_output: OnOutput | None = None,
    progress: OnProgress | None = None,
    jobs: int | None = None,
) -> Divergence | None:
    """Checks every event up to the end of each span, and returns the first divergence.

    The output of one span is passed on as it comes. That of several waits in a temporary file, to
    be put in the order in which it was written.
    """
    span_of = {span.process.id: span for span in spans}
    transcript = None
    if on_output:
        with ExitStack() as files:
            spool = files.enter_context(scratch_file()).fileno() if len(spans) > 1 else -1
            transcript = _native.Transcript(on_output, spool, thread or 0)

    def visit(process: Process, replay: _native.Replay, on_time: OnTime) -> None:
        def flush_and_report(time: int) -> None:
            if transcript:
                transcript.flush()
            on_time(time)

        span = span_of[process.id]
        if span.start > 1:
            replay.run_to(span.start, None, on_time)
        if span.end < process.blocks:
            replay.run_to(span.end + 1, transcript, flush_and_report)
        else:
            replay.finish(transcript, flush_and_report)

    ends = [(span.process, span.end) for span in spans]
    divergence = walk(recording, ends, visit, progress, jobs)
    if transcript:
        transcript.finish()
    return divergence
