"""C++ lambdas have names of their own, and fibers have whole stacks."""

import re
from collections import Counter

import harness
import profiling
import pytest

LAMBDA_COUNT = 14


def build(name, *flags, **options):
    return harness.build(f"programs/stacks/{name}", *flags, **options)


def work_by_name(recording):
    """Blocks by innermost function. The Nth lambda runs its loop N thousand times."""
    found = Counter()
    stacks = harness.sample(recording, "--interval=1", "--from=main", "--focus=^main$")
    for stack, count in stacks.items():
        found[stack[-1]] += count
    return found


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", ("-O0",)),
        ("g++", ("-O0", "-g0")),
        ("g++", ("-O2",)),
        ("g++", ("-O2", "-flto")),
        ("g++", ("-O2", "-g1")),
        ("clang++", ("-O0", "-g0")),
        ("clang++", ("-O2",)),
        ("clang++", ("-O2", "-gline-tables-only")),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(value),
)
def test_each_lambda_has_its_own_name(recorded, compiler, flags):
    program = build("lambdas.cc", "-std=c++17", "-fno-unroll-loops", *flags, compiler=compiler)
    recording = recorded(program)
    blocks = {name: count for name, count in work_by_name(recording).items()
              if "operator()" in name and count > 500}
    names = sorted(blocks, key=blocks.get)
    unit = blocks[names[-1]] / LAMBDA_COUNT
    assert [round(blocks[name] / unit) for name in names] == list(range(1, LAMBDA_COUNT + 1))
    assert all("draw" in name and name.count("operator()") == 1 for name in names[1:4])
    # With line tables alone, clang gives a template's argument by its place in the source.
    assert all(re.search(r"main|lambda at .*lambdas.cc", name) for name in names[4:])
    assert set(names) <= profiling.report(recording, "--inlines").keys()


def test_lambdas_have_their_symbols_names_in_every_command(recorded):
    program = build("lambdas.cc", "-O0")
    symbols = harness.run(["nm", "--defined-only", "--format=just-symbols", program]).stdout
    known = harness.run(["c++filt", "--no-params"], input=symbols).stdout.splitlines()
    lambdas = {name for name in known if name.endswith("}::operator()")}
    recording = recorded(program)
    report = profiling.report(recording)
    assert len(lambdas) == LAMBDA_COUNT - 1 and lambdas <= report.keys()
    name = max(lambdas, key=lambda each: report[each]["self"])
    assert report[name]["calls"] == 1
    assert "WORK(14)" in harness.usample("annotate", recording, name).stdout
    assert name in harness.usample("trace", recording, "--calls", re.escape(name)).stdout
    assert name in {stack[-1] for stack in harness.sample(recording, "--from", name)}


def test_templates_that_lambdas_are_inlined_into_stay_apart(recorded):
    report = profiling.report(recorded(build("lambdas.cc", "-fno-unroll-loops")))
    rows = [row for row in report["functions"] if row["name"].endswith("::_M_invoke")]
    assert [row["calls"] for row in rows] == [1, 1]
    assert rows[0]["self"] / rows[1]["self"] == pytest.approx(14 / 13, abs=0.01)


@pytest.mark.parametrize("flags", [(), ("-static",)], ids="".join)
def test_boost_fibers(recorded, flags):
    recording = recorded(build("fibers.cc", "-lboost_context", *flags))
    stacks = harness.sample(recording, "--weight=instructions", "--interval=1", "--from=main",
                            "--focus=fcontext")
    assert {stack[0] for stack in stacks} == {"main", "make_fcontext"}
    assert {stack[0] for stack in stacks if "body" in stack} == {"make_fcontext"}

    result = harness.usample("report", recording, "--tree")
    assert "truncated" not in result.stdout + result.stderr
    report = profiling.report(recording, "--tree")
    [(stack, calls)] = profiling.stacks_of(report, "step").items()
    assert re.fullmatch("make_fcontext;[^;]*fiber_entry[^;]*;body", stack) and calls == 21
    [stack] = profiling.stacks_of(report, "boost::context::detail::fiber_unwind")
    assert "body" in stack.split(";")


def test_a_return_address_of_zero_ends_only_a_fibers_stack(recorded):
    stacks = harness.sample(recorded(build("ends_in_zero.c", "-O0", "-pthread")), "--interval=1")
    assert {stack for stack in stacks if stack[-1] == "work"} == {
        ("in_fiber", "work"),
        ("[truncated]", "in_thread", "work"),
    }
