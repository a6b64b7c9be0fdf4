"""usample cut: the parts of a run add up to the whole, and each answers as its range does."""

import json
import random
import re
import shutil
import signal
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuts
import debugger
import harness
import usample
from test_confinement import require
from usample.clock import Clock
from usample.exact.totals import count_totals
from usample.heap.leaks import LeakReport
from usample.heap.survey import HeapRequest
from usample.selection import Span, select

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=2)
seeds = st.integers(0, 2**31 - 1)


def record_life(folder, seed):
    recorded = harness.record(folder / "whole.urec", *cuts.random_life(seed))
    return usample.Recording(folder / "whole.urec"), sorted(recorded.stdout.encode().splitlines())


def awkward_times(recording, process):
    """The ends of the process, and the blocks around its events."""
    events = recording.events(process=process.id)
    times = [process.first_block + 1, process.blocks, *(event.time for event in events)]
    times += [time + 1 for time in times]
    return [time for time in times if process.first_block <= time <= process.blocks + 1]


def random_parts(recording, chance, count):
    def times_of(process):
        anywhere = range(process.first_block, process.blocks + 2)
        choices = [anywhere, awkward_times(recording, process)]
        return [chance.choice(chance.choice(choices)) for _ in range(count - 1)]

    return [
        cuts.cut(recording, spans, f"{recording.path}.{number}")
        for number, spans in enumerate(cuts.split(recording, times_of))
    ]


def stacks_by_time(recording):
    """At each 499th time of every process."""
    found = Counter()
    for process in recording.processes:
        start = process.first_block + -process.first_block % 499
        if start <= process.blocks:
            profile = usample.sample(recording, process=process.id, start=start, interval=499)
            found += harness.parse_folded(profile.folded())
    return found


def check_random_parts(folder, seed):
    whole, printed = record_life(folder, seed)
    chance = random.Random(seed)
    first, second = random_parts(whole, chance, 2)
    parts = [first, *random_parts(second, chance, 2)]  # A part can be cut again.
    assert sorted(cuts.check_sum(whole, parts).splitlines()) == printed
    return parts


@seeded
@given(seeds)
def test_parts_at_random_blocks_add_up_to_the_whole(tmp_path_factory, seed):
    check_random_parts(tmp_path_factory.mktemp("life"), seed)


@pytest.mark.real
@settings(seeded, max_examples=20)
@given(seeds)
def test_many_more_parts_add_up_and_have_no_bad_frees(tmp_path_factory, seed):
    for part in check_random_parts(tmp_path_factory.mktemp("life"), seed):
        report = LeakReport(part, select(part).spans, HeapRequest())
        assert (report.bad_frees, report.divergence) == ([], None)


@seeded
@given(seeds)
def test_parts_at_random_seconds_add_up_to_the_whole(tmp_path_factory, seed):
    whole, printed = record_life(tmp_path_factory.mktemp("life"), seed)
    chance = random.Random(seed)
    processes = [whole.processes[0], chance.choice(whole.processes)]
    stamps = {Clock(whole, each).stamp_at(chance.randint(1, each.blocks)) for each in processes}
    stamps.discard(Clock(whole, processes[0]).stamp_at(1))  # No block runs before it.
    bounds = ["start", *(f"{stamp}us" for stamp in sorted(stamps)), "end"]
    parts = [
        cuts.cut(whole, select(whole, start=start, end=end).spans, f"{whole.path}.{start}")
        for start, end in zip(bounds, bounds[1:])
    ]
    assert sorted(cuts.check_sum(whole, parts).splitlines()) == printed
    assert sum(map(stacks_by_time, parts), Counter()) == stacks_by_time(whole)


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    """A recording, a cut of its first process, and the options that select the same."""
    folder = tmp_path_factory.mktemp("life")
    whole, part = folder / "whole.urec", folder / "part.urec"
    harness.record(whole, *cuts.random_life(1, steps=24))
    selection = ["--process=1", "--range=45,000:150,000"]
    assert harness.usample("cut", whole, *selection, "-o", part).stdout == ""
    return whole, part, selection


