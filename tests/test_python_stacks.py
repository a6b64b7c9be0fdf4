"""Python's frames in samples, heaps and traces, against the stacks that Python itself gives."""

import json
import os
import re

import pytest

import harness
import pythons

EVALUATOR = "_PyEval_EvalFrameDefault"
ROUNDS = 40


@pythons.each_python
def python(request):
    return request.param


@pythons.once_for_each
def marks(python, tmp_path_factory):
    command = [python, *pythons.ISOLATED, pythons.PROGRAMS / "marks.py"]
    return pythons.record_marks(tmp_path_factory.mktemp("marks"), *command)


def shown(stack, lines=False):
    """A stack that Python printed, in our form."""
    return tuple(
        f"{name} ({os.path.basename(file)}{f':{line}' * lines})".replace(";", ":")
        for file, line, name in stack
    )


def python_part(stack):
    return tuple(filter(pythons.is_python, stack))


def result_of(*arguments):
    result = harness.usample(*arguments)
    assert "Python" not in result.stderr, result.stderr
    return result.stdout


def calls_of(recording, name, *flags):
    return json.loads(result_of("trace", recording, "-e", name, "--json", *flags))["events"]


def test_each_traced_call_has_pythons_own_stack(marks):
    recording, stacks = marks
    writes = [each for each in calls_of(recording, "write", "-k") if each["arguments"][0] == "1"]
    assert [python_part(each["stack"]) for each in writes] == [shown(each) for each in stacks]
    assert not [each for each in writes if re.search("_PyEval_EvalFrame", str(each["stack"]))]
    text = result_of("trace", recording, "-e", "write", "-k")
    assert f"> {shown(stacks[0], lines=True)[-1]}\n" in text

    (called_back,) = [each["stack"] for each in writes if "compare (marks.py)" in each["stack"]]
    between = called_back[called_back.index("sort_in_c (marks.py)"):]
    assert "qsort" in str(between[:between.index("compare (marks.py)")])


def test_samples_have_pythons_own_stacks_and_lines(marks):
    recording, stacks = marks
    flags = ["--interval", 10_000, "--lines"]
    samples = harness.parse_folded(result_of("sample", recording, *flags))
    mark = shown(stacks[0], lines=True)[-1]
    found = {python_part(each) for each in samples if python_part(each)[-1:] == (mark,)}
    assert found == {shown(each, lines=True) for each in stacks}
    assert not [each for each in samples if re.search("_PyEval_EvalFrame", str(each))]


def test_native_adds_only_the_evaluator(marks):
    recording, _ = marks
    plain, native = (harness.sample(recording, "--samples=300", *on) for on in ([], ["--native"]))
    assert set(map(python_part, plain)) == set(map(python_part, native))
    assert EVALUATOR not in str(plain)
    for stack in filter(python_part, native):
        assert EVALUATOR in stack[:stack.index(python_part(stack)[0])]
    (write, *_) = calls_of(recording, "write", "-k", "--native")
    assert EVALUATOR in write["stack"] and "mark (marks.py)" in write["stack"]


def test_heap_blocks_have_pythons_own_stacks(marks):
    recording, stacks = marks
    expected = {shown(each) for each in stacks}
    heap = json.loads(result_of("heap", recording, "--json"))["peak_stacks"]
    leaks = json.loads(result_of("leaks", recording, "--json"))["leaks"]
    for entries in (heap, leaks):
        large = [each for each in entries if each["bytes"] == 777_777 * each["blocks"]]
        assert {python_part(each["stack"]) for each in large} == expected
    assert EVALUATOR not in str(heap)


