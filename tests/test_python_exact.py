"""Python's functions in exact profiles, against what Python's own profiler counts."""

import json
import re
from collections import Counter

import pytest

import harness
import pythons

ROUNDS = 100
EVALUATOR = "_PyEval_EvalFrameDefault"
FORKING = """
import os
def leaf():
    return 1
def work():
    for _ in range(50):
        leaf()
def split():
    if os.fork():
        os.wait()
        os._exit(0)
def main():
    sorted([1], key=lambda item: split())
    work()
main()
"""
CLOSURES = """
def make(first, second):
    def use():
        return first + second
    return use
make(1, 2)()
"""
# Each function takes the memory of the one before, and so do its name and its file's.
RECYCLING = """
def leaf():
    pass
places = set()
for number in range(10, 40):
    code = leaf.__code__.replace(co_name=f"made{number % 15 + 10}", co_filename=f"f{number // 15}")
    function = type(leaf)(code, {})
    for _ in range(number):
        function()
    places.add(id(code))
    del code, function
assert len(places) < 5
"""
# In the last round, one return ends four calls.
SKIPPING = """
import ctypes, os, sys
def words_of(depth):
    frame = sys._getframe(depth + 1)
    address = (ctypes.c_uint64 * 4).from_address(id(frame))[3]
    return address, (ctypes.c_uint64 * 9).from_address(address)
def skip(is_last):
    own, caller = words_of(0)[1], words_of(1)[0]
    own[list(own).index(caller)] = words_of(4 if is_last else 1)[0]
def inner(is_last):
    skip(is_last)
def middle(is_last):
    inner(is_last)
def outer(is_last):
    middle(is_last)
def leaf():
    pass
def main():
    for number in range(3):
        outer(number == 2)
    for _ in range(100):
        os.getpid()
        leaf()
    os._exit(0)
main()
"""
NAMESAKES = """
import sys
sys.path.insert(0, __file__.rpartition("/")[0])
import a, b
class One:
    def __init__(self): pass
class Other:
    def __init__(self): pass
def main():
    first = lambda: 1
    second = lambda: 2
    for times, function in enumerate([a.setup, b.setup, first, second, Other, One], 1):
        for _ in range(times):
            function()
if sys.argv[1:]:
    import cProfile, json
    profile = cProfile.Profile(builtins=False)
    profile.runcall(main)
    profile.create_stats()
    print(json.dumps([[*key, costs[1]] for key, costs in profile.stats.items() if key[1]]))
else:
    main()
"""


@pythons.each_python
def python(request):
    return request.param


@pythons.once_for_each
def calls(python, tmp_path_factory):
    recording = tmp_path_factory.mktemp("calls") / "calls.urec"
    harness.record(recording, python, *pythons.ISOLATED, pythons.PROGRAMS / "calls.py", ROUNDS)
    return recording


def report(recording, *flags):
    result = harness.usample("report", recording, "--json", *flags)
    assert "Python" not in result.stderr, result.stderr
    return json.loads(result.stdout)


def rows(profile):
    return {row["name"]: row for row in profile["functions"]}


def python_edges(nodes):
    """Each Python function's name with that of the nearest one outside it."""
    nearest = [None]
    for node in nodes:
        del nearest[node["depth"] + 1:]
        nearest.append(nearest[-1])
        if pythons.is_python(node["name"]):
            nearest[-1] = node["name"].split()[0]
            yield nearest[-2], nearest[-1]


def test_calls_and_callers_are_those_that_python_counts(python, calls):
    seen = pythons.observed(python, ROUNDS, "calls")
    expected = Counter()
    for (_, callee), count in seen:
        expected[f"{callee} (calls.py)"] += count
    profile = report(calls, "--tree", "--focus", r"^main \(")
    found = {name: row["calls"] for name, row in rows(profile).items() if pythons.is_python(name)}
    assert found == {**expected, "<module> (calls.py)": 0}
    edges = {(caller, callee) for (caller, callee), _ in seen if caller not in (callee, "observe")}
    assert set(python_edges(profile["tree"])) == edges | {(None, "<module>"), ("<module>", "main")}
    assert rows(profile)["main (calls.py)"]["inclusive"] == profile["total"]