def test_a_part_keeps_the_times_of_the_whole(life):
    whole, part, _ = life
    summary = harness.info(part)
    (process,) = summary["processes"]
    assert (process["first_block"], process["blocks"]) == (45_000, 150_000)
    assert (summary["complete"], summary["excerpt"]) == (True, True)
    assert summary["started"] == harness.info(whole)["started"]
    assert "[45,000 - 150,000]" in harness.usample("info", "--verify", part).stdout
    assert part.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "command",
    ["replay", "sample --interval=101", "stat --json", "trace", "export --format=lcov"],
)
def test_a_part_answers_as_its_range_does(life, command):
    whole, part, selection = life
    name, *flags = command.split()
    result = harness.usample(name, part, *flags)
    assert result.stdout == harness.usample(name, whole, *flags, *selection).stdout != ""
    assert "holds only part of the run" in result.stderr


def test_gdb_moves_inside_a_part_as_in_the_whole(life):
    whole, part, _ = life
    look = ["bt", "info registers rip rsp rax", "print handled", "info time"]
    moves = ["ugo time 45000", *look, "ugo time 149000", "reverse-stepi 20", *look]
    ends = ["reverse-continue", "info time", "continue", "info time", "ugo time 44999"]
    quiet = "handle SIGUSR1 SIGSEGV nostop noprint"
    answers = debugger.in_recording(part, quiet, *moves, *ends)
    _, *printed, back, start, forth, end, refusal = answers
    _, *expected = debugger.in_recording(whole, f"uload {whole} 1", *moves)

    def seen(texts):
        return [re.sub(r" \(in recorded range.*", "", text) for text in texts[1:5] + texts[7:]]

    assert seen(printed) == seen(expected)
    assert debugger.NO_HISTORY in back and debugger.NO_HISTORY in forth
    assert start == "Current time is: 45,000 (in recorded range; [45,000 - 150,000])\n"
    assert debugger.time_in(end) == "150,000"
    assert "[45,000 - 150,000]" in refusal


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--range=1:5"], 2, "a range needs one process"),
        (["--process=1", "--range=9,000,000:9,000,001"], 1, "none of the times"),
        (["--range=1h:2h"], 1, "no block ran"),
        ([], 2, "say what to keep"),
    ],
)
def test_a_bad_range_writes_nothing(life, tmp_path, flags, status, message):
    error = harness.error_of("cut", life[0], *flags, "-o", tmp_path / "out", status=status)
    assert message in error
    assert list(tmp_path.iterdir()) == []


def test_a_program_can_be_cut_as_it_is_recorded(life, tmp_path):
    part = shutil.copy(life[1], tmp_path)
    harness.usample("cut", "--range=50%:end", "-o", part, "--", "echo", "late", cwd=tmp_path)
    assert harness.replay(part).stdout == "late\n"


def test_a_signal_between_two_parts_is_in_the_first(life, tmp_path):
    whole = usample.Recording(life[0])
    time = next(whole.events("name == 'SIGUSR1'", process=1)).time
    spans = cuts.split(whole, lambda process: [time if process.id == 1 else 1])
    parts = [cuts.cut(whole, each, tmp_path / str(len(each))) for each in spans]
    assert [event.time for event in parts[0].events("name == 'SIGUSR1'")] == [time]
    cuts.check_sum(whole, parts)
    traced = harness.usample("trace", "--json", "--process=1", parts[0].path).stdout
    entries = json.loads(traced)["events"]
    assert [each["time"] for each in entries if each["name"] == "SIGUSR1"] == [time]


# Its setjmp, and the choice of an implementation of strlen, come before the cut.
JUMPING = r"""
#include <setjmp.h>
#include <string.h>
#include <unistd.h>
jmp_buf buffer;
const char *volatile text = "four";
void sink(int depth) { depth ? sink(depth - 1) : longjmp(buffer, 1); }
int measure(void) { char room[strlen(text) * 99]; return strlen(text) + sizeof(room); }
int main(void)
{
    measure();
    if (setjmp(buffer))
        return measure() != 400;
    getppid();
    sink(2);
}
"""


