"""What the tests of real programs share."""

import harness

SOURCES = harness.TESTS / "programs" / "real"
TIMEOUT_SECONDS = 900


def run_natively(directory, command, **options):
    (directory / "native").mkdir()
    return harness.run(command, cwd=directory / "native", timeout=TIMEOUT_SECONDS, **options)


def record_and_replay(directory, command, **options):
    """Records into run.urec, checks the replay, and returns how the recorded run ended."""
    (directory / "recorded").mkdir()
    recording = directory / "run.urec"
    recorded = harness.record(
        recording, *command, cwd=directory / "recorded", timeout=TIMEOUT_SECONDS, **options
    )
    assert replay(recording) == recorded.stdout
    return recorded


def replay(recording):
    """The standard output of a faithful replay of a complete recording."""
    assert harness.info(recording)["complete"]
    return harness.replay(recording, timeout=TIMEOUT_SECONDS).stdout


def check(directory, command, **options):
    """The command succeeds with the same output natively, recorded and replayed. Returns it."""
    native = run_natively(directory, command, **options).stdout
    assert native
    assert record_and_replay(directory, command, **options).stdout == native
    return native


def shell(script, *arguments):
    return ["bash", "-euo", "pipefail", "-c", script, "bash", *arguments]
