"""Time over native, for recording, replaying, sampling and the peers."""

from statistics import geometric_mean

from bench import report
from bench.measure import Failure
from bench.plan import Plan
from bench.trial import Trial
from bench.workloads import ALTERNATING, EXTREMES, PROGRAMS

# A workload this short is run several times in each round.
BRIEF_SECONDS = 0.1
BRIEF_REPEATS = 5


def _run_round(trial: Trial, modes: list[str]) -> None:
    for _ in range(BRIEF_REPEATS):
        for mode in modes:
            trial.run(mode)
        if trial.costs["native"][-1].wall_seconds > BRIEF_SECONDS:
            return


def _run_peer(trial: Trial, peer: str) -> None:
    # QEMU lets the programs that its guest executes run natively.
    if (peer, trial.name) == ("qemu", "make"):
        return
    try:
        trial.run(peer)
    except Failure as failure:
        report.progress(f"left out: {failure}")


def _measure(plan: Plan, names: list[str]) -> list[Trial]:
    trials = [plan.trial(name) for name in names]
    for number in range(1, plan.rounds + 1):
        for trial in trials:
            _run_round(trial, plan.modes)
            for peer in plan.peers if number == 1 else []:
                _run_peer(trial, peer)
            times = (f"{mode} {trial.costs[mode][-1].wall_seconds:.3f} s" for mode in plan.modes)
            report.progress(f"round {number} of {plan.rounds}, {trial.name}: {', '.join(times)}")
    return trials


def _mean_ratios(plan: Plan, trials: list[Trial]) -> report.Row:
    row = {}
    for mode in (*plan.modes, *plan.peers):
        if mode == "native" or not all(trial.costs[mode] for trial in trials):
            continue
        pairs = [(trial.median_cost(mode), trial.median_cost("native")) for trial in trials]
        wall = geometric_mean(cost.wall_seconds / native.wall_seconds for cost, native in pairs)
        cpu = geometric_mean(cost.cpu_seconds / native.cpu_seconds for cost, native in pairs)
        row[mode] = f"{wall:.2f} ({cpu:.2f})"
    return row


def _row(plan: Plan, trial: Trial) -> report.Row:
    row = {"program": trial.name, "native": f"{trial.median_cost('native').wall_seconds:.3f} s"}
    row |= _mean_ratios(plan, [trial])
    if "record" in plan.modes:
        row["log"] = report.megabytes(trial.recording.stat().st_size)
    if trial.samples:
        row["truncated"] = f"{trial.truncated_samples / trial.samples:.2%}"
    return row


def _table(plan: Plan, rows: list[report.Row]) -> str:
    return report.table(
        rows,
        "Wall time over native; in brackets, CPU time of all processes over native. "
        "`record` is a first run, with nothing kept; the numbered ones are later runs. "
        f"Medians of {plan.rounds}{'; peers run once' if plan.peers else ''}.",
    )


def programs(plan: Plan) -> str:
    trials = _measure(plan, plan.chosen(PROGRAMS))
    rows = [_row(plan, trial) for trial in trials]
    if trials:
        rows.append({"program": "geometric mean"} | _mean_ratios(plan, trials))
    return _table(plan, rows)


def extremes(plan: Plan) -> str:
    return _table(plan, [_row(plan, trial) for trial in _measure(plan, plan.chosen(EXTREMES))])


def alternating(plan: Plan) -> str:
    return _table(plan, [_row(plan, trial) for trial in _measure(plan, plan.chosen(ALTERNATING))])