@pytest.mark.parametrize(
    "linking, flags",
    [
        ("-pie", "--calls=^(sink|measure|strlen)$"),
        ("-static", "--calls=^(sink|measure|strlen)$"),
        ("-pie", "--library-calls"),
    ],
)
def test_the_calls_of_a_part_are_those_of_its_range(recorded, tmp_path, linking, flags):
    whole, part = recorded(harness.build_text("jumping.c", JUMPING, "-O0", linking)), tmp_path / "p"
    start = next(usample.Recording(whole).events("name == 'getppid'")).time
    selection = f"--range={start}:"
    harness.usample("cut", whole, selection, "-o", part)
    traced = harness.usample("trace", flags, part).stdout
    assert traced.count("-> strlen") == 2 and "<left>" in traced
    assert traced == harness.usample("trace", flags, whole, selection).stdout


def test_a_part_does_not_replace_its_whole(life):
    whole, _, selection = life
    assert "the recording itself" in harness.error_of("cut", whole, *selection, "-o", whole)


def test_a_part_can_go_down_a_pipe(life, tmp_path):
    whole, part, selection = life
    piped = tmp_path / "piped.urec"
    piped.write_bytes(harness.usample("cut", whole, *selection, "-o", "-", text=False).stdout)
    assert cuts.answers(usample.Recording(piped)) == cuts.answers(usample.Recording(part))


@pytest.mark.parametrize("share", [0, 0.5, 10])
def test_sigkill_loses_nothing_and_leaves_nothing(life, tmp_path, share):
    whole, part, selection = life
    content, beside = whole.read_bytes(), sorted(whole.parent.iterdir())
    out = tmp_path / "out.urec"
    out.write_text("earlier")
    killer = harness.build("programs/shell/sudden_death.c", "-shared", "-fPIC")
    env = {"LD_PRELOAD": killer, "FATAL_BYTES": str(int(share * part.stat().st_size))}
    env["TMPDIR"] = tmp_path
    result = harness.usample("cut", whole, *selection, "-o", out, env=env, check=False)
    assert result.returncode == -signal.SIGKILL
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "earlier")
    assert (whole.read_bytes(), sorted(whole.parent.iterdir())) == (content, beside)


@pytest.mark.parametrize("full, named", [("out", "out/part"), ("scratch", "a temporary file")])
def test_a_full_disk_loses_nothing_and_leaves_nothing(life, tmp_path, full, named):
    whole, _, selection = life
    script = f"""
        mkdir out scratch && mount -t tmpfs -o size=64k none {full} || exit
        echo earlier > out/part
        TMPDIR=scratch "$@" -o out/part
        echo $? && find out scratch -type f && cat out/part"""
    command = [harness.USAMPLE, "cut", whole, *selection]
    require("unshare", "-rm")
    result = harness.run(["unshare", "-rm", "sh", "-c", script, "sh", *command], cwd=tmp_path)
    assert result.stdout == "1\nout/part\nearlier\n"
    error = f"usample: cannot write {named}.*: No space left on device\n"
    assert re.fullmatch(error, result.stderr)


def test_a_signal_at_the_edge_of_a_range_counts_as_in_its_part(life, tmp_path):
    whole = usample.Recording(life[0])
    edge = next(event for event in whole.events() if event.kind == "signal")
    process = whole.process(edge.process)
    # The program's timer may go off at the same block as its own signal, or at the next.
    arrivals = Counter(
        event.time for event in whole.events(process=process.id) if event.kind == "signal"
    )
    for block in edge.time - 1, edge.time:
        spans = [Span(process, block, block)]
        part = cuts.cut(whole, spans, tmp_path / f"{block}.urec")
        signals = sum(event.kind == "signal" for event in part.events())
        assert count_totals(whole, spans)[0].signals == signals == arrivals[block + 1]


def json_of(*arguments):
    return json.loads(harness.usample(*arguments, "--json").stdout)


