"""What one more sample costs: the difference between many samples and few, of the same run."""

import subprocess

from bench import report
from bench.measure import run_timed
from bench.plan import Plan
from bench.trial import SAMPLE_COUNTS, Trial, perf_record
from bench.workloads import nested

FEW, MANY = "sample-1k", "sample-200k"
PERF_FREQUENCIES = (100, 4_000)


def _row(tool: str, counts: list[int], seconds: list[float]) -> report.Row:
    each = (seconds[1] - seconds[0]) / (counts[1] - counts[0])
    few, many = (f"{count:,} in {time:.2f} s" for count, time in zip(counts, seconds))
    return {"tool": tool, "few": few, "many": many, "each further sample": f"{each * 1e6:.1f} µs"}


def _usample_row(plan: Plan, trial: Trial) -> report.Row:
    for mode in ("native", "record", *[FEW, MANY] * plan.rounds):
        trial.run(mode)
    seconds = [trial.median_cost(mode).wall_seconds for mode in (FEW, MANY)]
    return _row("usample sample", [SAMPLE_COUNTS[FEW], SAMPLE_COUNTS[MANY]], seconds)


def _perf_row(plan: Plan, trial: Trial) -> report.Row:
    data, output = plan.directory / "nested.perf", plan.directory / "nested.perf.out"
    script = ["perf", "script", "-i", str(data)]
    counts, seconds = [], []
    for frequency in PERF_FREQUENCIES:
        run_timed([*perf_record(data), "-F", str(frequency), "--", *trial.command], output)
        counts.append(len(subprocess.check_output([*script, "-F", "tid"]).split()))
        # With inlined frames, which usample does name, perf would be slower still.
        seconds.append(run_timed([*script, "--no-inline"], output).wall_seconds)
    return _row("perf script", counts, seconds)


def samples(plan: Plan) -> str:
    if not plan.chosen(["nested"]):
        return ""
    trial = Trial("nested", nested(plan.directory, plan.scale), plan.directory)
    rows = [_usample_row(plan, trial)]
    if "perf" in plan.peers:
        rows.append(_perf_row(plan, trial))
    return report.table(rows, "Wall time to unwind and name stacks that are 20 frames deep.")