def test_heap_sites_are_lines_of_python(python, recorded):
    script = """import ctypes
def large(): return bytearray(5_000_000)
def foreign(): ctypes.CDLL(None).malloc(3_000_000)
large(), foreign()"""
    recording = recorded(python, *pythons.ISOLATED, "-c", script)
    sites = json.loads(result_of("heap", recording, "--json"))["sites"]
    largest = {each["function"]: (each["line"], each["allocated_bytes"] // 10**6) for each in sites}
    assert largest["large (<string>)"] == (2, 5) and largest["foreign (<string>)"] == (3, 3)


def test_the_stack_is_one_that_python_had_at_every_instruction(python, recorded):
    """That includes the middle of each call, return, yield and raise, specialized or not."""
    recording = recorded(python, *pythons.ISOLATED, pythons.PROGRAMS / "calls.py", ROUNDS)
    start, end = (each["time"] for each in calls_of(recording, "getppid"))
    seen = {tuple(map(tuple, stack)) for stack, _ in pythons.observed(python, ROUNDS, "stacks")}
    one_round = (end - start) // ROUNDS
    found = set()
    for first, last in ((start, start + 2 * one_round), (end - one_round * 5 // 4, end)):
        flags = ["--weight=instructions", "--interval=1", "--lines", f"--range={first}:{last}"]
        for stack in harness.parse_folded(result_of("sample", recording, *flags)):
            assert not re.search("_PyEval_EvalFrame", str(stack))
            outermost, *frames = python_part(stack)
            assert outermost.startswith("<module> (calls.py:")
            places = (re.fullmatch(r"(\S+) \(calls.py:?(\d*)\)", each) for each in frames)
            found.add(tuple((place[1], int(place[2] or 0)) for place in places))
    assert [len(stack) for stack in seen - found] == [1]  # The start of main is not in the range.
    # A tracer is not told of what a frame runs before it starts, or to pass an exception on.
    functions = {(stack[:-1], stack[-1][0]) for stack in seen}
    assert {(stack[:-1], stack[-1][0]) for stack in found} == functions


@pytest.mark.parametrize("flags", [["-no-pie", "-fno-pie"], ["-pie"]])
def test_an_embedded_interpreters_frames_alternate_with_its_hosts(recorded, tmp_path, flags):
    wanted = ["/usr/bin/python3-config", "--embed", "--includes", "--ldflags"]
    host = harness.build("programs/python/host.c", *flags, *harness.run(wanted).stdout.split())
    recording = recorded(host)

    def leaks_with(*options):
        found = json.loads(result_of("leaks", recording, "--json", *options))["leaks"]
        return {each["bytes"]: each for each in found}

    leaks = leaks_with()

    def ours(size):
        stack = leaks[size]["stack"]
        return [each for each in stack if each.startswith("host_") or pythons.is_python(each)]

    module, outer, inner = (f"{name} (<string>)" for name in ("<module>", "outer", "inner"))
    run = ["host_run", module, outer, "host_call", inner, "host_leak"]
    assert ours(70001) == run
    assert ours(70002) == ["host_thread", *run]
    assert ours(70003) == [module, "first (<string>)", "host_apart", *run]
    assert "<string>:2" in leaks[70001]["lines"]

    # Valgrind's suppressions name native frames only.
    stack = leaks_with("--native")[70001]["stack"]
    inward = [f"fun:{each}" for each in stack[stack.index(outer):] if not pythons.is_python(each)]
    assert f"fun:{EVALUATOR}" in inward
    lines = ["{", "own", "Memcheck:Leak", "fun:malloc", *reversed(inward), "}"]
    (tmp_path / "own.supp").write_text("\n".join(lines) + "\n")
    assert 70001 not in leaks_with("--suppressions", tmp_path / "own.supp")


def test_frames_stay_while_a_thread_is_made(python, recorded):
    text = "import os, _thread; os.getppid(); _thread.start_new_thread(int, ()); os.getppid()"
    recording = recorded(python, *pythons.ISOLATED, "-c", text)
    start, end = calls_of(recording, "getppid")
    flags = [f"--range={start['time']}:{end['time']}", f"--thread={start['thread']}"]
    samples = result_of("sample", recording, "--weight=instructions", "--interval=1", *flags)
    assert set(map(python_part, harness.parse_folded(samples))) == {("<module> (<string>)",)}


def test_a_daemon_thread_has_no_frames_once_the_interpreter_has_dropped_it(python, recorded):
    """A finalizer wakes it."""
    text = """if True:
        import _thread, os, time
        class Last:
            def __del__(self, write=os.write, read=os.read, sleep=time.sleep):
                write(self.wake, b"xy"), sleep(0.05)
        def wait(end):
            os.write(started[1], b"xy"), os.read(end, 2)
        started, last = os.pipe(), Last()
        end, last.wake = os.pipe()
        _thread.start_new_thread(wait, (end,))
        os.read(started[0], 2)
    """
    traced = result_of("trace", recorded(python, *pythons.ISOLATED, "-c", text), "-k")
    assert "> wait (<string>:7)" in traced and EVALUATOR not in traced


def test_an_unknown_version_has_native_frames_and_a_note(tmp_path, recorded):
    recording = recorded(pythons.of_unknown_version(tmp_path), *pythons.ISOLATED, "-c", "print(1)")
    for command in (["sample", "--weight=blocks"], ["heap", "--json"], ["trace", "-k"]):
        result = harness.usample(*command, recording)
        assert EVALUATOR in result.stdout and "<module>" not in result.stdout
        assert result.stderr.count("python3.99 is Python 3.99.1, so its frames are native") == 1


def test_races_notes_an_unknown_version(tmp_path, recorded):
    text = """if True:
        import ctypes, threading
        unlock = ctypes.CDLL(None).pthread_mutex_unlock
        threading.Thread(target=unlock, args=[ctypes.create_string_buffer(40)]).start()
    """
    recording = recorded(pythons.of_unknown_version(tmp_path), *pythons.ISOLATED, "-c", text)
    result = harness.usample("races", recording, check=False)
    assert "which is not locked" in result.stdout and EVALUATOR in result.stdout
    assert result.stderr.count("python3.99 is Python 3.99.1, so its frames are native") == 1


def test_a_damaged_chain_has_native_frames_and_a_note(recorded):
    """The program makes a frame of its own its own caller, and never returns from it."""
    text = """if True:
        import ctypes, os, sys
        def damage():
            frame = ctypes.c_void_p.from_address(id(sys._getframe()) + 24).value
            caller = ctypes.c_void_p.from_address(id(sys._getframe(1)) + 24).value
            words = (ctypes.c_void_p * 9).from_address(frame)
            words[list(words).index(caller)] = frame
            os.write(1, b"x")
            os._exit(0)
        damage()
    """
    result = harness.usample("trace", recorded(pythons.SYSTEM, "-c", text), "-e", "write", "-k")
    assert EVALUATOR in result.stdout and "<string>" not in result.stdout
    assert "Python's frames cannot be read at some times" in result.stderr
