"""Gives each slice of each process a replay of its own, without repeating others' work.

A replay begins at a saved state if there is one. Otherwise a forked process begins as a copy of its
parent, so one replay of the parent runs from fork to fork and is copied at each. Likewise each
slice's job copies its replay for the next slice. However many children and slices it has, a process
runs at most three times.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from itertools import groupby
from threading import Lock
from typing import Callable, Container, Hashable, Mapping, NamedTuple, Sequence

from usample import _native
from usample.errors import Divergence
from usample.jobs import Jobs, job_limit
from usample.ordering import Ordering, Receiver
from usample.recording import Process, Recording
from usample.selection import Span
from usample.slices import VERY_START, Answer, HistoryNeeded, OnTime, ReplaySource, Slice
from usample.spares import Spares, purpose_of
from usample.takeovers import Takeovers
from usample.window import Window

# Takes the part of the work that is done, from 0 to 1.
OnProgress = Callable[[float], None]


class _Superseded(Exception):
    """Ends a slice that comes after one which has diverged."""


class _TakenOver(Exception):
    """Ends a slice whose blocks the one before has gone on into."""


class _GivesWay(Exception):
    """Ends an attempt at a slice, whose memory the slices before it need."""


class _Unreached(Exception):
    """An ancestor diverged before the fork that leads to a slice."""


class _Loss(NamedTuple):
    """The divergence of a slice. An exception's traceback would keep its replay alive."""

    place: int
    message: str
    last_block: int


class _Parent(NamedTuple):
    process: Process
    replay: _native.Replay
    children: list[Process]  # Those that are left, the next one last.
    on_time: OnTime


def part_of(progress: OnProgress | None, start: float, end: float) -> OnProgress | None:
    """The progress of one stage of the work."""
    if progress is None:
        return None
    report = progress
    return lambda fraction: report(start + fraction * (end - start))


def _forks_on_the_way(recording: Recording, wanted: Container[int]) -> dict[int, list[Process]]:
    """For each process, the forked children that are wanted or lead to one that is."""
    forks: dict[int, list[Process]] = defaultdict(list)
    for process in reversed(recording.processes):
        if process.forked and process.parent and (process.id in wanted or process.id in forks):
            forks[process.parent].append(process)
    for children in forks.values():
        children.sort(key=lambda child: child.parent_time, reverse=True)
    return dict(forks)


