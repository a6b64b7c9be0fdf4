"""Measures recording, replaying and sampling against native runs and other tools.

The runs are interleaved, so a machine whose speed drifts affects every mode alike.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from bench import (
    attach,
    chaos,
    check,
    commands,
    drawing,
    flight,
    footprint,
    growth,
    heap,
    index,
    kept,
    live,
    machines,
    measure,
    postgres,
    processes,
    profiles,
    races,
    ratios,
    report,
    samples,
    server,
    shares,
    slices,
    top,
    traces,
    travel,
    weights,
)
from bench.plan import Plan
from bench.trial import LATER_RECORDS, MODES, PEERS, READERS
from bench.workloads import WORKLOADS

DIRECTORY = Path(__file__).resolve().parent.parent / "build" / "bench"
PROGRAMS = [
    *WORKLOADS, "cmake", "postgres", "nested", "ledger", "shapes", *chaos.PROGRAMS, *commands.INPUTS
]
PARTS = {
    "programs": ratios.programs,
    "extremes": ratios.extremes,
    "processes": processes.processes,
    "alternating": ratios.alternating,
    "redis": server.redis,
    "postgres": postgres.postgres,
    "samples": samples.samples,
    "weights": weights.weights,
    "shares": shares.shares,
    "traces": traces.traces,
    "drawing": drawing.drawing,
    "live": live.live,
    "top": top.top,
    "attach": attach.attach,
    "flight": flight.flight,
    "chaos": chaos.chaos,
    "profiles": profiles.profiles,
    "slices": slices.slices,
    "annotate": profiles.annotate,
    "commands": commands.commands,
    "kept": kept.kept,
    "machines": machines.machines,
    "heap": heap.heap,
    "check": check.check,
    "races": races.races,
    "travel": travel.travel,
    "index": index.index,
    "ranges": index.ranges,
    "footprint": footprint.footprint,
    "length": footprint.length,
    "growth": growth.growth,
    "room": growth.room,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    parser.add_argument(
        "--modes",
        nargs="+",
        choices=MODES,
        default=["record", *LATER_RECORDS, "replay", "sample-10k"],
        help="for the parts `programs` to `alternating` (default: all but sample-1k and -200k)",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=[peer for peer, program in PEERS.items() if shutil.which(program)],
        help="none if the list is empty (default: those that are installed)",
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs of each mode (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="size of the inputs (default: 1)")
    parser.add_argument(
        "--directory", type=Path, default=DIRECTORY, help="for files (default: build/bench)"
    )
    parser.add_argument(
        "--commands", action="store_true", help="only write the inputs and print the commands"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.scale <= 0:
        parser.error("--rounds and --scale must be positive")
    return arguments


def with_prerequisites(chosen: list[str]) -> list[str]:
    needed = {"native", *chosen}
    if needed.intersection(READERS):
        needed.add("record")
    if needed & LATER_RECORDS.keys():
        needed |= {"record", "record-2nd"}
    return [mode for mode in MODES if mode in needed]


def main() -> None:
    arguments = parse_arguments()
    plan = Plan(
        directory=arguments.directory.resolve(),
        programs=arguments.programs,
        modes=with_prerequisites(arguments.modes),
        peers=arguments.peers,
        rounds=arguments.rounds,
        scale=arguments.scale,
    )
    plan.directory.mkdir(parents=True, exist_ok=True)
    if arguments.commands:
        for name in plan.chosen(WORKLOADS):
            print(shlex.join(plan.trial(name).command))
        return
    measure.prepare(plan.directory)
    for part in arguments.parts:
        print(PARTS[part](plan), end="", flush=True)
    print(report.hardware())


if __name__ == "__main__":
    try:
        main()
    except (measure.Failure, subprocess.CalledProcessError, OSError) as failure:
        sys.exit(f"bench: {failure}")
