"""`usample trace --calls`, against what the source implies, GDB and ltrace."""

import json
import re
import shutil
from collections import Counter

import pytest

import harness
from tracing import PROGRAMS, events, lines, recorded, refusal

# Versions of LLVM differ in what they say of optimised code.
RUST_COMPILERS = sorted(set(filter(None, map(shutil.which, ("rustc", "/usr/bin/rustc")))))


def calls(folder, part, *flags):
    return recorded(folder, harness.build(PROGRAMS / "calls.cc", *flags), *part.split())


def listing(recording, *flags):
    """Without the owner of each line, and addresses."""
    shown = lines(recording, "--calls", "^t_", *flags)
    return [re.sub(r"^\[.*?\] |0x[0-9a-f]+", "", line) for line in shown]


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O1 -static", "-O1 -no-pie -gdwarf-4"])
def test_entries_and_returns_nest_with_their_values(tmp_path, flags):
    assert listing(calls(tmp_path, "values", *flags.split())) == [
        "-> t_fib(n=2)",
        "  -> t_fib(n=1)",
        "  <- t_fib = 1",
        "  -> t_fib(n=0)",
        "  <- t_fib = 0",
        "<- t_fib = 1",
        r'-> t_pair(text="a\33b", part=0.75, #3=1, #4=2, #5=3, #6=4, #7=5, last=-6)',
        "<- t_pair = {whole = -3, part = 1.5}",
        "-> t_wide(pair={whole = -3, part = 1.5})",
        "<- t_wide = {words = {-3, 2, 3}}",
        "-> t_tail(value=10)",
        "  -> t_last(value=20)",
        "  <- t_last = 21",
        "<- t_tail = 21",
        "-> t_spin(left=)",
        "<- t_spin",
    ]


def test_a_tail_call_is_inside_its_caller_and_a_loop_at_the_entry_is_no_call(tmp_path):
    assert listing(calls(tmp_path, "values"))[-6:] == [
        "-> t_tail(value=10)",
        "  -> t_last(value=20)",
        "  <- t_last = 21",
        "<- t_tail = 21",
        "-> t_spin(left=)",
        "<- t_spin",
    ]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -static"])
def test_exceptions_and_long_jumps_leave_calls(tmp_path, flags):
    thrown = [
        "-> t_throw(depth=1, jumps=false)",
        "  -> t_throw(depth=0, jumps=false)",
        "  <- t_throw <left>",
        "<- t_throw <left>",
    ]
    jumped = ["-> t_throw(depth=0, jumps=true)", "<- t_throw <left>"]
    after = ["-> t_last(value=7)", "<- t_last = 8"]
    assert listing(calls(tmp_path, "early", *flags.split())) == 2 * thrown + jumped + after


def test_a_handler_comes_after_its_signal(tmp_path):
    shown = listing(calls(tmp_path, "signal"), "-e", "rt_sigreturn")
    assert [line.split("(")[0].split(" {")[0] for line in shown] == [
        "--- SIGUSR1",
        "-> t_handler",
        "  -> t_last",
        "  <- t_last = 11",
        "<- t_handler",
        "rt_sigreturn",
    ]


def test_threads_and_children_have_their_own_calls(tmp_path):
    recording = calls(tmp_path, "spread")
    parent, child = harness.info(recording)["processes"]
    other = parent["thread_list"][1]["tid"]
    returns = [each for each in events(recording, "--calls", "^t_") if each["kind"] == "return"]
    assert [(each["process"], each["thread"], each["result"]) for each in returns] == [
        (1, other, "101"),
        (2, child["pid"], "2"),
        (1, parent["pid"], "301"),
    ]
    assert listing(recording, "--thread", other) == ["-> t_last(value=100)", "<- t_last = 101"]
    assert listing(recording, "--process", "2") == ["-> t_last(value=1)", "<- t_last = 2"]


def test_deep_recursion_keeps_lines_short_and_counts_its_time_once(tmp_path):
    recording = calls(tmp_path, "deep 20000")
    shown = listing(recording)
    assert len(shown) == 40_002 and max(map(len, shown)) < 130
    assert shown[20_000].lstrip() == "(depth 20000) -> t_deep(depth=0)"
    output = harness.usample("trace", recording, "--calls", "^t_", "-c", "--json").stdout
    (row,) = json.loads(output)["summary"]
    outermost = events(recording, "--calls", "^t_")[-1]
    assert row["calls"] == 20_001 and row["seconds"] == pytest.approx(outermost["seconds"])


def test_gdb_finds_the_arguments_at_an_entrys_time(tmp_path):
    recording = calls(tmp_path, "6")
    entries = [each for each in events(recording, "--calls", "^t_fib") if each["kind"] == "call"]
    visits = [line for each in entries for line in (f"ugo time {each['time']}", "print $edi")]
    output = harness.gdb(f"uload {recording}", *visits).stdout
    assert re.findall(r"\$\d+ = (\d+)", output) == [each["arguments"]["n"] for each in entries]


def test_a_function_without_a_prototype_gets_a_float_as_a_double(tmp_path):
    text = """
        __attribute__((noipa)) int old(unused, n) float unused; int n; { return n; }
        int main(void) { return old(1.5f, 0); }
    """
    recording = recorded(tmp_path, harness.build_text("old.c", text, "-w"))
    entry, _ = events(recording, "--calls", "^old$")
    assert entry["arguments"]["unused"] == "1.5"


