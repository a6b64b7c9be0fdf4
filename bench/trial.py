"""Runs one workload in each of the ways that are compared, and checks what comes out."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.measure import Cost, Failure, run_timed
from bench.workloads import Command

USAMPLE = str(Path(__file__).resolve().parent.parent / "build" / "bin" / "usample")

SAMPLE_COUNTS = {"sample-1k": 1_000, "sample-10k": 10_000, "sample-200k": 200_000}
READERS = ("replay", *SAMPLE_COUNTS)
# "record" starts with an empty cache folder. Each of these goes on with what the mode before it has
# kept there, after so many runs that are not timed.
LATER_RECORDS = {"record-2nd": 0, "record-5th": 2}
# In the order of a round: the readers need that round's recording.
MODES = ("native", "record", *LATER_RECORDS, *READERS)
PEERS = {"perf": "perf", "valgrind": "valgrind", "qemu": "qemu-x86_64"}


def perf_record(data: Path) -> Command:
    return ["perf", "record", "-q", "--no-buildid-cache", "--call-graph=dwarf", "-o", str(data)]


def under(tool: str, command: Command, recording: Path) -> Command:
    """The command as it is run natively, by the recorder, or by a peer."""
    prefixes: dict[str, Command] = {
        "native": [],
        "record": [USAMPLE, "record", "-o", str(recording), "--"],
        "perf": [*perf_record(recording.with_suffix(".perf")), "--"],
        "valgrind": ["valgrind", "-q", "--tool=none", "--trace-children=yes"],
        "qemu": ["qemu-x86_64"],
    }
    # QEMU does not search PATH.
    return [*prefixes[tool], shutil.which(command[0]) or command[0], *command[1:]]


@dataclass
class Trial:
    """One workload, and what has been measured of it so far."""

    name: str
    command: Command
    directory: Path
    costs: dict[str, list[Cost]] = field(default_factory=lambda: defaultdict(list))
    samples: int = 0
    truncated_samples: int = 0

    @property
    def recording(self) -> Path:
        return self.directory / f"{self.name}.urec"

    def run(self, mode: str, watch_memory: bool = False) -> Cost:
        output = self._output_of(mode)
        command, is_later = self._command_for(mode), mode in LATER_RECORDS
        for _ in range(LATER_RECORDS.get(mode, 0) + 1):
            cost = run_timed(command, output, watch_memory, is_second_view=is_later)
        if mode in SAMPLE_COUNTS:
            self._count_samples(output.read_text())
        elif output.read_bytes() != self._output_of("native").read_bytes():
            raise Failure(f"{output} differs from the native output")
        self.costs[mode].append(cost)
        return cost

    def run_in_place_of_recording(self, words: Command, output: Path) -> Cost:
        """`usample WORDS -- PROGRAM`, whose recording is not kept."""
        with TemporaryDirectory(dir=self.directory) as folder:
            return run_timed(["env", "-C", folder, USAMPLE, *words, "--", *self.command], output)

    def median_cost(self, mode: str) -> Cost:
        return Cost(*(median(values) for values in zip(*self.costs[mode])))

    def _output_of(self, mode: str) -> Path:
        return self.directory / f"{self.name}.{mode}.out"

    def _command_for(self, mode: str) -> Command:
        if mode in SAMPLE_COUNTS:
            # By blocks, no two samples share a stack that is unwound only once.
            count = ["--weight", "blocks", "--samples", str(SAMPLE_COUNTS[mode])]
            return [USAMPLE, "sample", str(self.recording), *count]
        if mode == "replay":
            return [USAMPLE, "replay", str(self.recording)]
        return under("record" if mode in LATER_RECORDS else mode, self.command, self.recording)

    def _count_samples(self, folded: str) -> None:
        for line in folded.splitlines():
            count = int(line.rpartition(" ")[2])
            self.samples += count
            if "[truncated]" in line:
                self.truncated_samples += count
