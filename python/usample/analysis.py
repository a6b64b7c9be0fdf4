"""Runs the analyses in native/analyses over parts of a recording."""

from __future__ import annotations

from collections import defaultdict
from enum import IntEnum
from functools import partial
from typing import Callable, Dict, List, Mapping, NamedTuple, Sequence, Tuple

from usample.errors import Divergence
from usample.jobs import usable_processors
from usample.ordering import OnData
from usample.recording import Process, Recording
from usample.rows import Contract, TableRow, Tables, is_row, malformed
from usample.selection import Span
from usample.slices import VERY_START, Attachment, HistoryNeeded, Slice
from usample.slicing import choose_cuts, forced_cuts, jobs_for
from usample.takeovers import Takeovers
from usample.walk import OnProgress, job_count, walk

# Takes a process's id and its question, and gives encoded rows. It may run on another thread.
Answerer = Callable[[int, TableRow], bytes]
# For each process that sent any rows, in order of their ids: its slices that did, in order.
SlicedTables = Dict[int, List[Tuple[Slice, Tables]]]


class Reach(IntEnum):
    """How much of a process an analysis must see."""

    FROM_START = 0
    MIDWAY = 1  # Its span alone, in one piece.
    SLICES = 2


class Analysis(NamedTuple):
    """An analysis with its options."""

    contract: Contract
    options: bytes | Callable[[Slice], bytes] = b""
    answer: Answerer = lambda process, question: b""
    # Whether the analysis of a forked process, from its start, has seen its ancestors too.
    inherited: bool = False
    # Others that run in the same replay. Their rows come with this one's: see Tables.of.
    others: Sequence[Analysis] = ()
    reach: Reach = Reach.FROM_START
    cost: float = 1  # How many times as long as a plain replay it takes.
    # How many times as quick one replay is with a second processor, as far as can be told yet.
    overlap: float = 1
    lead: int = 0  # How many blocks before a slice it is attached.
    needs_history: bool = False  # Whether even its slices are attached at the very start.
    # The blocks of which each slice but a span's last must have a multiple.
    grain: Callable[[Span], int] = lambda span: 1
    # By process, a time after which it stops by itself, so that no slice starts later.
    last_times: Mapping[int, int] = {}

    def route(self, process: int, data: bytes, takeovers: Takeovers | None = None) -> bytes:
        """Answers an encoded question."""
        for each in (self, *self.others):
            for question in each.contract.read(None, data):
                if is_row(question, "history_question"):
                    raise HistoryNeeded
                if takeovers and is_row(question, "cut_question"):
                    end = takeovers.choose_end(process, *question)
                    return each.contract.encode("cut_answer", end=end)
                return each.answer(process, question)
        raise malformed()

    def for_slice(self, part: Slice) -> Slice:
        """With these analyses."""

        def attachment(each: Analysis) -> Attachment:
            options = each.options if isinstance(each.options, bytes) else each.options(part)
            return Attachment(each.contract.name, options, each.inherited)

        return part._replace(analyses=tuple(map(attachment, (self, *self.others))))

    def _cut(self, recording: Recording, span: Span, thread: int, jobs: int) -> list[Slice]:
        process, start, end = span
        earlier = recording.head_start
        if earlier and earlier.covers(self.contract.name, process.id, start, end):
            return [Slice(process.id, start, end, thread, start, end, VERY_START)]
        together = (self, *self.others)
        reach, lead = min(each.reach for each in together), max(each.lead for each in together)
        starts_midway = reach and not any(each.needs_history for each in together)
        states = recording.log.state_times(process.id) if starts_midway else []
        states = [time + lead for time in states]
        earliest = process.first_block + lead + 1  # Of a slice that is attached midway.
        if not starts_midway or any(each.inherited for each in together):
            # The replays that lead to forks have it attached, so only a state can save it work.
            earliest = max(earliest, states[0] if states else end + 1)
        last = min(end, self.last_times.get(process.id, end))
        cuts = forced_cuts(start, last) if reach == Reach.SLICES else []
        if cuts is None:
            cost = 1 + sum(each.cost - 1 for each in together)
            cuts = choose_cuts(start, last, cost, jobs, states)
        grain = self.grain(span)
        cuts = sorted({time - (time - start) % grain for time in cuts} - {start})
        slices = []
        for first, after in zip([start, *cuts], [*cuts, end + 1]):
            attach_at = first - lead if first >= earliest else VERY_START
            slices.append(Slice(process.id, first, after - 1, thread, start, end, attach_at))
        return slices

    def slices(
        self, recording: Recording, spans: Sequence[Span], thread: int | None, jobs: int | None
    ) -> list[Slice]:
        """The spans, cut where that saves time."""
        spans = [span for span in spans if span.blocks > 0]
        count = job_count(recording, jobs)
        if not recording.workers:
            count = min(count, usable_processors())
        total = sum(span.blocks for span in spans)
        return [
            self.for_slice(part)
            for span in spans
            for part in self._cut(recording, span, thread or 0, jobs_for(span.blocks, total, count))
        ]

    def stream(
        self,
        recording: Recording,
        spans: Sequence[Span],
        on_data: Callable[[Process, bytes], None],
        thread: int | None = None,
        progress: OnProgress | None = None,
        jobs: int | None = None,
        on_slice: Callable[[Slice], None] = lambda part: None,
    ) -> Divergence | None:
        """Each process's encoded rows come in order, cut anywhere, and on any thread.

        `on_slice` is called between those of two replays, and before the first.
        """

        def receiver(part: Slice) -> OnData:
            on_slice(part)
            return partial(on_data, recording.process(part.process))

        slices = self.slices(recording, spans, thread, jobs)
        takeovers = Takeovers(slices)
        answer = partial(self.route, takeovers=takeovers)
        return walk(recording, slices, answer, receiver, progress, jobs, takeovers)

    def run(
        self,
        recording: Recording,
        spans: Sequence[Span],
        thread: int | None = None,
        progress: OnProgress | None = None,
        jobs: int | None = None,
    ) -> tuple[dict[int, Tables], Divergence | None]:
        """The tables of each process that sent any, in order of their ids."""
        sent: dict[int, Tables] = defaultdict(lambda: Tables(self.contract))

        def keep(process: Process, data: bytes) -> None:
            sent[process.id].add(data)

        divergence = self.stream(recording, spans, keep, thread, progress, jobs)
        return dict(sorted(sent.items())), divergence

    def run_again(
        self,
        recording: Recording,
        slices: Sequence[Slice],
        progress: OnProgress | None = None,
        jobs: int | None = None,
    ) -> tuple[SlicedTables, Divergence | None]:
        """The tables of any slices, each apart. They get these options, whatever they had."""
        sent: SlicedTables = defaultdict(list)

        def receiver(part: Slice) -> OnData:
            tables = Tables(self.contract)
            sent[part.process].append((part, tables))
            return tables.add

        slices = [self.for_slice(part) for part in slices]
        divergence = walk(recording, slices, self.route, receiver, progress, jobs)
        return dict(sorted(sent.items())), divergence
