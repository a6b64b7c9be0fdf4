"""Gives each of many processes a replay of its own, without repeating their ancestors' work.

A forked process begins as a copy of its parent. So one replay of the parent, its scout, runs from
fork to fork and is copied at each. However many children it has, a process runs at most twice.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import closing
from typing import Callable, NamedTuple, Sequence

from usample import _native
from usample.errors import Divergence
from usample.recording import Process, Recording

# Takes the part of the work that is done, from 0 to 1.
OnProgress = Callable[[float], None]
OnTime = Callable[[int], None]
# Does the work for one process, whose replay is at time 1.
Visitor = Callable[[Process, _native.Replay, OnTime], None]

_MAX_CAUSES = 3


class _Scout(NamedTuple):
    process: Process
    replay: _native.Replay
    children: list[Process]  # Those that are left, the next one last.


def _forks_on_the_way(recording: Recording, ends: dict[int, int]) -> dict[int, list[Process]]:
    """For each process, the forked children that are wanted or lead to one that is."""
    forks: dict[int, list[Process]] = defaultdict(list)
    for process in reversed(recording.processes):
        if process.forked and process.parent and (process.id in ends or process.id in forks):
            forks[process.parent].append(process)
    for children in forks.values():
        children.sort(key=lambda child: child.parent_time, reverse=True)
    return dict(forks)


class _Walk:
    def __init__(
        self,
        recording: Recording,
        ends: dict[int, int],
        visit: Visitor,
        progress: OnProgress | None,
    ) -> None:
        self._recording = recording
        self._ends = ends
        self._visit = visit
        self._progress = progress
        self._forks = _forks_on_the_way(recording, ends)
        self._scouts: list[_Scout] = []
        self._done = 0
        scouting = sum(children[0].parent_time for children in self._forks.values())
        self._total = sum(ends.values()) + scouting
        # Only the messages: an exception's traceback would keep its replay alive.
        self.divergences: dict[int, str] = {}

    def run(self) -> None:
        try:
            for process in self._recording.processes:
                if not process.forked and (process.id in self._ends or process.id in self._forks):
                    self._walk_from(process)
        finally:
            for scout in self._scouts:
                scout.replay.close()

    def _on_time(self, time: int) -> None:
        if self._progress:
            self._progress(min(1.0, (self._done + time) / max(1, self._total)))

    def _walk_from(self, root: Process) -> None:
        try:
            self._arrive(root, _native.Replay(self._recording.log, root.id, self._on_time))
        except Divergence as divergence:
            self.divergences.setdefault(root.id, str(divergence))
        while self._scouts:
            self._take_next_child(self._scouts[-1])

    def _arrive(self, process: Process, replay: _native.Replay) -> None:
        """Takes over a replay that is at the start of the process."""
        if process.id in self._forks:
            self._scouts.append(_Scout(process, replay, self._forks[process.id]))
            if process.id not in self._ends:
                return
            replay = replay.fork()
        with closing(replay):
            try:
                self._visit(process, replay, self._on_time)
            except Divergence as divergence:
                self.divergences.setdefault(process.id, str(divergence))
        self._done += self._ends[process.id]
        self._on_time(0)

    def _take_next_child(self, scout: _Scout) -> None:
        child = scout.children.pop()
        try:
            scout.replay.run_to(child.parent_time, None, self._on_time)
            replay = scout.replay.fork() if scout.children else scout.replay
            replay.enter_child(child.id, self._on_time)
        except Divergence as divergence:
            self.divergences.setdefault(scout.process.id, str(divergence))
            self._scouts.pop().replay.close()
            return
        if not scout.children:
            self._scouts.pop()
            self._done += child.parent_time
        self._arrive(child, replay)


def _explain(recording: Recording, process: Process, message: str) -> str:
    """Adds the process's name, if there are several, and the likely causes."""
    if len(recording.processes) > 1:
        message = f"{process.name}: {message}"
    causes = recording.likely_causes(process)
    if causes:
        message += f"; likely cause: {'; or '.join(causes[:_MAX_CAUSES])}"
    if len(causes) > _MAX_CAUSES:
        message += "; or another warning that `usample info` lists"
    return message


def walk(
    recording: Recording,
    ends: Sequence[tuple[Process, int]],
    visit: Visitor,
    progress: OnProgress | None = None,
) -> Divergence | None:
    """Visits processes, each of which comes with the last time that its visit will reach.

    A divergence costs only the rest of its process, and the children that were yet to be forked.
    The first one is returned.
    """
    work = _Walk(recording, {process.id: end for process, end in ends if end}, visit, progress)
    work.run()
    if not work.divergences:
        return None
    first = min(work.divergences)
    message = _explain(recording, recording.process(first), work.divergences[first])
    if len(work.divergences) > 1:
        message += f"; {len(work.divergences):,} processes diverged in all"
    return Divergence(message)
