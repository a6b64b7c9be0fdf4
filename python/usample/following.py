"""Runs an analysis over each process of a growing recording, from its start as far as it goes."""

from __future__ import annotations

import threading
from collections import Counter, deque
from contextlib import contextmanager
from functools import partial
from typing import Callable, Hashable, Iterator, Protocol

from usample import _native
from usample.analysis import Analysis, Reach
from usample.growing import GrowingRecording
from usample.jobs import job_limit, start_without_signals
from usample.recording import Process
from usample.slices import VERY_START, Slice
from usample.spares import Spares, purpose_of
from usample.walk import OnProgress

OPEN_END = (1 << 63) - 1  # As in native/analyses/analysis.h.
_POLL_SECONDS = 0.01
_SECONDS_TO_STOP = 1
_MOST_REPLAYS = 128
_MOST_PARENTS = 16
_WORK_TO_START_AGAIN = 200_000_000  # As in slicing.py, in blocks of a plain replay.


class Listener(Protocol):
    """Gets what a follower finds, on any thread."""

    def on_growth(self, begun: list[Process]) -> None:
        """After each change, with the processes that have now begun."""

    def answer(self, process: int, question: bytes) -> bytes:
        ...

    def on_data(self, process: int, data: bytes) -> None:
        ...

    def on_end(self, process: int, failure: Exception | None) -> None:
        """Comes for each process that has begun, unless the follower is stopped."""


class LeftForLater(Exception):
    """The recording has ended, and the command itself would do this process no later."""


class _Stopped(Exception):
    pass