class _Walk:
    """The calling thread runs the parents, when there is room for a job. Each slice is a job.

    Slices that would begin at the same state, or at the start of their process, form a *chain*.
    """

    def __init__(
        self,
        recording: Recording,
        slices: Sequence[Slice],
        answer: Answer,
        receiver: Receiver,
        progress: OnProgress | None,
        jobs: int,
        takeovers: Takeovers,
    ) -> None:
        self._takeovers = takeovers
        self._recording = recording
        self._workers = recording.workers
        self._answer = answer
        self._progress = progress
        self._jobs = Jobs(jobs, self._report)
        self._ordering = Ordering(
            slices, receiver, bool(self._workers), self._jobs.poll, takeovers.dropped
        )
        self._states = lru_cache(None)(recording.log.state_times)
        self._places = {part: place for place, part in enumerate(slices)}
        self._heir = next((part for part in slices if part.inherits), None)
        self._done = self._total = 0
        self._counting = Lock()
        self._meters: dict[Slice, OnTime] = {}
        self._from_start: dict[int, list[Slice]] = {}
        self._on_their_own: dict[int, list[list[Slice]]] = defaultdict(list)
        for (process, state), chain in groupby(slices, self._origin):
            self._add_chain(process, state, list(chain))
        self._forks = _forks_on_the_way(recording, self._from_start)
        self._fork_meters = {
            id: self._meter(recording.process(id).first_block, children[0].parent_time)
            for id, children in self._forks.items()
        }
        is_cut = len({part.process for part in slices}) < len(slices)
        self._window = Window(jobs) if is_cut and jobs > 1 and not self._workers else None
        self._spares = Spares(recording, jobs)
        self._purposes = self._shared_purposes()
        self._wanted = Counter(self._purposes.values())  # By replays that have yet to begin.
        self._parents: list[_Parent] = []
        self._copies: dict[Slice, _native.Replay] = {}  # For slices that wait for a job.
        self.divergences: dict[int, str] = {}  # Of the replays that lead to children.
        self.losses: dict[int, _Loss] = {}  # The earliest of each process.
        # The first slice of each process that no replay has come to.
        self.unvisited = {part.process: part for part in reversed(slices)}

    def _latest_state(self, process: int, time: int) -> int:
        """0 if there is none."""
        states = self._states(process) if time else []
        index = bisect_right(states, time)
        return states[index - 1] if index else 0

    def _origin(self, part: Slice) -> tuple[int, int]:
        return part.process, self._latest_state(part.process, part.attach_at)

    def _add_chain(self, process: int, state: int, chain: list[Slice]) -> None:
        time = state or self._recording.process(process).first_block
        for part in chain:
            self._meters[part] = self._meter(time, part.end)
            time = time if self._workers else max(time, part.attach_at)
        if self._workers:
            self._on_their_own[process] += [[part] for part in chain]
        elif state:
            self._on_their_own[process].append(chain)
        else:
            self._from_start[process] = chain

    def _shared_purposes(self) -> dict[Slice | int, Hashable]:
        """Those of the replays that can stand in for others: by slice, or else by parent."""
        purposes: dict[Slice | int, Hashable] = {}
        for process in self._recording.processes:
            chain = self._from_start.get(process.id, [])
            if process.forked or (self._heir and process.id in self._forks):
                continue
            if process.id in self._forks:
                purposes[process.id] = purpose_of(process, None)
            if len(chain) == 1 and chain[0].attach_at == VERY_START:
                purposes[chain[0]] = purpose_of(process, chain[0])
        counts = Counter(purposes.values())
        return {user: purpose for user, purpose in purposes.items() if counts[purpose] > 1}

    def run(self) -> None:
        try:
            with closing(self._spares), closing(self._ordering), self._jobs:
                for process in self._recording.processes:
                    if not process.forked:
                        self._walk_from(process)
                    for chain in self._on_their_own.get(process.id, []):
                        self._jobs.start(partial(self._run_chain, chain, None))
                self._jobs.wait_for_all()
                self._report()
        finally:
            for parent in self._parents:
                parent.replay.close()
            for replay in list(self._copies.values()):
                replay.close()

    # Progress

    def _report(self) -> None:
        if self._progress:
            self._progress(min(1.0, self._done / max(1, self._total)))

    def _poll(self, time: int) -> None:
        self._jobs.poll()

    def _meter(self, start: int, end: int) -> OnTime:
        """Counts one replay's way between those times as progress."""
        reached = start - 1
        self._total += end - reached

        def on_time(time: int) -> None:
            nonlocal reached
            step = max(0, min(time, end) - reached)
            reached += step
            with self._counting:
                self._done += step
            self._jobs.poll()

        return on_time

    # Spares

    def _take_spare(self, user: Slice | int, process: int, on_time: OnTime) -> _native.Replay:
        with self._counting:
            self._wanted[self._purposes[user]] -= 1
        return self._spares.begin(process, self._purposes[user], on_time)

    def _is_wanted(self, user: Slice | int) -> bool:
        return user in self._purposes and self._wanted[self._purposes[user]] > 0

    # Parents

    def _begin(self, process: int, on_time: OnTime, time: int) -> _native.Replay:
        return _native.Replay(self._recording.log, process, on_time, time)

    def _begin_parent(self, root: Process) -> _native.Replay:
        if root.id in self._purposes:
            return self._take_spare(root.id, root.id, self._poll)
        replay = self._begin(root.id, self._poll, root.first_block)
        if self._heir:
            self._heir.attach(replay, self._answer, to_ancestor=True)
        return replay

    def _walk_from(self, root: Process) -> None:
        if root.id in self._forks:
            self._jobs.wait_for_room()
            try:
                self._arrive(root, self._begin_parent(root))
            except Divergence as divergence:
                self.divergences.setdefault(root.id, str(divergence))
        elif root.id in self._from_start:
            self._jobs.start(partial(self._run_chain, self._from_start[root.id], None))
        while self._parents:
            self._jobs.wait_for_room()
            self._take_next_child()

    def _arrive(self, process: Process, replay: _native.Replay) -> None:
        """Takes over a replay that is at the start of the process."""
        chain = self._from_start.get(process.id)
        own: _native.Replay | None = replay
        if process.id in self._forks:
            meter = self._fork_meters[process.id]
            self._parents.append(_Parent(process, replay, self._forks[process.id], meter))
            own = replay.fork() if chain and chain[0] not in self._purposes else None
        if chain:
            self._jobs.start(partial(self._run_chain, chain, own))

    def _skip_ahead(self, parent: _Parent, time: int) -> _Parent:
        """A new replay pays if it saves all the way from one state to the next."""
        id = parent.process.id
        state = 0 if self._heir else self._latest_state(id, time)
        if not state or self._latest_state(id, state - 1) <= parent.replay.time():
            return parent
        parent.replay.close()
        return parent._replace(replay=self._begin(id, self._poll, time))

    def _take_next_child(self) -> None:
        parent = self._parents[-1]
        child = parent.children.pop()
        try:
            parent = self._parents[-1] = self._skip_ahead(parent, child.parent_time)
            parent.replay.run_to(child.parent_time, parent.on_time)
            parent.on_time(child.parent_time)
            is_needed = parent.children or self._is_wanted(parent.process.id)
            replay = parent.replay.fork() if is_needed else parent.replay
            replay.enter_child(child.id, self._poll)
        except Divergence as divergence:
            self.divergences.setdefault(parent.process.id, str(divergence))
            self._parents.pop().replay.close()
            return
        if not parent.children:
            self._parents.pop()
            if is_needed:
                self._spares.keep(parent.replay, self._purposes[parent.process.id])
        self._arrive(child, replay)

    # Slices

    def _reach(
        self, source: ReplaySource, part: Slice, replays: ExitStack, poll: OnTime
    ) -> _native.Replay:
        """A new replay in the slice's process, by way of as few ancestors as it takes."""
        process, time = self._recording.process(part.process), part.attach_at
        children = []
        while process.forked and process.parent and not self._latest_state(process.id, time):
            children.append(process)
            time = VERY_START if part.inherits else process.parent_time
            process = self._recording.process(process.parent)
        try:
            if part in self._purposes:
                replay = self._take_spare(part, process.id, poll)
            else:
                replay = source(process.id, poll, time or process.first_block)
            replays.callback(replay.close)
            part.attach(replay, self._answer, to_ancestor=True)
            for child in reversed(children):
                replay.enter_child(child.id, poll)
                process = child
        except Divergence as divergence:
            if not children:
                raise
            self.divergences.setdefault(process.id, str(divergence))
            raise _Unreached from None
        return replay

    def _run_chain(self, chain: list[Slice], replay: _native.Replay | None) -> None:
        """Runs the first slice, with a replay that is not past it if there is one."""
        part, later = chain[0], chain[1:]
        self._copies.pop(part, None)
        loss = None

        def attempt(source: ReplaySource) -> None:
            nonlocal loss
            self._ordering.begin(part)
            loss = self._attempt(part, later, replay, source)

        def attempt_here() -> None:
            nonlocal replay
            while True:
                try:
                    return attempt(self._begin)
                except _GivesWay:
                    assert self._window
                    replay = None
                self._ordering.wait_until_within(part, self._window.size)

        try:
            if self._workers:
                self._workers.run(attempt)
            else:
                attempt_here()
        except (_Superseded, _Unreached):
            self._ordering.end(part, is_cut_back=True)
            return
        with self._counting:
            if self.unvisited.get(part.process) == part:
                del self.unvisited[part.process]
            if loss:
                self.losses[part.process] = min(loss, self.losses.get(part.process, loss))
        self._ordering.end(part, bool(loss))
        self._meters[part](part.end)

    def _attempt(
        self, part: Slice, later: list[Slice], replay: _native.Replay | None, source: ReplaySource
    ) -> _Loss | None:
        """`later` is the rest of its chain, which is emptied when that has a copy of the replay."""
        place = self._places[part]
        received = passed_on = 0

        def on_time(time: int) -> None:
            if part.process in self.losses and self.losses[part.process].place < place:
                raise _Superseded
            if part in self._takeovers.dropped and not later:
                raise _TakenOver
            if self._window and self._ordering.retract_beyond(part, self._window.size()):
                raise _GivesWay
            self._meters[part](time)

        def poll(time: int) -> None:
            on_time(0)

        def on_data(data: bytes) -> None:
            nonlocal received, passed_on
            received += len(data)
            if received > passed_on:
                self._ordering.add(part, data[passed_on - received:])
                passed_on = received

        def analyse(replay: _native.Replay, part: Slice) -> None:
            part.attach(replay, self._answer, to_ancestor=False)
            replay.analyse(part.as_range(), on_data, on_time)

        with ExitStack() as replays:
            try:
                if replay:
                    replays.callback(replay.close)
                on_time(0)
                replay = replay or self._reach(source, part, replays, poll)
                if part.attach_at > replay.time():
                    replay.run_to(part.attach_at, on_time)
                if later:
                    copy = self._copies[later[0]] = replay.fork()
                    self._jobs.add(partial(self._run_chain, later.copy(), copy))
                    later.clear()
                    on_time(0)
                try:
                    analyse(replay, part)
                except HistoryNeeded:
                    self._takeovers.note_restart(part)
                    replays.close()
                    whole, replay, received = part._replace(attach_at=VERY_START), None, 0
                    replay = self._reach(source, whole, replays, poll)
                    analyse(replay, whole)
                if self._is_wanted(part):
                    replays.pop_all()
                    self._spares.keep(replay, self._purposes[part])
            except _TakenOver:
                pass
            except Divergence as divergence:
                checked = replay.checked_time() if replay else 1
                return _Loss(place, str(divergence), min(checked - 1, part.whole_end))
        return None


