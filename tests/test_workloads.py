"""The benchmark's programs on small inputs, and the benchmark and the demo themselves."""

import re
import sys

import pytest

import harness
from bench.workloads import WORKLOADS

SCALE = 0.02


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_is_recorded_replayed_and_unwound(name, tmp_path):
    command = WORKLOADS[name](tmp_path, SCALE)
    native = harness.run(command, text=False).stdout
    assert native

    recording = tmp_path / "workload.urec"
    assert harness.record(recording, *command, text=False).stdout == native
    assert harness.info(recording)["warnings"] == []
    assert harness.replay(recording, text=False).stdout == native

    stacks = harness.sample(recording, "--samples", 1000)
    assert stacks.total() == 1000
    assert sum(count for stack, count in stacks.items() if stack[0] == "[truncated]") < 10


def test_benchmark_prints_a_ratio_for_each_mode():
    options = f"--programs lua --modes replay sample-1k --rounds 1 --scale {SCALE}".split()
    table = harness.run([sys.executable, "-m", "bench", *options], cwd=harness.ROOT).stdout
    assert re.findall(r"[\w-]+", table.splitlines()[0]) == [
        "program", "native", "record", "replay", "sample-1k", "log", "truncated"
    ]
    assert re.search(r"geometric mean +\| +(\| [\d.]+ \([\d.]+\) +){3}", table)


def test_demo_draws_a_flame_graph(tmp_path):
    command = ["make", "-f", "setup.mk", "--assume-old=all", "demo", f"DEMO={tmp_path}"]
    result = harness.run(command, cwd=harness.ROOT, env={"MAKEFLAGS": ""})
    assert "Current time is: 1 (in recorded range; [1 - " in result.stdout
    assert "Ignored" not in result.stderr
    assert harness.parse_folded((tmp_path / "stacks.data").read_text()).total() == 1000
    assert "BZ2_compressBlock" in (tmp_path / "stacks.svg").read_text()
