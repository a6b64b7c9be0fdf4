"""Keeps replays that are done with one run of a program, for its later runs.

Such a replay has the program translated already: see native/server/renewal.h.
"""

from __future__ import annotations

import os
import resource
from threading import Lock
from typing import Hashable

from usample import _native
from usample.errors import Error
from usample.recording import Process, Recording
from usample.slices import OnTime, Slice

_MOST_FOR_EACH_JOB = 8
_FEWEST = 16
_DESCRIPTORS_FOR_EACH = 16  # It has two, and must leave room for the replays that work.


def purpose_of(process: Process, part: Slice | None) -> Hashable:
    """What replays must have in common to stand in for each other. Some only lead to forks."""
    return process.executable, part and tuple(each.name for each in part.analyses)


class Spares:
    """For replays whose analyses get the same answers. Any thread may use it."""

    def __init__(self, recording: Recording, jobs: int) -> None:
        self._recording = recording
        room = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // _DESCRIPTORS_FOR_EACH
        usual = min(_FEWEST + _MOST_FOR_EACH_JOB * jobs, room)
        self._limit = int(os.environ.get("USAMPLE_SPARES", usual))
        self._lock = Lock()
        self._idle: list[tuple[Hashable, _native.Replay]] = []  # The latest comes last.

    def _take(self, purpose: Hashable) -> _native.Replay | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] == purpose:
                    return self._idle.pop(index)[1]
        return None

    def begin(self, process: int, purpose: Hashable, on_time: OnTime) -> _native.Replay:
        """A replay at the start of a process that was not forked."""
        if replay := self._take(purpose):
            try:
                replay.begin_again(process, on_time)
                return replay
            except Error:
                replay.close()  # A new one may find room for the guest, or will say what is wrong.
        try:
            return _native.Replay(self._recording.log, process, on_time)
        except Error:
            if not self._idle:
                raise
        self.close()  # They may be what has used up a limit on processes.
        return _native.Replay(self._recording.log, process, on_time)

    def keep(self, replay: _native.Replay, purpose: Hashable) -> None:
        """Takes over one from `begin` that has done its work without a failure."""
        if self._limit and replay.renew():
            with self._lock:
                self._idle.append((purpose, replay))
                if len(self._idle) <= self._limit:
                    return
                replay = self._idle.pop(0)[1]
        replay.close()

    def close(self) -> None:
        """From then on it keeps none."""
        with self._lock:
            idle, self._idle, self._limit = self._idle, [], 0
        for _, replay in idle:
            replay.close()
