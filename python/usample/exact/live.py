"""An exact profile of a growing recording. Processor time is charged when its plan is known."""

from __future__ import annotations

from array import array
from collections import Counter
from typing import Iterable, Iterator

from usample.analysis import Analysis, Reach
from usample.candidates import Candidates, plan_of
from usample.exact.measure import costs_options, may_cut, with_needed_models
from usample.exact.model import EVENTS, WEIGHTS, Question
from usample.exact.scopes import COSTS, begin_scopes
from usample.exact.sliced import cost_of
from usample.growing import GrowingRecording
from usample.head_start import Errand, Unfit, require_options
from usample.slices import Answer, Slice

(_TIME_EVENT,) = WEIGHTS["cpu"].events
# A replay's worker takes about half of the work.
_OVERLAP = 1.7


def _time_rows(rows: bytes, plan: bytes) -> Iterator[bytes]:
    places = {
        (each.point.time, each.point.weight, each.point.activity): each
        for each in COSTS.read("time_place", rows)
    }
    charged: Counter[int] = Counter()
    words = iter(array("Q", plan))
    for time, pc, weight, activity in zip(words, words, words, words):
        place = places.get((time, pc, activity))
        if not place:
            raise Unfit
        if place.counts:
            charged[place.row] += weight
    for row, weight in charged.items():
        events = [weight * (event == _TIME_EVENT) for event in EVENTS]
        yield COSTS.encode("row_costs", row=row, events=events)


def costs_errand(recording: GrowingRecording, question: Question) -> Errand:
    """For a question whose weight is not time, and that has no details."""
    question = with_needed_models(question)
    scopes = begin_scopes(recording, question)
    analysis = Analysis(
        COSTS,
        lambda part: costs_options(question, part, False, lists_time=question.time),
        lambda process, asked: scopes.answer(asked),
        reach=Reach.SLICES if may_cut(question) else Reach.FROM_START,
        cost=cost_of(question),
        overlap=_OVERLAP,
    )

    def adapt(part: Slice, answer: Answer, rows: Iterable[bytes]) -> Iterator[bytes]:
        if not scopes.is_in_use:
            raise Unfit
        require_options(part, costs_options(question, part, False))
        yield (whole := b"".join(rows))
        if question.time:
            yield b"".join(_time_rows(whole, plan_of(COSTS, part, answer)))

    candidates = Candidates(recording, COSTS, has_ticks=True)
    return Errand(analysis, candidates.answer, adapt, repeats_questions=False)