def job_count(recording: Recording, jobs: int | None) -> int:
    """How many replays run at once."""
    return recording.workers.count if recording.workers else job_limit(jobs)


def describe_divergences(recording: Recording, messages: Mapping[int, str]) -> str:
    """One line for those of one or more processes, by their ids."""
    first = min(messages)
    message = messages[first]
    if len(recording.processes) > 1:
        message = f"{recording.process(first).name}: {message}"
    if len(messages) > 1:
        message += f"; {len(messages):,} processes diverged in all"
    return message


def walk(
    recording: Recording,
    slices: Sequence[Slice],
    answer: Answer,
    receiver: Receiver,
    progress: OnProgress | None = None,
    jobs: int | None = None,
    takeovers: Takeovers | None = None,
) -> Divergence | None:
    """Runs slices, up to `jobs` at once. The rows of a process come in the order of `attach_at`.

    A divergence costs only its process after the last check, and the children forked since.
    That of the earliest process is returned.
    """
    slices = sorted(set(slices), key=lambda part: (part.process, part.attach_at, part.start))
    earlier = recording.head_start
    left = [part for part in slices if not (earlier and earlier.pass_on(part, answer, receiver))]
    limit = min(job_count(recording, jobs), len(left)) or 1
    work = _Walk(recording, left, answer, receiver, progress, limit, takeovers or Takeovers([]))
    work.run()
    messages = {**work.divergences, **{id: loss.message for id, loss in work.losses.items()}}
    end_of = {part.process: part.whole_end for part in slices}
    last_blocks = {id: loss.last_block for id, loss in work.losses.items()}
    if not messages:
        return None
    message = describe_divergences(recording, messages)
    if lost := len(work.unvisited):
        children = "1 child was" if lost == 1 else f"{lost:,} children were"
        message += f"; {children} forked after the last check, and cannot be replayed"
    cut = {**last_blocks, **dict.fromkeys(work.unvisited, 0)}
    if cut.keys() - {min(messages)}:
        missing = sum(end_of[id] - block for id, block in cut.items())
        total = sum(end_of.values())
        percent = 100 * missing // total
        message += f"; in all, {missing:,} of {total:,} blocks ({percent}%) are missing"
    return Divergence(message, cut)


def cut_back(spans: Sequence[Span], divergence: Divergence | None) -> list[Span]:
    """What a walk's results cover of the spans. Those of which nothing is left are left out."""
    ends = divergence.last_blocks if divergence else {}
    cut = [span._replace(end=min(span.end, ends.get(span.process.id, span.end))) for span in spans]
    return [span for span in cut if span.blocks > 0]
