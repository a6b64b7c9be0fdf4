"""Runs one workload in each of the ways that are compared, and checks what comes out."""

import contextlib
import ctypes
import os
import resource
import shlex
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from bench.workloads import Command

USAMPLE = Path(__file__).resolve().parent.parent / "build" / "bin" / "usample"
PR_SET_CHILD_SUBREAPER = 36

SAMPLE_COUNTS = {"sample-1k": 1_000, "sample-10k": 10_000}
READERS = ("replay", *SAMPLE_COUNTS)
# In the order of a round: the readers need that round's recording.
MODES = ("native", "record", *READERS, "valgrind")


class Failure(Exception):
    """A run failed or gave a wrong result, so its time means nothing."""


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float


def adopt_orphans() -> None:
    """Makes the recorder's supervisor, which is nobody's child, count in our CPU time."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def _cpu_seconds_of_descendants() -> float:
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run_timed(command: Command, output: Path) -> Cost:
    cpu_before = _cpu_seconds_of_descendants()
    with output.open("wb") as stream:
        started = time.perf_counter()
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=stream, stderr=subprocess.PIPE
        )
        wall_seconds = time.perf_counter() - started
    if result.returncode != 0:
        cause = result.stderr.decode(errors="replace").strip()
        raise Failure(f"{shlex.join(command)} ended with status {result.returncode}: {cause}")
    return Cost(wall_seconds, _cpu_seconds_of_descendants() - cpu_before)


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

    def run(self, mode: str) -> None:
        output = self._output_of(mode)
        self.costs[mode].append(_run_timed(self._command_for(mode), output))
        if mode in SAMPLE_COUNTS:
            self._count_samples(output.read_text())
        elif output.read_bytes() != self._output_of("native").read_bytes():
            raise Failure(f"{output} differs from the native output")

    def _output_of(self, mode: str) -> Path:
        return self.directory / f"{self.name}.{mode}.out"

    def _command_for(self, mode: str) -> Command:
        usample, recording = str(USAMPLE), str(self.recording)
        if mode in SAMPLE_COUNTS:
            return [usample, "sample", recording, "--samples", str(SAMPLE_COUNTS[mode])]
        return {
            "native": self.command,
            "record": [usample, "record", "-o", recording, "--", *self.command],
            "replay": [usample, "replay", recording],
            "valgrind": ["valgrind", "-q", "--tool=none", *self.command],
        }[mode]

    def _count_samples(self, folded: str) -> None:
        for line in folded.splitlines():
            count = int(line.rpartition(" ")[2])
            self.samples += count
            if line.startswith("[truncated]"):
                self.truncated_samples += count
