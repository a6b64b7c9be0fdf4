"""Every command, from the shell, GDB and Python, on inputs of five kinds and sizes."""

import dataclasses
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from bench import report, server
from bench.measure import run_timed
from bench.plan import Plan
from bench.trial import USAMPLE, under
from bench.workloads import SCRIPTS, Command, ledger, scaled

ROOT = Path(__file__).resolve().parent.parent
LARGE_BYTES = 500e6

SHELL = [
    *("info", "replay", "sample", "flame", "stat", "report", "annotate", "heap", "leaks", "trace"),
    *(f"export --format {name}" for name in ("pprof", "callgrind", "chrome")),
    *("cut", "index", "pack"),  # The last two change what the others would cost.
]
# In one session, after `uload`.
GDB = ["ugo time 50%", "backtrace", "reverse-stepi", "ugo end", "uheap", "uprofile"]
PYTHON = {
    "Recording()": "recording.processes",
    "events()": "list(recording.events())",
    "sample()": "usample.sample(recording).folded()",
}

CRATE = """
#[test]
fn words_are_counted() {
    let mut counts = std::collections::BTreeMap::new();
    for number in 0..20_000 {
        *counts.entry((number % 977).to_string()).or_insert(0) += 1;
    }
    assert_eq!(counts.len(), 977);
}
"""


class Recorded(NamedTuple):
    command: Command
    recording: Path
    native_seconds: float
    record_seconds: float


def _recorded(plan: Plan, name: str, command: Command) -> Recorded:
    recording, output = plan.directory / f"{name}.urec", plan.directory / "commands.out"
    native, record = (
        plan.median_seconds(under(tool, command, recording), output)
        for tool in ("native", "record")
    )
    return Recorded(command, recording, native, record)


def _small(plan: Plan) -> Recorded:
    return _recorded(plan, "small", ledger(plan.directory, plan.scale / 20))


def _build(plan: Plan) -> Recorded:
    source, program = str(SCRIPTS / "units.cc"), str(plan.directory / "main.o")
    return _recorded(plan, "build", ["g++", "-O1", "-g", "-DMAIN", "-c", source, "-o", program])


def _cargo(plan: Plan) -> Recorded:
    crate = plan.directory / "crate"
    (crate / "src").mkdir(parents=True, exist_ok=True)
    (crate / "Cargo.toml").write_text('[package]\nname = "words"\nversion = "0.1.0"\n[workspace]\n')
    (crate / "src" / "lib.rs").write_text(CRATE)
    script = 'cd "$0" && rm -rf target && exec cargo test --offline --lib'
    return _recorded(plan, "cargo", ["sh", "-c", script, str(crate)])


def _large(plan: Plan) -> Recorded:
    program, source = plan.directory / "large", str(SCRIPTS / "units.cc")
    unit, main = f"{program}-unit.o", f"{program}-main.o"
    subprocess.check_call(["g++", "-O2", "-g", "-c", source, "-o", unit])
    subprocess.check_call(["g++", "-O2", "-g", "-DMAIN", "-c", source, "-o", main])

    def size_with(copies: int) -> int:
        subprocess.check_call(["g++", main, *[unit] * copies, "-o", str(program)])
        return program.stat().st_size

    size_with(scaled(round(LARGE_BYTES / (size_with(2) - size_with(1))), plan.scale))
    return _recorded(plan, "large", [str(program)])


def _redis(plan: Plan) -> Recorded:
    """Its time is that of its clients."""
    seconds = []
    for tool in ("native", "record"):
        with server.running(plan, tool) as (_, port):
            started = time.perf_counter()
            server.rate_of(dataclasses.replace(plan, scale=plan.scale / 5), port)
            seconds.append(time.perf_counter() - started)
    return Recorded(["redis-server"], plan.directory / "redis.urec", *seconds)


# By the names for --programs: a title, the tool that it needs, and what records it.
INPUTS: dict[str, tuple[str, str, Callable[[Plan], Recorded]]] = {
    "small": ("small C", "gcc", _small),
    "build": ("g++", "g++", _build),
    "cargo": ("`cargo test`", "cargo", _cargo),
    "large": ("500 MB", "g++", _large),
    "redis": ("Redis", "redis-benchmark", _redis),
}


def _in_shell(subject: Recorded, output: Path) -> Iterator[tuple[str, float]]:
    recording = str(subject.recording)
    result, part = str(output.with_suffix(".result")), str(output.with_suffix(".urec"))
    options = {
        "flame": ["-o", f"{result}.svg"],
        "export": ["-o", result],
        "cut": ["--range", f"{subject.record_seconds / 2:.6f}s:end", "-o", part],
    }
    for line in SHELL:
        words = line.split()
        command = [USAMPLE, *words, recording, *options.get(words[0], [])]
        yield f"`{line}`", run_timed(command, output).wall_seconds


def _in_gdb(subject: Recorded, output: Path) -> Iterator[tuple[str, float]]:
    command = [USAMPLE, "gdb", str(subject.recording), "-nx", "-batch"]
    stamp = ["-ex", "python import time; print('stamp', time.time())"]
    for line in GDB:
        command += [*stamp, "-ex", line]
    started = time.time()
    run_timed(command + stamp, output)
    found = re.findall(r"^stamp (\S+)$", output.read_text(errors="replace"), re.MULTILINE)
    stamps = [started, *map(float, found)]
    for line, start, end in zip(["uload", *GDB], stamps, stamps[1:]):
        yield f"GDB: `{line}`", end - start
    live = ["gdb", "-nx", "-batch", "-ex", "starti", "--args", *subject.command]
    yield "GDB alone: `starti`", run_timed(live, output).wall_seconds


def _in_python(subject: Recorded, output: Path) -> Iterator[tuple[str, float]]:
    start = "import sys, usample; recording = usample.Recording(sys.argv[1])"
    for name, code in PYTHON.items():
        command = ["env", f"PYTHONPATH={ROOT}", sys.executable, "-c", f"{start}; {code}"]
        cost = run_timed([*command, str(subject.recording)], output)
        yield f"Python: `{name}`", cost.wall_seconds


def _ratio(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{number:.2g}" if number >= 0.1 else "<0.1"


def commands(plan: Plan) -> str:
    rows: dict[str, report.Row] = {}
    output = plan.directory / "commands.out"
    for name in plan.chosen(INPUTS):
        title, tool, record = INPUTS[name]
        if not shutil.which(tool):
            report.progress(f"left out: {name}, as {tool} is not installed")
            continue
        subject = record(plan)
        native = subject.native_seconds
        cells = {"native, s": f"{native:.3f}", "`record`": _ratio(subject.record_seconds / native)}
        for interface in (_in_python, *([_in_gdb] if shutil.which("gdb") else []), _in_shell):
            for line, seconds in interface(subject, output):
                report.progress(f"{name}: {line} {seconds:.2f} s")
                cells[line] = _ratio(seconds / native)
        Path(f"{subject.recording}.index").unlink(missing_ok=True)
        for line, cell in cells.items():
            rows.setdefault(line, {"command": line})[title] = cell
    caption = (
        "Wall time over the native run's, of one run with nothing kept. `uload` includes GDB's "
        "start, and the commands after it are of the same session."
    )
    return report.table(list(rows.values()), caption)
