"""Recordings and other CPUs: --portable offers x86-64-v3 at most, and what is lacking is named."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import forgery
import harness

V3 = "cmov sse2 sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 bmi bmi2 f16c fma lzcnt movbe".split()
BEYOND_V3 = """
    adx aes amx-tile avx512bw avx512f avx512vl avxvnni clwb fma4 gfni pclmul pku rdpid rdrnd
    rdseed rtm sha sse4a vaes vpclmulqdq xop xsavec
""".split()
X87_SSE_AND_AVX = 7
TABLE_BYTES = 3 * 4096 * 4
RECIPROCAL_OF_THREE = 2048

SOURCE = """
#include <stdio.h>
#define REPORT(feature) if (__builtin_cpu_supports(feature)) puts(feature);
int main(void)
{
    unsigned state;
    __asm__("xgetbv" : "=a"(state) : "c"(0) : "rdx");
    printf("%u\\n", state);
""" + "".join(f'REPORT("{feature}")\n' for feature in V3 + BEYOND_V3) + "}"


def test_features_beyond_v3_are_hidden(tmp_path):
    program = harness.build_text("features.c", SOURCE)
    native_state, *native = harness.run([program]).stdout.split()
    recording = tmp_path / "portable.urec"
    output = harness.record(recording, program, flags=["--portable"]).stdout
    state, *offered = output.split()
    assert offered == [feature for feature in native if feature in V3]
    assert int(state) == int(native_state) & X87_SSE_AND_AVX
    assert harness.replay(recording).stdout == output


def test_descendants_are_portable_too(tmp_path):
    program = harness.build_text("features.c", SOURCE)
    command = ["sh", "-c", '"$0"; exec "$0"', program]
    offered = harness.record(tmp_path / "tree.urec", *command, flags=["--portable"]).stdout.split()
    assert offered.count("sse2") == 2
    assert not set(offered) & set(BEYOND_V3)


# Stands in for a recording from another CPU: an instruction that ran while recording cannot run in
# the replay, which is not told that a child replaced it.
REPLACED_INSTRUCTION = r"""
#include "check.h"
int main(void)
{
    static const char rotate[] = "\x8f\xe8\x78\xc0\xc0\x01"; /* vprotb $1, %xmm0, %xmm0 */
    char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS,
                      -1, 0);
    *stpcpy(code, rotate) = 0xc3; /* ret */
    pid_t child = checked_fork();
    if (child == 0)
        _exit(!memset(code, 0x90, strlen(rotate))); /* nop */
    CHECK_EQUAL(wait_for(child), 0);
    ((void (*)(void))code)();
}
"""


@pytest.mark.skipif("xop" in Path("/proc/cpuinfo").read_text().split(), reason="the CPU has XOP")
def test_replay_names_the_feature_that_the_cpu_lacks(recorded, tmp_path):
    recording = recorded(harness.build_text("replaced.c", REPLACED_INSTRUCTION))
    recording = forgery.forge(recording, tmp_path / "forged.urec", forgery.without_shared_reads)
    replayed = harness.replay(recording, check=False)
    assert replayed.returncode == 1
    assert "this processor cannot run vprotb, which needs XOP" in replayed.stderr


@pytest.fixture
def inexact():
    return harness.build("guests/instructions/inexact.c", "-Wall", "-Werror")


def record_portably(recording, program):
    output = harness.record(recording, program, flags=["--portable"]).stdout
    assert output == harness.run([program]).stdout
    return output


def with_other_table(index):
    """Changes the result at that place in the table, which holds differences, and no other."""

    def change(record):
        if record.name != "PORTABLE":
            return record
        if len(record.data) < TABLE_BYTES:
            pytest.skip("no table fits this processor's approximations")
        table = memoryview(bytearray(record.data[-TABLE_BYTES:])).cast("i")
        table[index] += 1
        table[index + 1] -= 1
        return record._replace(data=record.data[:-TABLE_BYTES] + table.tobytes())

    return lambda records: list(map(change, records))


def test_approximations_come_from_the_recorded_table(inexact, tmp_path):
    recording, forged = tmp_path / "portable.urec", tmp_path / "forged.urec"
    output = record_portably(recording, inexact)
    assert harness.replay(recording).stdout == output
    # With another table than its own the replay emulates. The program never asks for entry 1.
    forgery.forge(recording, forged, with_other_table(1))
    assert harness.replay(forged).stdout == output
    counts = [harness.usample("stat", each).stdout.split("\n")[1:] for each in (recording, forged)]
    assert counts[0] == counts[1]
    forgery.forge(recording, forged, with_other_table(RECIPROCAL_OF_THREE))
    assert "diverged" in harness.replay(forged, check=False).stderr


def as_if_from_another_processor(records):
    start = records[0]
    other = re.sub(rb"\w{4} [0-9a-f]{8} ", b"Else 00000000 ", start.data, count=1)
    last = max(at for at, record in enumerate(records) if record.name == "SYSCALL")
    records[last] = records[last].with_wrong_hash_byte()
    return [start._replace(data=other), *records[1:]]


@pytest.mark.parametrize(
    "instruction, flags, cause",
    [
        ("rsqrtps %xmm0, %xmm0", [], "likely cause: rsqrtps at 0x"),
        ("fld1; fsin; fstp %st", [], "likely cause: fsin at 0x"),
        ("lahf", [], "likely cause: lahf at 0x"),
        ("lahf", ["--portable"], None),
        ("nop", [], None),
    ],
)
def test_divergence_names_only_what_the_program_ran(instruction, flags, cause, tmp_path):
    text = f".globl _start\n_start: {instruction}; mov $60, %eax; xor %edi, %edi; syscall\n"
    program = harness.build_text("one.S", text, *harness.FREESTANDING)
    recording = tmp_path / "one.urec"
    harness.record(recording, program, flags=flags)
    forged = forgery.forge(recording, tmp_path / "forged.urec", as_if_from_another_processor)
    error = harness.replay(forged, check=False).stderr
    assert error.count("likely cause") == bool(cause)
    assert (cause or "it was recorded on another make of processor") in error


@pytest.fixture
def replayed(tmp_path):
    """Replays under QEMU, which has flags, approximations and x87 functions of its own."""
    for folder in ("bin", "lib"):
        shutil.copytree(harness.BUILD / folder, tmp_path / folder)
    replay = tmp_path / "lib/usample/usample-replay"
    qemu = [shutil.which("qemu-x86_64"), "-cpu", "max"]
    # Without these settings first it would execute itself anew, outside QEMU. Some versions of QEMU
    # reverse the environment.
    wanted = ["USAMPLE_SETTINGS=0 800000", "USAMPLE_UNCONFINED=1"]
    given = harness.run(["env", "-i", *wanted, *qemu, shutil.which("env")]).stdout.splitlines()
    command = shlex.join(["env", "-i", *given, *qemu, str(harness.LIB / replay.name)])
    replay.write_text(f"#!/bin/sh\nexec {command}\n")

    def run(recording):
        command = [tmp_path / "bin/usample", "replay", recording]
        return harness.run(command, env={"USAMPLE_UNCONFINED": "1"}, check=False)

    return run


@pytest.mark.real
def test_old_recordings_on_an_emulated_processor(replayed):
    """QEMU lacks the form of `clone` that copies a replay, so these are of one process each."""
    shown = {path: json.loads(path.read_text()) for path in harness.TESTS.glob("fixtures/*/*.json")}
    alone = {path: each["output"] for path, each in shown.items() if len(each["processes"]) == 1}
    assert len(alone) > 10
    for path, output in alone.items():
        result = replayed(path.with_suffix(".urec"))
        assert (result.returncode, result.stdout) == (0, output), harness.describe(result)


@pytest.mark.real
def test_replay_on_an_emulated_processor(inexact, replayed, tmp_path):
    output = record_portably(tmp_path / "portable.urec", inexact)
    result = replayed(tmp_path / "portable.urec")
    assert (result.returncode, result.stdout) == (0, output), harness.describe(result)
    harness.record(tmp_path / "ordinary.urec", inexact)
    assert "`record --portable`" in replayed(tmp_path / "ordinary.urec").stderr
