"""Recordings that earlier builds made give the same results in this one.

Each NAME.urec under fixtures/ is a `--portable` recording of NAME.c beside it, and NAME.json is
what it showed when it was made. Neither may ever change. `python3 tests/test_format_fixtures.py
FOLDER/NAME.c` adds a new pair. Comment lines in the source can say more:

    // record: --chaos        options for the recorder
    // then: pack             a command that changes the recording, or writes one in its place
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import harness

RECORDINGS = sorted((harness.TESTS / "fixtures").glob("format*/*.urec"))
PROCESS_KEYS = ("id", "parent", "command", "blocks", "threads", "ending", "exit_status", "signal")
SAMPLES = 100
DIRECTIVE = re.compile(r"^// (record|then): (.+)$", re.MULTILINE)
# What format 2 added.
LATER_KEYS = ("excerpt", "guard_heap", "chaos_seed", "packed_sources")


def observe_later(summary):
    return {
        **{key: summary[key] for key in LATER_KEYS},
        "first_blocks": [process["first_block"] for process in summary["processes"]],
    }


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
        **(observe_later(summary) if summary["format"] > 1 else {}),
    }


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: "/".join(path.parts[-2:]))
@pytest.mark.parametrize("cache_blocks", [None, "50"], ids=["whole-cache", "flushed"])
def test_old_recording(recording, cache_blocks, monkeypatch):
    if cache_blocks:
        monkeypatch.setenv("USAMPLE_CACHE_BLOCKS", cache_blocks)
    assert observe(recording) == json.loads(recording.with_suffix(".json").read_text())


def test_an_old_mark_is_a_time():
    recording = harness.TESTS / "fixtures/format2/mapped.urec"
    stacks = harness.sample(recording, "--process", 1, "--range", "start:read", "--interval", 1)
    functions = {frame for frames in stacks for frame in frames}
    assert "read_file" in functions and "read_child" not in functions


def test_old_ticks_give_a_profile():
    result = harness.usample("sample", harness.TESTS / "fixtures/format2/threads.urec")
    assert max(harness.parse_folded(result.stdout).items(), key=lambda row: row[1])[0][-1] == "mix"
    assert " ticks" in result.stderr


def add_fixture(source):
    """Records with no environment and from a temporary folder, as the file holds both."""
    recording = source.with_suffix(".urec")
    assert not recording.exists()
    directives = {key: text.split() for key, text in DIRECTIVE.findall(source.read_text())}
    flags = ["-fno-stack-protector", f"-ffile-prefix-map={harness.ROOT}=."]
    flags += [f"-I{harness.ROOT}/include"]
    program = harness.build(source, *harness.FREESTANDING, *flags)
    command = ["env", "-i", harness.USAMPLE, "record", "--portable", "-o", recording]
    command += directives.get("record", [])
    with tempfile.TemporaryDirectory() as directory:
        shutil.copy(program, directory)
        recorded = harness.run([*command, f"./{program.name}"], cwd=directory, check=False)
    if then := directives.get("then"):
        result = recording.with_suffix(".new")
        output = ["-o", result] if then[0] == "cut" else []
        harness.usample(*then, recording, *output, cwd=harness.ROOT)
        if output:
            result.replace(recording)
    observed = observe(recording)
    assert observed["output"] in recorded.stdout
    assert observed["output"] == recorded.stdout or observed["excerpt"]
    recording.with_suffix(".json").write_text(json.dumps(observed, indent=2) + "\n")


if __name__ == "__main__":
    add_fixture(Path(sys.argv[1]).resolve())
