"""Sample a recording's stacks, and print them folded, as flamegraph.pl reads them."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from usample.output import Progress
from usample.recording import Recording
from usample.sampling import DEFAULT_SAMPLES, refuse_picture_name, sample
from usample.shell.options import (
    add_common,
    add_jobs,
    chosen_output,
    chosen_range,
    deliver,
    number,
    tell,
)


def configure(parser: ArgumentParser) -> None:
    add_common(parser)
    add_jobs(parser)
    times = parser.add_mutually_exclusive_group()
    times.add_argument(
        "--samples",
        metavar="N",
        type=number(1),
        help=f"take N samples, one at random in each of N slices (default: {DEFAULT_SAMPLES:,})",
    )
    times.add_argument("--interval", metavar="N", type=number(1), help="sample every N blocks")
    parser.add_argument(
        "--seed", metavar="N", type=number(0), default=0, help="choose other random times"
    )
    parser.add_argument(
        "--weight", choices=["blocks"], default="blocks", help="what a sample stands for"
    )
    parser.add_argument("--past-main", action="store_true", help="keep the frames outside main")
    parser.add_argument(
        "--debug-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="look for separate debug files in DIR, before /usr/lib/debug; may be repeated",
    )


def run(options: Namespace) -> None:
    refuse_picture_name(options.output)
    recording = Recording(options.file, ":".join([*options.debug_dir, "/usr/lib/debug"]))
    start, end = chosen_range(recording, options)
    with chosen_output(recording, options) as output:
        with Progress("sampling", sys.stderr) as progress:
            profile = sample(
                recording,
                process=options.process,
                thread=options.thread,
                start=start,
                end=end,
                interval=options.interval,
                samples=options.samples or DEFAULT_SAMPLES,
                seed=options.seed,
                past_main=options.past_main,
                progress=progress,
                jobs=options.jobs,
            )
        tell(*profile.notes)
        deliver(output, profile.folded(), profile.divergence)