def test_the_evaluators_costs_go_to_python_and_no_others_move(calls):
    shown, native = report(calls), rows(report(calls, "--native"))
    assert not [name for name in rows(shown) if name.startswith("_PyEval_EvalFrame")]
    assert sum(row["self"] for row in shown["functions"]) == shown["total"]
    assert native[EVALUATOR]["calls"] > ROUNDS
    if stub := native.get(f"{EVALUATOR}@plt"):  # As in a shared libpython.
        callers = {each["name"]: each["calls"] for each in native[EVALUATOR]["callers"]}
        assert callers == {each["name"]: each["calls"] for each in stub["callers"]}
    for name in ("once (calls.py)", "fibonacci (calls.py)", "malloc"):
        for column in ("inclusive", "calls"):
            assert rows(shown)[name][column] == native[name][column]


def test_simulated_events_go_to_python_too(calls):
    profile = report(calls, "--branches", "--by", "file", "--weight", "branch-misses")
    script = rows(profile)[str(pythons.PROGRAMS / "calls.py")]
    assert 0 < script["self"] < script["inclusive"] < profile["total"]
    assert sum(row["self"] for row in profile["functions"]) == profile["total"]


@pytest.mark.parametrize("flags", [[], ["--native", "--branches"]])
def test_callgrinds_reader_finds_the_reports_costs(calls, tmp_path, flags):
    exported = tmp_path / "callgrind.out"
    harness.usample("export", calls, "--format=callgrind", "-o", exported, *flags)
    profile = report(calls, *flags)
    for column, choice in (("self", "no"), ("inclusive", "yes")):
        options = [f"--inclusive={choice}", "--threshold=100", "--auto=no", "--show=Ir"]
        text = harness.run(["callgrind_annotate", *options, exported], cwd=tmp_path).stdout
        lines = re.findall(r"(?m)^ *([\d,]+) \( *[\d.]+%\) +[^:\n]*:(.*?)(?: \[.*\])?$", text)
        costs = [(name, int(cost.replace(",", ""))) for cost, name in lines]
        for name in ("once (calls.py)", "leaf (calls.py)", "numbers (calls.py)"):
            assert (name, rows(profile)[name][column]) in costs
        assert column != "self" or sum(cost for _, cost in costs) == profile["total"]


def test_commands_for_native_code_say_that_they_are(calls):
    assert "native lines only" in harness.error_of("annotate", calls, "calls.py")
    assert "leaf (calls.py) ran only in the Python" in harness.error_of("annotate", calls, "leaf")
    assert "no function or source file" in harness.error_of("annotate", calls, "no_leaf")
    for choice in ("--calls=^leaf", "--probe=leaf"):
        assert "trace cannot show Python functions" in harness.error_of("trace", calls, choice)
    assert "native code only" in harness.error_of("trace", calls, "--probe=calls.py:14")
    assert list(rows(report(calls, "--callers", "leaf"))) == ["leaf (calls.py)"]


def functions_sampled(recording, *flags):
    stacks = harness.sample(recording, "--weight=blocks", *flags)
    return {frame.split()[0] for stack in stacks for frame in stack if pythons.is_python(frame)}


def test_sampling_starts_at_a_python_function(python, recorded):
    recording = recorded(python, *pythons.ISOLATED, "-c", FORKING)
    for name in ("work", "work (<string>)"):
        assert functions_sampled(recording, "--from", name) == {"<module>", "main", "work", "leaf"}
    assert "split" in functions_sampled(recording, "--from=main (<string>)", "--process=2")
    assert "nearest names are work (<string>)" in harness.error_of(
        "sample", recording, "--from=work (<"
    )


def test_functions_of_one_name_have_the_rows_that_cprofile_gives(python, tmp_path, recorded):
    for package in "ab":
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("def setup():\n    pass\n")
    script = tmp_path / "app.py"
    script.write_text(NAMESAKES)
    command = [python, *pythons.ISOLATED, script]
    expected = json.loads(harness.run([*command, "profile"]).stdout)
    recording = recorded(*command)
    found = [
        [row["file"], row["line"], row["name"].split()[0], row["calls"]]
        for row in report(recording, "--focus", r"^main \(")["functions"]
        if "file" in row and row["calls"]
    ]
    assert len(expected) == 7 and sorted(found) == sorted(expected)
    text = harness.usample("report", recording, r"--focus=^main \(", "--top=0").stdout
    assert re.search(r" 2 +b/__init__.py:1 +setup \(__init__.py\)\n", text)
    assert re.search(r" 5 +app.py:8 +__init__ \(app.py\)\n", text)


