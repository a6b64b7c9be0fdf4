"""A racy program replays faithfully however the machine happens to schedule it."""

import os

import pytest

import harness

LINES = 4 + 1 + 6  # From the workers, from main, and from the children that do not exec.


@pytest.fixture
def busy_processors():
    spinner = harness.build_text("spinner.c", "int main(void) { for (;;); }")
    processes = [harness.start([spinner]) for _ in range(min(len(os.sched_getaffinity(0)), 8))]
    yield
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("rounds", [3, pytest.param(200, marks=pytest.mark.real)])
def test_racy_program_under_load(rounds, busy_processors, tmp_path):
    program = harness.build("programs/racy.c")
    recording = tmp_path / "racy.urec"
    outputs = set()
    for _ in range(rounds):
        recorded = harness.record(recording, program)
        assert recorded.stderr == ""
        assert len(recorded.stdout.splitlines()) == LINES
        replayed = harness.replay(recording).stdout.splitlines()
        # Writes that overlap in time, from different processes, have no one true order.
        assert sorted(replayed) == sorted(recorded.stdout.splitlines())
        outputs.add(recorded.stdout)
    assert len(outputs) == rounds
