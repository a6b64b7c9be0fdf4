"""What the user chose to measure. Each part of the benchmark takes a plan and returns a report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

from bench.trial import Trial
from bench.workloads import WORKLOADS


@dataclass(frozen=True)
class Plan:
    directory: Path
    programs: list[str]
    modes: list[str]
    peers: list[str]
    rounds: int
    scale: float

    def trial(self, name: str, factor: float = 1) -> Trial:
        return Trial(name, WORKLOADS[name](self.directory, self.scale * factor), self.directory)

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.programs]