def test_real_numbers_do_not_depend_on_the_state_of_the_programs_x87(tmp_path):
    text = r"""
        #include <stdio.h>
        __attribute__((noipa)) void show(double part) { __asm__ volatile(""); }
        int main(void)
        {
            /* Upward rounding, single precision, every trap, and the default. */
            static const unsigned short controls[] = {0xb7f, 0x7f, 0x340, 0x37f};
            for (int i = 0; i < 4; i++) {
                unsigned short control;
                __asm__ volatile("fldcw %0" : : "m"(controls[i]));
                show(0.1);
                __asm__ volatile("fnstcw %0" : "=m"(control));
                printf("%x\n", control);
            }
            __asm__ volatile(".rept 8; fld1; .endr");
            show(0.1);
            __asm__ volatile("fninit");
        }
    """
    recording = recorded(tmp_path, harness.build_text("x87.c", text))
    entries = [each for each in events(recording, "--calls", "^show$") if "arguments" in each]
    assert [each["arguments"] for each in entries] == 5 * [{"part": "0.1"}]


LIBRARY_USER = r"""
    #include <stdlib.h>
    #include <string.h>
    static int compare(const void *one, const void *other) { return strcmp(one, other); }
    int main(int count, char **words)
    {
        char names[3][4] = {"c", "a", "b"};
        qsort(names, 3, 4, compare);
        free(realloc(count > 9 ? words[0] : NULL, strlen(words[1])));
        free(strdup(words[1]));
        return atoi("0");
    }
"""


def library_user(*flags):
    return harness.build_text("library_user.c", LIBRARY_USER, "-fno-builtin", *flags)


@pytest.mark.parametrize(
    "flags", ["-O2", "-O2 -Wl,-z,now -fcf-protection", "-O0 -fno-plt", "-O2 -fno-plt"]
)
def test_library_calls_are_those_that_ltrace_counts(tmp_path, flags):
    with_plt = library_user(flags.split()[0])
    harness.run(["ltrace", "-o", tmp_path / "ltrace.txt", with_plt, "word"])
    theirs = Counter(re.findall(r"^(\w+)\(", (tmp_path / "ltrace.txt").read_text(), re.M))
    listed = events(recorded(tmp_path, library_user(*flags.split()), "word"), "--library-calls")
    names = (each["name"] for each in listed if each["kind"] == "call")
    ours = Counter(name for name in names if name not in ("__libc_start_main", "__cxa_finalize"))
    assert ours == theirs and ours["strcmp"] >= 2


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_the_c_librarys_assembly_has_its_public_name_and_arguments(tmp_path, flags):
    recording = recorded(tmp_path, library_user(*flags), "word")
    shown = "\n".join(lines(recording, "--calls", "^strlen$"))
    assert '-> strlen(text="word")\n<- strlen = 4' in shown
    if flags:
        assert "static" in refusal(recording, "--library-calls")[1]


def test_a_stripped_function_goes_by_its_name_in_stacks(tmp_path):
    program = harness.build(PROGRAMS / "calls.cc", "-O0")
    offset = re.search(r"0*(\w+) T t_fib", harness.run(["nm", program]).stdout)[1]
    harness.run(["strip", "-o", tmp_path / "bare", program])
    recording = recorded(tmp_path, tmp_path / "bare", "2")
    name = f"bare+0x{offset}"
    inner = [f"  -> {name}(...)", f"  <- {name}"]
    assert lines(recording, "--calls", name) == [f"-> {name}(...)", *inner, *inner, f"<- {name}"]
    assert "stripped" in refusal(recording, "--calls", "t_fib")[1]
    inside = f"bare+{int(offset, 16) + 1:#x}"
    assert "no function starts" in refusal(recording, "--calls", inside)[1]


def test_it_says_what_it_cannot_see(tmp_path):
    text = "int twice(int n) { return 2 * n; }\nint main(int n) { return twice(n) - 2; }\n"
    recording = recorded(tmp_path, harness.build_text("inlined.c", text, "-w"))
    result = harness.usample("trace", recording, "--calls", "^twice$")
    assert result.stdout == "" and "twice that the compiler inlined" in result.stderr
    assert "memmove" in harness.usample("trace", recording, "--calls", "^memcpy$").stderr


@pytest.mark.parametrize("rustc", RUST_COMPILERS)
def test_optimised_rust(tmp_path, rustc):
    harness.run([rustc, "-g", "-O", "-o", tmp_path / "calls", PROGRAMS / "calls.rs"])
    recording = recorded(tmp_path, tmp_path / "calls")
    entry, exit = events(recording, "--calls", "^calls::ignored$")
    assert entry["arguments"]["shown"] == "7" and exit["result"] in ("48", "<optimized out>")
    result = harness.usample("trace", recording, "--probe", "calls.rs:14 index", check=False)
    runs = result.stdout.count("calls.rs:14")
    # rustc 1.85 leads the last of the three rounds past the line's only row.
    stops = ("break calls.rs:14", "ignore 1 9", "run", "info breakpoints")
    hits = re.findall(r"hit (\d) times", harness.gdb(*stops, arguments=[tmp_path / "calls"]).stdout)
    assert "optimised" in result.stderr
    assert (result.returncode, runs) in [(1, 0), (0, 3), *((0, int(hit)) for hit in hits)]


def test_library_calls_of_a_thread_that_ends_before_a_fork(tmp_path):
    text = """#include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static void *run(void *unused) { return (void *)(long)getpid(); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, run, NULL);
            pthread_join(thread, NULL);
            return fork() ? wait(NULL) < 0 : !getppid();
        }"""
    recording = recorded(tmp_path, harness.build_text("forks.c", text, "-pthread"))
    calls = {(each["process"], each["name"]) for each in events(recording, "--library-calls")}
    assert {(1, "getpid"), (2, "getppid")} <= calls
