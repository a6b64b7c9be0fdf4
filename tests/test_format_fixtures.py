"""Recordings that earlier builds made give the same results in this one.

Each NAME.urec under fixtures/ is a `--portable` recording of NAME.c beside it, and NAME.json is
what it showed when it was made. Neither may ever change. `python3 tests/test_format_fixtures.py
FOLDER/NAME.c` adds a new pair.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import harness

RECORDINGS = sorted((harness.TESTS / "fixtures").glob("format*/*.urec"))
PROCESS_KEYS = ("id", "parent", "command", "blocks", "threads", "ending", "exit_status", "signal")
SAMPLES = 100


def observe(recording):
    summary = harness.info(recording)
    processes = []
    for process in summary["processes"]:
        interval = process["blocks"] // SAMPLES + 1
        stacks = harness.sample(recording, "--process", process["id"], "--interval", interval)
        processes.append({key: process[key] for key in PROCESS_KEYS})
        processes[-1]["stacks"] = {";".join(frames): stacks[frames] for frames in sorted(stacks)}
    return {
        "format": summary["format"],
        "complete": summary["complete"],
        "output": harness.replay(recording).stdout,
        "processes": processes,
    }


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
@pytest.mark.parametrize("cache_blocks", [None, "50"], ids=["whole-cache", "flushed"])
def test_old_recording(recording, cache_blocks, monkeypatch):
    if cache_blocks:
        monkeypatch.setenv("USAMPLE_CACHE_BLOCKS", cache_blocks)
    assert observe(recording) == json.loads(recording.with_suffix(".json").read_text())


def add_fixture(source):
    """Records with no environment and from a temporary folder, as the file holds both."""
    recording = source.with_suffix(".urec")
    assert not recording.exists()
    flags = ["-fno-stack-protector", f"-ffile-prefix-map={harness.ROOT}=."]
    program = harness.build(source, *harness.FREESTANDING, *flags)
    command = ["env", "-i", harness.USAMPLE, "record", "--portable", "-o", recording]
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(program, directory)
        recorded = harness.run([*command, f"./{program.name}"], cwd=directory, check=False)
    observed = observe(recording)
    assert observed["output"] == recorded.stdout
    recording.with_suffix(".json").write_text(json.dumps(observed, indent=2) + "\n")


if __name__ == "__main__":
    add_fixture(Path(sys.argv[1]).resolve())
