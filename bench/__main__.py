"""Measures recording, replaying and sampling against native runs and Valgrind with no tool.

The runs are interleaved, so a machine whose speed drifts affects every mode alike.
"""

import argparse
import shlex
import sys
from pathlib import Path

from bench import measure, report
from bench.workloads import WORKLOADS

DIRECTORY = Path(__file__).resolve().parent.parent / "build" / "bench"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--modes", nargs="+", choices=measure.MODES, default=measure.MODES)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each mode (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="size of the inputs (default: 1)")
    parser.add_argument(
        "--commands", action="store_true", help="only write the inputs and print the commands"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.scale <= 0:
        parser.error("--rounds and --scale must be positive")
    return arguments


def with_prerequisites(chosen: list[str]) -> list[str]:
    needed = {"native", *chosen}
    if needed.intersection(measure.READERS):
        needed.add("record")
    return [mode for mode in measure.MODES if mode in needed]


def run_rounds(trials: list[measure.Trial], modes: list[str], rounds: int) -> None:
    measure.adopt_orphans()
    for number in range(1, rounds + 1):
        for trial in trials:
            for mode in modes:
                trial.run(mode)
            times = (f"{mode} {trial.costs[mode][-1].wall_seconds:.2f} s" for mode in modes)
            print(f"round {number} of {rounds}, {trial.name}: {', '.join(times)}", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    trials = [
        measure.Trial(name, WORKLOADS[name](DIRECTORY, arguments.scale), DIRECTORY)
        for name in arguments.programs
    ]
    if arguments.commands:
        for trial in trials:
            print(shlex.join(trial.command))
        return
    modes = with_prerequisites(arguments.modes)
    run_rounds(trials, modes, arguments.rounds)
    print(report.table(trials, modes))
    print("\nWall time over native; in brackets, CPU time of all processes over native. "
          f"Medians of {arguments.rounds}.")
    print(report.hardware())


if __name__ == "__main__":
    try:
        main()
    except (measure.Failure, OSError) as failure:
        sys.exit(f"bench: {failure}")