def cut_outside_the_allocator(whole, part):
    """A block whose call is under way is an earlier one to a part, but in the whole's range."""
    for start in range(45_000, 100_000, 2_500):
        selection = ["--process=1", f"--range={start}:150,000"]
        harness.usample("cut", whole, *selection, "-o", part)
        (stacks,) = debugger.in_recording(part, "thread apply all backtrace")
        if not re.search(r"(m|c|re)alloc \(", stacks):
            return selection
    pytest.fail("some thread is always in the allocator")


def test_the_heap_of_a_part_has_the_blocks_of_its_range(life, tmp_path):
    whole, part = life[0], tmp_path / "part.urec"
    selection = cut_outside_the_allocator(whole, part)
    heap, expected = json_of("heap", part), json_of("heap", whole, *selection)
    for key in ("allocations", "allocated_bytes", "sizes"):
        assert heap[key] == expected[key] != 0
    assert (heap["lacks_earlier_blocks"], expected["lacks_earlier_blocks"]) == (True, False)
    assert "before the recorded range are unknown" in harness.usample("heap", part).stdout


LEAKING = """
#include <stdlib.h>
#include <unistd.h>
void *volatile *volatile earlier, *volatile lost;
int main(void)
{
    void *volatile freed = malloc(100);
    earlier = malloc(200);
    getppid();
    free(freed);
    *earlier = malloc(300);
    lost = malloc(400);
    lost = malloc(500);
    free(lost);
    if (fork() == 0)
        free((void *)earlier);
}
"""


def test_blocks_from_before_a_part_cause_no_false_alarm(recorded, tmp_path):
    whole, part = recorded(harness.build_text("leaking.c", LEAKING)), tmp_path / "part.urec"
    recording = usample.Recording(whole)
    (mark,) = recording.events("name == 'getppid'")
    parent, child = select(recording).spans
    cuts.cut(recording, [parent._replace(start=mark.time), child], part)
    report = json_of("leaks", part, "--process=1")
    assert [leak["bytes"] for leak in report["leaks"] if leak["kind"] != "reachable"] == [400]
    assert report["errors"] == json_of("leaks", part, "--process=2")["errors"] == []
    (answer,) = debugger.in_recording(part, "uwhence earlier")
    assert "may be in a block from before the recorded range" in answer


def test_a_gate_does_not_pass_a_part_for_the_whole(life):
    result = harness.usample("leaks", "--check", life[1], check=False)
    assert result.returncode == 1 and "cannot judge" in result.stderr


def test_a_part_needs_nothing_else(recorded, tmp_path):
    """Not the whole, the program or its packed source. `ld.so PROGRAM` keeps its name too."""
    source, program, part = tmp_path / "gone.c", tmp_path / "gone", tmp_path / "part.urec"
    shutil.copy(harness.TESTS / "programs/random_life.c", source)
    harness.run(["gcc", "-g", "-D_GNU_SOURCE", f"-I{harness.GUESTS}", source, "-o", program])
    whole = recorded("/lib64/ld-linux-x86-64.so.2", program, 1, 9, 2)
    harness.usample("pack", whole)
    harness.usample("cut", whole, "--range=50%:end", "-o", part)
    for path in (source, program, whole):
        path.unlink()
    assert "value = value * 0.999 + round;" in harness.usample("annotate", part, "spin").stdout
    (process,) = usample.Recording(part).processes
    assert (process.name, process.executable, process.ending) == ("gone", str(program), "exited")


def test_a_part_holds_nothing_that_was_read_after_it(recorded, tmp_path):
    early, late = random.Random(1).randbytes(1 << 20), random.Random(2).randbytes(1 << 20)
    (tmp_path / "data").write_bytes(early + late)
    whole = recorded("dd", "if=data", "of=/dev/null", "bs=1M")
    recording = usample.Recording(whole)
    first, second = recording.events(f"name == 'read' and result == {1 << 20}")
    span = select(recording, start=first.time + 1, end=second.time - 1).spans
    content = (tmp_path / cuts.cut(recording, span, tmp_path / "part").path).read_bytes()
    assert early[5000:5050] in content and late[5000:5050] not in content