class Follower:
    """A context whose threads do the work. They also extend the recording.

    A replay takes one of the `jobs` only while it is not waiting for more. By default, a processor
    is left to the program while that runs. Only an analysis that can be cut has processes left for
    later. If it works `on_request`, it replays only what it is asked to, until it is stopped.
    If it `is_optional`, it leaves what it has not begun when the recording ends.
    """

    def __init__(
        self,
        recording: GrowingRecording,
        analysis: Analysis,
        listener: Listener,
        jobs: int | None,
        on_request: bool = False,
        is_optional: bool = False,
    ) -> None:
        self._recording = recording
        self.analysis = analysis
        self._listener = listener
        self._is_optional = is_optional
        self._jobs = job_limit(jobs)
        self._limit = jobs or max(1, self._jobs - 1)
        self._cost = analysis.cost if analysis.reach == Reach.SLICES else 1
        self._changed = threading.Condition()
        self._on_request = on_request
        self._busy = 0
        self._begun: deque[int] = deque()  # In the order in which they are replayed.
        self._has_all = False
        self._reached: dict[int, int] = {}
        self._threads: set[threading.Thread] = set()
        self._parents: dict[int, _native.Replay] = {}  # The one that was used last comes last.
        self._spares = Spares(recording, self._jobs)
        self._runs: Counter[Hashable] = Counter()  # Only a program that has run twice gets spares.
        self._failure: BaseException | None = None
        self._has_ended = threading.Event()
        recording.around_waits = self._idling

    def __enter__(self) -> Follower:
        self._start(self._watch)
        self._start(self._dispatch)
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        with self._changed:  # A thread may be stuck writing to a full pipe.
            self._changed.wait_for(lambda: not self._threads, _SECONDS_TO_STOP)
        self._spares.close()

    def stop(self) -> None:
        """Without waiting for its threads."""
        self._fail(_Stopped())

    def request(self, id: int) -> None:
        """A replay of a process that has begun. After `on_end`, it may have another."""
        with self._changed:
            self._begun.append(id)
            self._changed.notify_all()

    def check(self) -> None:
        """Raises what has ended its work, if anything has."""
        if self._failure:
            raise self._failure

    def end_growth(self) -> None:
        """As `finish`, without waiting."""
        self._has_ended.set()

    def finish(self, progress: OnProgress | None = None) -> None:
        """Once nothing more can be written: finishes the recording, and waits for the work."""
        self.end_growth()
        with self._changed:
            while self._threads and not self._failure:
                self._changed.wait(10 * _POLL_SECONDS)
                if progress:
                    done = sum(self._reached.values())
                    progress(min(1.0, done / max(1, self._recording.total_blocks)))
            self.check()
        self._spares.close()

    # Threads

    def _start(self, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as failure:
                self._fail(failure)
            with self._changed:
                self._threads.remove(thread)
                self._changed.notify_all()

        thread = threading.Thread(target=run, daemon=True)
        with self._changed:
            start_without_signals(thread)
            self._threads.add(thread)

    def _fail(self, failure: BaseException) -> None:
        with self._changed:
            self._failure = self._failure or failure
            self._changed.notify_all()

    def _poll(self, time: int = 0) -> None:
        if self._failure:
            raise _Stopped

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or is_ready())
        self._poll()

    def _take_job(self) -> None:
        with self._changed:
            self._wait_until(lambda: self._busy < self._limit)
            self._busy += 1

    def _free_job(self) -> None:
        with self._changed:
            self._busy -= 1
            self._changed.notify_all()

    @contextmanager
    def _idling(self) -> Iterator[None]:
        self._free_job()
        yield
        self._take_job()

    # The recording

    def _watch(self) -> None:
        recording = self._recording
        known, is_new = 0, True
        awaited: list[int] = []  # They have no events yet.
        while not self._has_all:
            self._poll()
            if self._has_ended.is_set():
                recording.finish()
            elif not (recording.extend() or is_new):
                self._has_ended.wait(_POLL_SECONDS)
                continue
            is_new = False
            awaited += range(known + 1, recording.process_count + 1)
            known = recording.process_count
            processes = [recording.latest(id) for id in awaited]
            begun = [each for each in processes if each.stored_bytes]
            awaited = [each.id for each in processes if not each.stored_bytes]
            self._listener.on_growth(begun)
            with self._changed:
                if not self._on_request:
                    self._begun += [each.id for each in begun]
                if not recording.is_growing:
                    self._has_all, self._limit = True, self._jobs
                self._changed.notify_all()

    # Replays

    def _slice(self, process: int) -> Slice:
        first = self._recording.latest(process).first_block
        part = Slice(process, first, OPEN_END, 0, first, OPEN_END, VERY_START)
        return self.analysis.for_slice(part)

    def _check_worth(self, id: int, head: int = 0) -> None:
        """Slices share all the work but a plain replay, and take `head` more to start."""
        if not self._recording.is_growing:
            blocks = self._recording.latest(id).blocks
            left = blocks - self._reached.get(id, 0)
            cost = self._cost / (self.analysis.overlap if self._jobs > 1 else 1)
            if left * cost > head + blocks * (1 + (self._cost - 1) / self._jobs):
                raise LeftForLater

    def _dispatch(self) -> None:
        def is_ready() -> bool:
            return bool(self._begun) or (self._has_all and not self._on_request)

        try:
            while True:
                self._wait_until(is_ready)
                if not self._begun:
                    return
                self._wait_until(lambda: len(self._threads) < _MOST_REPLAYS)
                self._begin(self._recording.latest(self._begun.popleft()))
        finally:
            for parent in self._parents.values():
                parent.close()

    def _begin(self, process: Process) -> None:
        self._take_job()
        try:
            if self._is_optional and not self._recording.is_growing:
                raise LeftForLater
            self._check_worth(process.id)
            replay = self._reach(process) if process.forked else None
        except Exception as failure:
            self._end(process.id, failure)
        else:
            self._start(partial(self._analyse, process.id, replay))

    def _end(self, id: int, failure: Exception | None) -> None:
        self._poll()
        self._free_job()
        self._listener.on_end(id, failure)

    def _root(self, id: int) -> _native.Replay:
        replay = _native.Replay(self._recording.log, id, self._poll)
        self._slice(id).attach(replay, self._listener.answer, to_ancestor=True)
        return replay

    def _keep_parent(self, id: int, replay: _native.Replay) -> None:
        if id in self._parents:
            self._parents.pop(id).close()
        if len(self._parents) == _MOST_PARENTS:
            latest = self._recording.latest
            ended = (each for each in self._parents if latest(each).ending != "cut short")
            self._parents.pop(next(ended, next(iter(self._parents)))).close()
        self._parents[id] = replay

    def _reach(self, process: Process) -> _native.Replay:
        """A replay at the start of a forked process. Its ancestors' are kept, at their forks."""
        children = []
        replay = None
        while not replay and process.forked and process.parent:
            children.append(process)
            kept = self._parents.get(process.parent)
            if kept and kept.time() <= process.parent_time:
                replay = self._parents.pop(process.parent)
            process = self._recording.latest(process.parent)
        replay = replay or self._root(process.id)
        for child in reversed(children):
            replay.run_to(child.parent_time, self._poll)
            self._keep_parent(process.id, replay)
            replay, process = replay.fork(), child
            replay.enter_child(child.id, self._poll)
        self._keep_parent(process.id, replay.fork())
        return replay

    def _analyse(self, id: int, replay: _native.Replay | None) -> None:
        def on_time(time: int) -> None:
            self._poll()
            self._reached[id] = max(time, self._reached.get(id, 0))
            self._check_worth(id, _WORK_TO_START_AGAIN)

        part, failure = self._slice(id), None
        purpose = None if replay else purpose_of(self._recording.latest(id), part)
        try:
            if not replay:
                self._runs[purpose] += 1
                replay = self._spares.begin(id, purpose, self._poll)
                part.attach(replay, self._listener.answer, to_ancestor=True)
            part.attach(replay, self._listener.answer, to_ancestor=False)
            replay.analyse(part.as_range(), partial(self._listener.on_data, id), on_time)
            if self._runs[purpose] > 1:
                self._spares.keep(replay, purpose)
                replay = None
        except Exception as error:
            failure = error.with_traceback(None)
        finally:
            if replay:
                replay.close()
        self._reached[id] = self._recording.latest(id).blocks
        self._end(id, failure)