def test_threads_and_callbacks_are_followed(python, tmp_path):
    command = [python, *pythons.ISOLATED, pythons.PROGRAMS / "marks.py"]
    recording, stacks = pythons.record_marks(tmp_path, *command)
    found = rows(report(recording))
    assert found["mark (marks.py)"]["calls"] == len(stacks)
    assert found["in_thread (marks.py)"]["calls"] == 2
    assert found["made_3 (made:3\U0001f40d.py)"]["calls"] == 1


def test_functions_at_one_address_are_told_apart(python, recorded):
    found = rows(report(recorded(python, *pythons.ISOLATED, "-c", RECYCLING)))
    calls = {name: row["calls"] for name, row in found.items() if name.startswith("made")}
    assert calls == {f"made{each % 15 + 10} (f{each // 15})": each for each in range(10, 40)}


def test_frames_that_change_unseen_are_told_of_and_found_again(python, recorded):
    recording = recorded(python, *pythons.ISOLATED, "-c", SKIPPING)
    result = harness.usample("report", recording, "--json", "--tree")
    assert "cannot be followed" in result.stderr
    callers = [edge for edge in python_edges(json.loads(result.stdout)["tree"]) if "leaf" in edge]
    assert callers == [("main", "leaf")]


def test_a_forked_child_starts_with_its_parents_frames(python, recorded):
    recording = recorded(python, *pythons.ISOLATED, "-c", FORKING)
    profile = report(recording, "--process", 2, "--tree")
    assert set(python_edges(profile["tree"])) >= {
        ("<module>", "main"),
        ("main", "<lambda>"),
        ("<lambda>", "split"),
        ("main", "work"),
    }
    assert rows(profile)["leaf (<string>)"]["calls"] == 50
    assert rows(profile)["main (<string>)"]["calls"] == 0


def tracebacks_after(recording, *moves):
    """For each move, the lines and functions from the innermost."""
    commands = [each for move in moves for each in (move, "py-bt")]
    parts = harness.gdb(f"uload {recording}", *commands).stdout.split("Traceback")[1:]
    return [re.findall(r", line (\d+), in (.*)", part) for part in parts]


def test_gdb_goes_to_a_call_of_a_python_function(calls):
    expected = {
        "fail 3": ["fail", "fail", "fail", "once"],
        "fibonacci longest": ["fibonacci", "once"],
        "leaf last": ["leaf", "once"],  # From C.
        "numbers 2": ["numbers", "delegate", "once"],
    }
    found = tracebacks_after(calls, *(f"ugo call {call}" for call in expected))
    assert [[name for _, name in frames[:-2]] for frames in found] == list(expected.values())


def test_gdb_goes_past_the_setting_up_of_a_closure(python, recorded):
    recording = recorded(python, *pythons.ISOLATED, "-c", CLOSURES)
    found = tracebacks_after(recording, "ugo call make", "ugo call use", "ugo undo")
    assert [frames[0] for frames in found] == [("2", "make"), ("3", "use"), ("2", "make")]


def test_an_unknown_version_has_native_rows_and_a_note(tmp_path, recorded):
    recording = recorded(pythons.of_unknown_version(tmp_path), *pythons.ISOLATED, "-c", "pass")
    result = harness.usample("report", recording, "--json")
    names = rows(json.loads(result.stdout))
    assert EVALUATOR in names and not any(map(pythons.is_python, names))
    assert "python3.99 is Python 3.99.1, so its frames are native ones" in result.stderr


def test_misses_that_are_charged_late_go_to_the_same_functions(calls):
    """For a tree, each batch is simulated by itself, and charged as its stack is followed."""

    def events(*flags):
        result = harness.usample("report", calls, "--json", "--cache", "--branches", *flags)
        rows = json.loads(result.stdout)["functions"]
        return [(row["name"], row["events"]) for row in rows]

    late = events()
    assert any(".py" in name and counts["D1mr"] and counts["Bcm"] for name, counts in late)
    assert late == events("--tree")
