"""Tracing a program as it is recorded, against strace and ltrace."""

import shutil
from statistics import median
from typing import NamedTuple

from bench import report
from bench.measure import run_timed
from bench.plan import Plan
from bench.trial import USAMPLE
from bench.workloads import Command

# ltrace stops the program twice for each call, so its inputs must be small.
SMALL = 0.01
LONG_FACTOR = 10


class Contest(NamedTuple):
    program: str
    factor: float
    options: Command  # Of `usample trace`.
    peer: Command


STRACE, LTRACE = ["strace", "-f"], ["ltrace", "-f"]
CONTESTS = [
    Contest("sqlite3", 1, [], STRACE),
    Contest("python3", 1, [], STRACE),
    Contest("cc1", 1, [], STRACE),
    Contest("make", 0.25, [], STRACE),
    Contest("dd", 0.1, [], STRACE),
    Contest("perl", SMALL / 4, ["--library-calls"], LTRACE),
    Contest("sqlite3", SMALL, ["--calls", "^(malloc|free)$"], [*LTRACE, "-e", "malloc+free"]),
]


def _count_lines(plan: Plan) -> str:
    with (plan.directory / "traces.out").open("rb") as lines:
        return f"{sum(1 for _ in lines):,}"


def _row(plan: Plan, contest: Contest) -> report.Row:
    trial = plan.trial(contest.program, contest.factor)
    output = plan.directory / "traces.out"
    for mode in ["native", "record"] * plan.rounds:
        trial.run(mode)
    words = ["trace", *contest.options, "-o", str(output)]
    printed = plan.directory / "traces.printed"
    runs = [trial.run_in_place_of_recording(words, printed) for _ in range(plan.rounds)]
    ours = median(cost.wall_seconds for cost in runs)
    row = {
        "program": contest.program,
        "trace": " ".join(contest.options).replace("|", "\\|") or "system calls",
        "lines": _count_lines(plan),
        "native": f"{trial.median_cost('native').wall_seconds:.2f} s",
        "record": f"{trial.median_cost('record').wall_seconds:.2f} s",
        "trace -- PROGRAM": f"{ours:.2f} s",
    }
    if plan.peers and shutil.which(contest.peer[0]):
        program = shutil.which(trial.command[0]) or trial.command[0]
        command = [*contest.peer, "-o", str(output), program, *trial.command[1:]]
        theirs = run_timed(command, plan.directory / "traces.peer.out").wall_seconds
        row["peer"] = " ".join(contest.peer)
        row["peer's lines"] = _count_lines(plan)
        row["peer's time"] = f"{theirs:.2f} s"
        row["peer over ours"] = f"{theirs / ours:.1f}"
    report.progress(f"traces: {row}")
    return row


def _memory_row(plan: Plan, factor: float) -> report.Row:
    trial = plan.trial("dd", factor)
    trial.run("native")
    trial.run("record")
    tracing = [USAMPLE, "trace", str(trial.recording)]
    cost = run_timed(tracing, plan.directory / "traces.out", watch_memory=True)
    return {"lines": _count_lines(plan), "peak memory": report.megabytes(cost.peak_bytes)}


def traces(plan: Plan) -> str:
    rows = [_row(plan, contest) for contest in CONTESTS if contest.program in plan.programs]
    factors = (1 / LONG_FACTOR, 1) if "dd" in plan.programs else ()
    return report.table(
        rows,
        f"Wall time, with the trace going to a file. Medians of {plan.rounds}; peers run once.",
    ) + report.table(
        [_memory_row(plan, factor) for factor in factors],
        "`usample trace` and its replay together, for two lengths of `dd`.",
    )
