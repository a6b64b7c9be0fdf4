"""Replays parts of a recording for an exact profile."""

from __future__ import annotations

from functools import partial

from usample.errors import Error
from usample.exact.model import BRANCH_EVENTS, CACHE_EVENTS, EVENTS, WEIGHTS, Profile, Question
from usample.exact.python_details import fold_evaluators
from usample.exact.results import Results
from usample.exact.scopes import COSTS, scopes_for
from usample.exact.sliced import SlicedRun, cost_of
from usample.generated_code import generated_code_notes
from usample.recording import Recording
from usample.rows import TableRow, is_row, malformed
from usample.selection import Selection
from usample.slices import VERY_START, Slice
from usample.tables import unknown_name
from usample.timing import ByProcessorTime
from usample.walk import OnProgress
from usample.weights import SamplingRequest

_TIME_SAMPLES = 10_000


def with_needed_models(question: Question) -> Question:
    event = WEIGHTS[question.weight].events[0]
    sets_geometry = any(geometry.size for geometry in question.geometries)
    return question._replace(
        caches=question.caches or sets_geometry or event in CACHE_EVENTS,
        branches=question.branches or event in BRANCH_EVENTS,
        work=question.work or question.weight == "work",
        time=question.time or question.weight == "cpu",
    )


def may_cut(question: Question) -> bool:
    """Caches and predictors remember the past, and calls are numbered from the start."""
    return not (question.caches or question.branches or question.watched)


def costs_options(
    question: Question, part: Slice, is_sliced: bool, lists_time: bool = False
) -> bytes:
    counts = part.start <= part.end
    return COSTS.options(
        is_sliced=is_sliced,
        guesses_stacks=part.attach_at != VERY_START,
        counts=counts,
        caches=question.caches,
        branches=question.branches,
        work=question.work,
        time=question.time and counts,
        lists_time=lists_time,
        geometries=question.geometries,
        weight=sum(1 << EVENTS.index(event) for event in WEIGHTS[question.weight].events),
        has_focus=question.focus is not None,
        has_ignore=question.ignore is not None,
        wants_tree=question.tree and counts,
        wants_details=question.details,
        follows_python=question.python,
        has_inlines=question.inlines,
        watches_calls=bool(question.watched),
        wanted_call=question.wanted_call,
    )


def measure(
    recording: Recording,
    selection: Selection,
    question: Question = Question(),
    *,
    thread: int | None = None,
    progress: OnProgress | None = None,
    jobs: int | None = None,
) -> Profile:
    """The costs of the selected times, over all their processes."""
    if not selection.spans:
        raise Error(f"there is nothing to profile: {recording.why_empty()}")
    question = with_needed_models(question)
    profile = Profile(question, selection.spans, list(selection.notes))
    scopes = scopes_for(recording, question)
    timer = None
    if question.time:
        request = SamplingRequest(recording, selection.spans, thread, None, _TIME_SAMPLES, 0)
        timer = ByProcessorTime(request, None, jobs)
        profile.period = timer.microseconds / _TIME_SAMPLES

    def answer(process: int, asked: TableRow) -> bytes:
        if timer and is_row(asked, "plan_question"):
            if process not in timer.plans:
                raise malformed()
            return timer.plans[process].answer(COSTS, asked)
        return scopes.answer(asked)

    options = partial(costs_options, question)
    run = SlicedRun(recording, options, answer, cost_of(question), thread, progress, jobs)
    sent, profile.divergence = run.totals(selection.spans, may_cut(question), question.tree)
    if question.focus is not None and not scopes.has_focused and run.has_skipped:
        # A focus that ran only before the range is no error.
        sent, profile.divergence = run.totals(selection.spans, False, question.tree)
    Results(profile, scopes).read(recording, sent)
    functions = {(row.name, row.module) for row in profile.rows}
    profile.notes += generated_code_notes(selection.spans, functions, counts_calls=True)
    if question.details:
        fold_evaluators(profile, scopes)
    if timer and not profile.divergence:
        profile.time_notes = timer.notes(_TIME_SAMPLES)
        profile.notes += profile.time_notes
    if question.focus is not None and not profile.divergence and not scopes.has_focused:
        problem = f"no function that ran matches the focus {question.focus!r}"
        raise unknown_name(problem, question.focus, scopes.functions_seen)
    return profile
