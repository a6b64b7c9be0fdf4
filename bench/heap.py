"""`heap` and `leaks` of a program, against the tools that answer the same while a program runs."""

import shutil
from collections import defaultdict
from statistics import median

from bench import report
from bench.measure import Cost, run_timed
from bench.plan import Plan
from bench.trial import Trial
from bench.workloads import Command

PROGRAMS = ["sqlite3", "python3", "cc1"]
HEAP_TARGET = 1.4
RIVALS = {"heap": "Massif", "leaks": "Memcheck"}


def _peers(trial: Trial) -> dict[str, Command]:
    data = trial.directory / f"{trial.name}.heap-data"
    tools = {
        "Massif": ["valgrind", "-q", "--tool=massif", f"--massif-out-file={data}"],
        "Memcheck": ["valgrind", "-q", "--leak-check=full"],
        # Without --raw it would open its window at the end.
        "heaptrack": ["heaptrack", "--raw", "-o", str(data)],
    }
    return {name: [*tool, *trial.command] for name, tool in tools.items() if shutil.which(tool[0])}


def _measure(plan: Plan, name: str) -> dict[str, Cost]:
    trial, output = plan.trial(name), plan.directory / "heap.out"
    costs: dict[str, list[Cost]] = defaultdict(list)
    for number in range(plan.rounds):
        report.progress(f"round {number + 1} of {plan.rounds}, the heap of {name}")
        costs["native"].append(trial.run("native"))
        costs["record"].append(trial.run("record"))
        for command in RIVALS:
            costs[command].append(trial.run_in_place_of_recording([command], output))
        if number == 0 and plan.peers:
            for peer, words in _peers(trial).items():
                costs[peer].append(run_timed(words, output))
    return {mode: Cost(*(median(each) for each in zip(*runs))) for mode, runs in costs.items()}


def _ratio(cost: Cost, base: Cost) -> str:
    wall, cpu = cost.wall_seconds / base.wall_seconds, cost.cpu_seconds / base.cpu_seconds
    return f"{wall:.2f} ({cpu:.2f})"


def _row(plan: Plan, name: str) -> report.Row:
    costs = _measure(plan, name)
    native = costs.pop("native")
    row = {"program": name, "native": f"{native.wall_seconds:.3f} s"}
    row |= {mode: _ratio(cost, native) for mode, cost in costs.items()}
    for command, rival in RIVALS.items():
        if rival in costs:
            row[f"{rival} / {command}"] = _ratio(costs[rival], costs[command])
    return row


def heap(plan: Plan) -> str:
    return report.table(
        [_row(plan, name) for name in plan.chosen(PROGRAMS)],
        "Wall time over native; in brackets, CPU time. `heap` and `leaks` are with `-- PROGRAM`, "
        f"and heaptrack only collects. Medians of {plan.rounds}; peers run once. The target for "
        f"`heap` is heaptrack's figure, or {HEAP_TARGET}.",
    )
