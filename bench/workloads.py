"""The seven workloads. At scale 1 each runs for 1 to 3 seconds and prints its result.

A workload writes its input into a directory and returns its command.
"""

import subprocess
from pathlib import Path
from typing import Callable

from bench import inputs

SCRIPTS = Path(__file__).resolve().parent / "scripts"

Command = list[str]


def _scaled(size: int, scale: float) -> int:
    return max(1, round(size * scale))


def _written(path: Path, content: str) -> str:
    path.write_text(content)
    return str(path)


def bzip2(directory: Path, scale: float) -> Command:
    text = _written(directory / "bzip2.txt", inputs.text(_scaled(200_000, scale)))
    return ["bzip2", "-c", text]


def xz(directory: Path, scale: float) -> Command:
    text = _written(directory / "xz.txt", inputs.text(_scaled(24_000, scale)))
    return ["xz", "-T1", "-c", text]


def sqlite3(directory: Path, scale: float) -> Command:
    template = (SCRIPTS / "orders.sql").read_text()
    script = _written(directory / "orders.sql", template.format(rows=_scaled(300_000, scale)))
    return ["sqlite3", "-bail", "-init", script, ":memory:", ".quit"]


def python3(directory: Path, scale: float) -> Command:
    # Not the python3 on PATH, which is often a version manager's shell script.
    return ["/usr/bin/python3", "-I", str(SCRIPTS / "words.py"), str(_scaled(330, scale))]


def lua(directory: Path, scale: float) -> Command:
    return ["lua5.4", str(SCRIPTS / "trees.lua"), str(_scaled(150, scale))]


def perl(directory: Path, scale: float) -> Command:
    text = _written(directory / "perl.txt", inputs.text(_scaled(60_000, scale)))
    return ["perl", str(SCRIPTS / "lines.pl"), text]


def cc1(directory: Path, scale: float) -> Command:
    compiler = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    source = _written(directory / "cc1.c", inputs.c_program(_scaled(60, scale)))
    return [compiler, "-quiet", "-O2", source, "-o", "-"]


WORKLOADS: dict[str, Callable[[Path, float], Command]] = {
    workload.__name__: workload for workload in (bzip2, xz, sqlite3, python3, lua, perl, cc1)
}
