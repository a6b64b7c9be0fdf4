"""usample heap and its exports, against Massif and against heaps whose figures are known."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest

import harness
import heaps
from heaps import ALLOCATORS, STATIC, heap, program, site

MEGABYTE = 1 << 20


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    recording = tmp_path_factory.mktemp("heap") / "phases.urec"
    harness.record(recording, program("growth.c"), "phases")
    return recording


@pytest.mark.parametrize(
    "source, scene",
    [("growth.c", "phases"), ("growth.c", "relatives"), ("leaky.cc", "forms")],
)
def test_the_peak_is_massifs(recorded, tmp_path, source, scene):
    command, output = [program(source), scene], tmp_path / "massif.out"
    flags = ["--peak-inaccuracy=0", "--heap-admin=0", f"--massif-out-file={output}"]
    harness.run(["valgrind", "--tool=massif", *flags, *command])
    assert heap(recorded(*command))["peak_bytes"] == heaps.massif_peak(output)


def test_the_figures_of_a_known_heap(phases):
    profile = heap(phases)
    assert (profile["allocations"], profile["allocated_bytes"]) == (1101, 355_200)
    assert (profile["peak_bytes"], profile["live_bytes"]) == (307_200, 0)
    assert [(each["bytes"], each["blocks"], each["stack"]) for each in profile["peak_stacks"]] == [
        (204_800, 1, ["main", "phases", "spike"]),
        (102_400, 100, ["main", "phases", "fill"]),
    ]
    temporary = {each["function"]: each["temporary_allocations"] for each in profile["sites"]}
    assert temporary == {"spike": 1, "fill": 0, "churn": 1000}
    sizes = {each["up_to"]: each["allocations"] for each in profile["sizes"] if each["allocations"]}
    assert sizes == {64: 1000, 1024: 100, 262_144: 1}
    assert {"time": profile["peak_time"], "bytes": 307_200} in profile["timeline"]
    source = (harness.TESTS / "programs/heap/growth.c").read_text().splitlines()
    assert "calloc(100, 2048)" in source[site(profile, "spike")["line"] - 1]


def test_the_peak_is_reached_at_its_time_and_no_sooner(phases):
    time = heap(phases)["peak_time"]
    assert heap(phases, f"--range=1:{time}")["live_bytes"] == 307_200
    assert heap(phases, f"--range=1:{time - 1}")["peak_bytes"] == 102_400
    later = heap(phases, f"--range={time + 1}:end")
    assert later["allocations"] == 1000
    assert (later["peak_bytes"], later["peak_time"]) == (307_200, time + 1)


def test_the_text_has_a_chart_and_the_tables(phases):
    text = harness.usample("heap", phases).stdout
    assert re.match(r"Peak: +307,200 bytes in 101 blocks, at time [\d,]+\n", text)
    # The spike is short, but may lie across the border of two columns.
    assert re.search(r"^307,200 \| +##?\n", text, re.MULTILINE)
    assert re.search(r"204,800 +66.67% +1 +[\d,]+ +spike \(growth.c:\d+\) < phases < main\n", text)
    assert re.search(r"48,000 +1,000 +1,000 +0 +0 +[\d,]+ +churn", text)


@pytest.mark.parametrize(
    "flags", [(), STATIC, *ALLOCATORS.values()], ids=["glibc", "static", *ALLOCATORS]
)
def test_each_relative_of_malloc_counts_once(recorded, flags):
    profile = heap(recorded(program("growth.c", *flags), "relatives"))
    own = [each for each in profile["sites"] if each["function"] in ("relatives", "strdup")]
    sizes = sorted(each["allocated_bytes"] for each in own)
    empty = [0] * (flags == ALLOCATORS["mimalloc"])  # Its realloc to no bytes gives a block.
    assert sizes == [*empty, 16, 48, 64, 160, 512, 640, 4096, 320_000]
    assert {(each["allocations"], each["live_bytes"]) for each in own} == {(1, 0)}


@pytest.mark.parametrize(
    "flags", [(), ("-static",), ("-DREPLACED",), ALLOCATORS["jemalloc"], ALLOCATORS["tcmalloc"]]
)
def test_each_form_of_new_counts_once(recorded, flags):
    profile = heap(recorded(program("leaky.cc", *flags), "forms"))
    own = [each for each in profile["sites"] if each["function"] == "forms"]
    assert sum(each["allocations"] for each in own) == 8
    assert sum(each["allocated_bytes"] for each in own) == 8 + 800 + 4 + 200 + 5 * 256 + 72
    assert not any(each["live_bytes"] for each in own)


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_each_block_has_its_own_stack_whatever_the_one_before_left(recorded, flag):
    paths = program("paths.c", "-O1", flag)
    found = Counter()
    for origin in heap(recorded(paths))["peak_stacks"]:
        assert origin["stack"][0] == "main"
        found["".join(name for name in origin["stack"][1:] if name != "go_on")] += origin["blocks"]
    assert found == Counter(harness.run([paths]).stdout.split())


def test_probes_leave_the_x87_as_it_was(recorded):
    """A replay that changed it would print something else, and so diverge."""
    recording = recorded(program("x87.c", "-O1", "-g", "-Wl,--no-as-needed", "-lm"))
    assert site(heap(recording), "main")["allocations"] == 3000
    lines = harness.usample("trace", recording, "--calls", "^third$").stdout.splitlines()
    assert sum(line.endswith("= 3") or "= 3 " in line for line in lines) == 300


def test_threads_that_are_switched_inside_the_allocator(recorded):
    recording = recorded(program("growth.c"), "contention")
    work = site(heap(recording), "work")
    assert (work["allocations"], work["live_bytes"]) == (160_000, 0)
    tid = harness.info(recording)["processes"][0]["pid"]
    assert "work" not in [each["function"] for each in heap(recording, "--thread", tid)["sites"]]


def test_a_forked_child_starts_with_its_parents_heap(recorded):
    recording = recorded(program("leaky.c"), "forks")
    child = heap(recording, "--process", 2)
    assert (child["peak_bytes"], child["peak_time"], child["live_bytes"]) == (1500, 1, 577)
    assert (child["allocations"], child["allocated_bytes"]) == (1, 77)
    both = heap(recording)
    assert (both["allocations"], both["peak_bytes"]) == (3, 1500)
    assert both["peak_stacks"][0]["stack"] == ["leaky", "main", "forks"]


def test_pages(recorded):
    profile = heap(recorded(program("growth.c"), "pages"), "--pages")
    mapped = [each for each in profile["sites"] if each["function"] == "map_pages"]
    assert sorted(each["allocated_bytes"] // MEGABYTE for each in mapped) == [30, 40]
    assert sorted(each["live_bytes"] // MEGABYTE for each in mapped) == [25, 30]
    [grown] = [each for each in profile["peak_stacks"] if "move_break" in each["stack"]]
    assert grown["bytes"] == 3 * MEGABYTE


def test_stacks_add_their_depth(recorded):
    recording = recorded(program("growth.c"), "recursion")
    assert heap(recording)["peak_bytes"] == 5000
    profile = heap(recording, "--stacks")
    assert 2000 * 1000 < profile["stack_bytes_at_peak"] < 2000 * 1100
    assert profile["peak_bytes"] == profile["stack_bytes_at_peak"] + 5000
    moment = f"--range={profile['peak_time']}:{profile['peak_time']}"
    [stack] = harness.sample(recording, moment)
    assert stack.count("descend") == 2001


def test_an_allocator_of_the_programs_own(recorded):
    recording = recorded(program("pool.c"), "in_static_memory")
    result = harness.usample("heap", recording)
    assert "nothing was allocated" in result.stderr and "--alloc-fn" in result.stderr
    profile = heap(recording, "--alloc-fn=pool_take:2", "--free-fn=pool_give:2")
    assert (profile["allocations"], profile["peak_bytes"], profile["live_bytes"]) == (3, 608, 304)


def test_an_own_allocators_blocks_end_with_the_memory_that_they_are_in(recorded):
    recording = recorded(program("pool.c"), "freed_at_once")
    profile = heap(recording, "--alloc-fn=pool_take:2", "--alloc-fn=checked_malloc(size_t)")
    assert (profile["allocations"], profile["allocated_bytes"]) == (11, 420)
    assert (profile["peak_bytes"], profile["live_bytes"]) == (320, 0)


def test_a_size_that_cannot_be_one_is_refused(recorded):
    recording = recorded(program("pool.c"), "in_static_memory")
    for command in ("heap", "leaks"):
        assert "pool_take:2" in harness.error_of(command, recording, "--alloc-fn=pool_take")


def test_functions_of_a_stripped_program_go_by_their_offsets(recorded, tmp_path):
    built, stripped = program("growth.c", *STATIC), tmp_path / "stripped"
    harness.run(["strip", built, "-o", stripped])
    symbols = harness.run(["nm", built]).stdout
    address = {name: int(at, 16) for at, name in re.findall(r"(?m)^(\w+) \w (\w+)$", symbols)}
    name = {each: f"stripped+{at - address['__ehdr_start']:#x}" for each, at in address.items()}
    flags = ["--alloc-fn", name["malloc"], "--alloc-fn", f"{name['calloc']}:1*2"]
    profile = heap(recorded(stripped, "phases"), *flags, "--free-fn", name["free"])
    expected = heap(recorded(built, "phases"))
    assert profile["allocations"] == expected["allocations"]
    assert [each["bytes"] for each in profile["peak_stacks"][:2]] == [204_800, 102_400]


def test_memory_that_bypasses_the_allocator_is_noted(recorded, phases):
    recording = recorded(program("growth.c"), "pages")
    assert "were mapped without the allocator" in harness.usample("heap", recording).stderr
    assert harness.usample("heap", recording, "--pages").stderr == ""
    assert harness.usample("heap", phases).stderr == ""


@pytest.mark.parametrize(
    "flags, status, words",
    [
        (["--alloc-fn=fil"], 1, "no function 'fil'.*fill"),
        (["--alloc-fn=fill:7"], 2, "from 1 to 6"),
        (["--free-fn=drain"], 2, "needs --alloc-fn"),
        (["--pages", "--alloc-fn=fill"], 2, "--pages"),
        (["--weight=leaked"], 2, "OUT.svg"),
    ],
)
def test_wrong_calls(phases, flags, status, words):
    assert re.search(words, harness.error_of("heap", phases, *flags, status=status))


@pytest.mark.parametrize("command", ["heap", "leaks"])
def test_without_an_allocator_it_says_so(recorded, command):
    recording = recorded(program("growth.c", *STATIC, "-s"), "phases")
    assert "no allocator was found in growth" in harness.error_of(command, recording)


@pytest.mark.parametrize("measure, size", [("peak", 224), ("allocated", 224), ("leaked", 152)])
def test_the_picture(recorded, tmp_path, measure, size):
    picture = tmp_path / "heap.svg"
    recording = recorded(program("leaky.c"), "lists")
    harness.usample("heap", recording, "--weight", measure, "-o", picture)
    text = " ".join(ElementTree.parse(picture).getroot().itertext())
    assert f"main ({size} bytes" in text and "lose_one (32 bytes" in text and "live bytes" in text


def test_ms_print_reads_the_massif_export(phases, tmp_path):
    exported = tmp_path / "massif.out"
    harness.usample("export", phases, "--format=massif", "-o", exported)
    assert heaps.massif_peak(exported) == 307_200
    result = harness.run(["ms_print", exported])
    text = exported.read_text()
    times = list(map(int, re.findall(r"time=(\d+)", text)))
    assert times == sorted(times) and len(times) <= 100
    assert result.stderr == "" and "(peak)" in result.stdout
    assert re.search(r"->66.67% \(204,800B\) 0x\w+: spike \(growth.c:\d+\)", result.stdout)


def test_the_massif_export_has_trees_on_the_way_to_the_peak(phases):
    profile = heap(phases)
    growth = f"--range={profile['peak_stacks'][1]['time']}:{profile['peak_time']}"
    text = harness.usample("export", phases, "--format=massif", growth).stdout
    trees = re.findall(r"mem_heap_B=(\d+)\n.*\n.*\nheap_tree=detailed\nn\d+: (\d+) ", text)
    assert len(trees) > 3 and all(total == in_tree for total, in_tree in trees)


@pytest.mark.parametrize(
    "column, flat",
    [
        ("peak_space", {"spike": 204_800, "fill": 102_400}),
        ("alloc_objects", {"spike": 1, "fill": 100, "churn": 1000}),
    ],
)
def test_pprof_reads_the_heap_export(phases, tmp_path, column, flat):
    assert by_pprof(phases, tmp_path, column) == flat


def test_the_peaks_of_several_processes_are_not_added_up(recorded, tmp_path):
    recording = recorded(program("relay.c"))
    profile = heap(recording)
    assert (profile["peak_bytes"], profile["peak_process"]) == (3_000_000, 3)
    assert sum(each["peak_bytes"] for each in profile["sites"]) == 3_000_000
    assert site(profile, "hold")["allocated_bytes"] == 6_000_000
    assert by_pprof(recording, tmp_path, "peak_space") == {"hold": 3_000_000}
    assert by_pprof(recording, tmp_path, "peak_objects") == {"hold": 1}
    harness.usample("export", recording, "--format=massif", "-o", tmp_path / "massif.out")
    assert heaps.massif_peak(tmp_path / "massif.out") == 3_000_000
    harness.usample("heap", recording, "-o", tmp_path / "heap.svg")
    text = " ".join(ElementTree.parse(tmp_path / "heap.svg").getroot().itertext())
    assert "hold (3,000,000 bytes" in text and "6,000,000" not in text


def by_pprof(recording, tmp_path, column):
    exported = tmp_path / "heap.pb.gz"
    harness.usample("export", recording, "--format=pprof-heap", "-o", exported)
    flags = ["-top", "-nodefraction=0", f"-sample_index={column}"]
    flags += ["-unit=B"] if "space" in column else []
    table = harness.run(["go", "tool", "pprof", *flags, exported], env={"HOME": tmp_path}).stdout
    rows = re.findall(r"^ *([1-9]\d*)B? .*% +(\w+)$", table, re.MULTILINE)
    return {name: int(value) for value, name in rows}


def test_a_recording_that_was_cut_short(recorded):
    recording = recorded(program("growth.c"), "phases")
    with recording.open("r+b") as file:
        file.truncate(recording.stat().st_size - 1)
    result = harness.usample("heap", recording)
    assert "cut short" in result.stderr and "307,200 bytes" in result.stdout
