"""usample record --guard-heap: what the program sees, and what readers of its recording do."""

import re

import pytest

import harness
import heaps
from checking import check
from heaps import ALLOCATORS, STATIC

GUARD = ("--guard-heap",)
BUILDS = {
    "glibc": (),
    "static glibc": STATIC,
    **ALLOCATORS,
    "static tcmalloc": (*STATIC, "-DUNSAFE_AFTER_FORK", "-ltcmalloc_minimal"),
}
PADDED = ["glibc", "static glibc", "jemalloc", "tcmalloc", "mimalloc"]


def program(name, build):
    macros = [f"-D{each.upper()}" for each in ("jemalloc", "mimalloc") if each in build]
    flags = ("-O0", "-w", "-std=c++17", "-fno-builtin", "-pthread", *macros, *BUILDS[build])
    return harness.build(f"programs/guard/{name}", *flags)


def guarded_output(recording, *command, flags=()):
    """What a program prints, which its replay must print too."""
    recorded = harness.record(recording, *command, flags=(*GUARD, *flags))
    assert harness.replay(recording).stdout == recorded.stdout
    summary = harness.info(recording)
    assert summary["guard_heap"] and summary["warnings"] == []
    return recorded.stdout


def mostly_slow(builds, *quick):
    return [pytest.param(each, marks=() if each in quick else pytest.mark.real) for each in builds]


@pytest.mark.parametrize("build", mostly_slow(BUILDS, "glibc", "jemalloc"))
def test_a_correct_program_behaves_as_it_does_natively(tmp_path, build):
    correct = program("contract.cc", build)
    recording = tmp_path / "run.urec"
    assert guarded_output(recording, correct) == harness.run([correct]).stdout
    # The child lacks the other threads, and so has lost their blocks.
    assert check(recording, "--process", "1")["errors"] == []


def test_code_may_be_far_from_the_vdso(tmp_path):
    correct = program("contract.cc", "static glibc")
    guarded_output(tmp_path / "run.urec", correct, flags=["--far-code"])


@pytest.mark.parametrize("build", mostly_slow(PADDED, "glibc"))
def test_blocks_are_padded_and_wait_in_bounded_memory(tmp_path, build):
    command = ("sh", "-c", '"$0" promises; true', program("guarded.cc", build))
    assert guarded_output(tmp_path / "run.urec", *command) == "done\n"


@pytest.mark.parametrize("build", mostly_slow(["glibc", "jemalloc"], "glibc"))
def test_the_run_goes_on_after_bad_frees(tmp_path, build):
    recording = tmp_path / "run.urec"
    assert guarded_output(recording, program("guarded.cc", build), "mistakes") == "done\n"
    kinds = [each["kind"] for each in heaps.leaks(recording)["errors"]]
    assert sorted(kinds) == ["double free"] * 2 + ["invalid free"] * 4


def without_times(entries):
    keys = ("kind", "bytes", "blocks", "stack", "function", "line", "allocated_bytes")
    return sorted(repr([each.get(key) for key in keys]) for each in entries)


@pytest.mark.parametrize(
    "source, scene, flags",
    [
        ("leaky.c", "forks", STATIC),
        pytest.param("leaky.c", "cycles", ALLOCATORS["jemalloc"], marks=pytest.mark.real),
        pytest.param("leaky.cc", "objects", (), marks=pytest.mark.real),
    ],
)
def test_heap_and_leaks_are_those_of_a_plain_recording(recorded, source, scene, flags):
    command = (heaps.program(source, *flags), scene)
    plain, guarded = recorded(*command), recorded(*command, flags=GUARD)
    assert not harness.info(plain)["guard_heap"]
    profiles = [heaps.heap(each) for each in (plain, guarded)]
    assert profiles[0]["peak_bytes"] == profiles[1]["peak_bytes"]
    assert without_times(profiles[0]["sites"]) == without_times(profiles[1]["sites"])
    found = [without_times(heaps.leaks(each)["leaks"]) for each in (plain, guarded)]
    assert found[0] == found[1] != []


def test_stacks_and_profiles_lead_through_the_guard(recorded):
    recording = recorded(program("guarded.cc", "glibc"), "promises", flags=GUARD)
    stacks = [each for each in harness.sample(recording) if "__usample_guard_heap" in each[-1]]
    assert stacks and all("main" in each for each in stacks)
    assert "without --guard-heap" in harness.error_of("heap", "--pages", recording)
    assert "Heap:       guarded" in harness.usample("info", recording).stdout


def test_gdb_stops_in_malloc_and_calls_functions_that_allocate(recorded):
    recording = recorded(program("guarded.cc", "glibc"), "mistakes", flags=GUARD)
    commands = ["break free_badly", "continue", "break malloc", "continue", "backtrace", "delete"]
    commands += ["finish", 'print (char *)realloc((char *)strdup("moved"), 9000)', "continue"]
    shown = harness.gdb(f"uload {harness.quoted(recording)}", *commands).stdout
    assert re.search(r"#0 .*malloc.*\n#1 .* free_badly .*\n#2 .* main ", shown)
    assert '"moved"' in shown


def test_parts_of_a_run_stay_guarded(recorded, tmp_path):
    command = (program("guarded.cc", "glibc"), "promises")
    whole, cut = recorded(*command, flags=GUARD), tmp_path / "cut.urec"
    harness.usample("cut", whole, "--range", f"{harness.blocks(whole) - 100_000}:", "-o", cut)
    last = recorded(*command, flags=(*GUARD, "--keep-last", "1ms"))
    assert harness.info(cut)["guard_heap"] and harness.info(last)["guard_heap"]
    assert harness.replay(cut).stdout == "done\n"
    assert harness.replay(last).stdout in ("done\n", "")  # Its exit may have taken that long.


@pytest.mark.parametrize("words", [("--pid", "2147483647"), ("--duration", "1s", "true")])
def test_a_process_that_would_leave_is_refused(tmp_path, words):
    error = harness.error_of("record", *GUARD, "-o", tmp_path / "run.urec", *words, status=125)
    assert f"--guard-heap cannot go with {words[0]}" in error


def test_check_says_if_an_allocator_is_not_guarded(tmp_path):
    text = """static char arena[1 << 20], *next = arena;
    void *malloc(unsigned long size) { return (next += (size + 15) & -16) - ((size + 15) & -16); }
    void free(void *block) {}
    int main(void) { void *volatile block = malloc(5); free(block); }"""
    own = harness.build_text("own.c", text, "-O0", "-w")
    checked = harness.usample("check", "--", own, cwd=tmp_path)
    assert "that --guard-heap cannot replace" in checked.stderr
