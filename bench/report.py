"""The benchmark's results, as a Markdown table."""

import os
import platform
import re
from pathlib import Path
from statistics import geometric_mean, median

from bench.measure import Cost, Trial


def _median_cost(trial: Trial, mode: str) -> Cost:
    costs = trial.costs[mode]
    return Cost(
        median(cost.wall_seconds for cost in costs), median(cost.cpu_seconds for cost in costs)
    )


def _ratios(trial: Trial, mode: str) -> tuple[float, float]:
    cost, native = _median_cost(trial, mode), _median_cost(trial, "native")
    return cost.wall_seconds / native.wall_seconds, cost.cpu_seconds / native.cpu_seconds


def _ratio_column(trials: list[Trial], mode: str) -> list[str]:
    ratios = [_ratios(trial, mode) for trial in trials]
    wall_ratios, cpu_ratios = zip(*ratios)
    ratios.append((geometric_mean(wall_ratios), geometric_mean(cpu_ratios)))
    return [f"{wall:.2f} ({cpu:.2f})" for wall, cpu in ratios]


def _columns(trials: list[Trial], modes: list[str]) -> dict[str, list[str]]:
    """Each has a cell for each trial, and a last one for the mean."""
    columns = {"program": [trial.name for trial in trials] + ["geometric mean"]}
    native_seconds = [_median_cost(trial, "native").wall_seconds for trial in trials]
    columns["native"] = [f"{seconds:.2f} s" for seconds in native_seconds] + [""]
    for mode in modes:
        if mode != "native":
            columns[mode] = _ratio_column(trials, mode)
    if "record" in modes:
        sizes = [trial.recording.stat().st_size for trial in trials]
        columns["log"] = [f"{size / 1e6:.1f} MB" for size in sizes] + [""]
    if all(trial.samples for trial in trials):
        shares = [trial.truncated_samples / trial.samples for trial in trials]
        columns["truncated"] = [f"{share:.2%}" for share in shares] + [""]
    return columns


def table(trials: list[Trial], modes: list[str]) -> str:
    padded_columns = []
    for title, cells in _columns(trials, modes).items():
        width = max(len(cell) for cell in (title, *cells))
        padded_columns.append([cell.ljust(width) for cell in (title, "-" * width, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded_columns))


def hardware() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{model}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}"
