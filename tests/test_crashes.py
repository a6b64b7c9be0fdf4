"""A program that crashes is recorded up to the crash."""

import signal

import pytest

import harness

CRASHES = {
    "store": signal.SIGSEGV,
    "thread": signal.SIGSEGV,
    "call": signal.SIGSEGV,
    "overflow": signal.SIGSEGV,
    "divide": signal.SIGFPE,
    "trap": signal.SIGILL,
    "abort": signal.SIGABRT,
}
WHERE = "python print('in', gdb.newest_frame().name(), gdb.newest_frame().older().name())"


@pytest.mark.parametrize("manner, number", CRASHES.items(), ids=CRASHES)
def test_recording_ends_at_the_crash(manner, number, tmp_path):
    program = harness.build("programs/crashes.c")
    recording = tmp_path / "crash.urec"
    assert harness.record(recording, program, manner, check=False).returncode == -number

    summary = harness.info(recording)
    assert summary["complete"]
    assert [process["signal"] for process in summary["processes"]] == [number]
    assert harness.replay(recording).stdout == "about to crash\n"

    live = harness.gdb("run", WHERE, arguments=["--args", program, manner]).stdout
    replayed = harness.gdb(f"uload {recording}", "ugo end", WHERE).stdout
    assert replayed.splitlines()[-1] == live.splitlines()[-1]
