"""usample's own commands in GDB."""

import os
import re
import shutil
import time
from pathlib import Path

import harness
import pytest
from debugger import (
    PROMPT, Terminal, file_command, in_recording, outputs, program, time_in, value_in
)

COMMANDS = ["urecord", "uload", "uprocess", "usave", "usample", "ugo time", "ugo start", "ugo end"]
TOPICS = ["info time", "info processes", "uinfo time", "uinfo processes"]


@pytest.fixture
def squares(recorded):
    return recorded(program("squares.c"), 1000)


@pytest.fixture
def temporary(tmp_path):
    """An empty folder to serve as TMPDIR, with a name too long for a socket's address."""
    folder = tmp_path / ("temporary files " * 8).strip()
    folder.mkdir()
    return folder


def is_one_line(text):
    return text.count("\n") == 1


def processes_using(folder):
    """Everything that GDB starts inherits its TMPDIR, or at least its session."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"TMPDIR={folder}\0".encode() in (process / "environ").read_bytes():
                found.append(process.name)
        except OSError:
            pass
    return found


def processes_in_session(leader):
    listing = harness.run(["ps", "-o", "stat=,args=", "--sid", leader], check=False).stdout
    return [line for line in listing.splitlines() if not line.startswith("Z")]


def test_commands_have_help_and_completion(tmp_path):
    (tmp_path / "kept.urec").touch()
    names = COMMANDS + TOPICS
    again, *helps, goals, words, files, bare = outputs(
        f"source {harness.SAMPLE_FUNCTIONS}",
        *(f"help {name}" for name in names),
        "complete ugo ",
        "complete ugo time e",
        "complete usample 1 end 5 ke",
        "ugo 5",
        cwd=tmp_path,
    )
    assert again == ""
    for name, text in zip(names, helps):
        assert f"\nUsage: {name}" in text
    assert {"ugo end", "ugo start", "ugo time"} <= set(goals.splitlines())
    assert words == "ugo time end\n"
    assert files == "usample 1 end 5 kept.urec\n"
    assert is_one_line(bare) and "ugo time" in bare


def test_an_unbuilt_checkout_says_what_to_run(tmp_path):
    shutil.copy(harness.SAMPLE_FUNCTIONS, tmp_path)
    (tmp_path / "setup.mk").touch()
    result = harness.run(["gdb", "-nx", "-batch", "-x", tmp_path / "sample_functions.py"])
    assert is_one_line(result.stderr) and "make -f setup.mk" in result.stderr


def test_another_script_can_source_it(tmp_path):
    script = tmp_path / "mine.py"
    script.write_text(f"gdb.execute('source {harness.SAMPLE_FUNCTIONS}')\n")
    result = harness.run(["gdb", "-nx", "-batch", "-x", script, "-ex", "help uload"])
    assert "Usage: uload" in result.stdout and not result.stderr


def test_commands_say_how_to_get_a_recording():
    commands = [*TOPICS, "usample 1 2 1", "ugo time 1", "ugo start", "ugo end", "usave x"]
    for text in outputs(*commands):
        assert is_one_line(text) and "urecord" in text and "uload" in text
    assert "file PROGRAM" in outputs("urecord")[0]


def test_time_is_read_in_every_form(squares):
    blocks = harness.blocks(squares)
    moves = {
        "start": 1,
        "1234": 1234,
        "2,345": 2345,
        "1_001": 1001,
        "+1,000": 2001,
        "-2000": 1,
        "25%": blocks // 4,
        "+10%": blocks // 4 + blocks // 10,
        "-0%": blocks // 4 + blocks // 10,
        "end": blocks,
    }
    printed = in_recording(
        squares, *(line for word in moves for line in (f"ugo time {word}", "info time"))
    )
    for frame, text, expected in zip(printed[::2], printed[1::2], moves.values()):
        assert frame.startswith("#0 ") and "warning" not in frame
        assert text == f"Current time is: {expected:,} (in recorded range; [1 - {blocks:,}])\n"


def test_a_bad_time_moves_nothing(squares):
    words = ["0", f"{harness.blocks(squares) + 1}", "-500", "soon", "1.5", "9" * 30, "9:0x1", ""]
    _, *errors, after = in_recording(
        squares, "ugo time 500", *(f"ugo time {word}" for word in words), "info time"
    )
    assert all(is_one_line(text) and "#0" not in text for text in errors), errors
    assert time_in(after) == "500"


def test_urecord_starts_the_program_as_run_does(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "input").write_text("given\n")
    script = "printf '%s|' \\\"\\$1\\\" \\\"\\$ADDED\\\" \\\"\\$LINED\\\" \\${GONE-gone}"
    script += " \\\"\\$WRAPPED\\\"; pwd; cat"
    setup = [
        "file /bin/sh",
        f"set args -c \"{script}\" sh 'two  words' <input >output",
        "set environment ADDED = a b",
        "unset environment GONE",
        "set exec-wrapper env 'WRAPPED=c d'",
        f"set cwd {tmp_path}/elsewhere",
    ]
    *_, recorded, listing = outputs(
        *setup, "urecord", "info processes", env={"GONE": "1", "LINED": "x\nADDED=y"}
    )
    expected = f"two  words|a b|x\nADDED=y|gone|c d|{tmp_path}/elsewhere\ngiven\n"
    assert (tmp_path / "elsewhere" / "output").read_text() == expected
    assert "exited with status 0" in recorded and "info processes" in recorded
    assert re.search(r"^\* .*\n", listing, re.M) and "cat" in listing


def test_recordings_are_kept_under_any_name(tmp_path):
    printed = outputs(
        file_command("squares.c"),
        "urecord -o 'first one.urec' 4",
        "urecord 3",
        "usave \"~/it's é.urec\"",
        "usave it's",
        "uload first\\ one.urec",
        "ugo end",
        "print total",
        "uload \"it's é.urec\"",
        "ugo end",
        "print total",
        cwd=tmp_path,
        env={"HOME": str(tmp_path), "LC_ALL": "C.UTF-8"},
    )
    assert "unmatched quote" in printed[4]
    assert (value_in(printed[7]), value_in(printed[10])) == ("14", "5")
    assert sorted(os.listdir(tmp_path)) == ["first one.urec", "it's é.urec"]
    assert (tmp_path / "it's é.urec").stat().st_mode & 0o777 == 0o600
    assert harness.replay(tmp_path / "it's é.urec").stdout == "5\n"


def test_a_failed_urecord_loads_no_older_file(squares, tmp_path):
    unrunnable = shutil.copyfile(program("squares.c"), tmp_path / "unrunnable")
    _, failure, after = outputs(f"file {unrunnable}", f"urecord -o {squares}", "info time")
    assert is_one_line(failure) and "unrunnable" in failure and "No recording is loaded" in after


def test_urecord_keeps_breakpoints_for_the_replay():
    printed = outputs(
        file_command("squares.c"), "break finished", "urecord 3", "urecord 4", "continue"
    )
    assert printed[3].startswith("14\n") and "Breakpoint 1, finished" in printed[4]


def test_urecord_loads_the_process_that_has_the_breakpoints():
    source = """
        #include <stdlib.h>
        void back(void) {}
        int main(void) { system("seq 100000 >/dev/null"); back(); }
    """
    parent = harness.build_text("parent.c", source, "-O0")
    *_, plain, _, _, _, stop, _, _, _, _, again = outputs(
        f"file {harness.quoted(parent)}",
        *("urecord", "kill", "break back", "urecord", "continue"),
        *("delete", "uprocess 3", "break write", "urecord", "info processes"),
    )
    assert "(seq)" in plain and "Breakpoint 1, back" in stop
    assert re.search(r"^\* .* seq ", again, re.M)


def test_a_recording_that_could_not_be_loaded_is_kept(temporary):
    interrupt = "define hook-nosharedlibrary\\nno-such-command\\nend"
    *_, failed = outputs(
        file_command("squares.c"),
        f"python gdb.execute('{interrupt}')",
        "urecord 3",
        env={"TMPDIR": str(temporary)},
    )
    (kept,) = temporary.glob("*.urec")
    assert f"the recording is in {kept};" in failed and harness.replay(kept).stdout == "5\n"


def test_slips_after_urecord_say_what_to_do(tmp_path):
    own = shutil.copy(program("squares.c"), tmp_path / "own")
    *_, run, save = outputs(f"file {own}", "urecord", "run", f"usave {own}")
    assert "`ugo start`" in run and "the program itself" in save
    assert own.read_bytes() == program("squares.c").read_bytes()


def test_a_failed_uload_changes_nothing(squares, tmp_path):
    (tmp_path / "text").write_text("no recording\n")
    attempts = [f"{tmp_path}/missing", f"{tmp_path}/text", tmp_path, f"{squares} 2", f"{squares} x"]
    _, before, *errors, after, now = in_recording(
        squares, "ugo time 90%", "bt", *(f"uload {each}" for each in attempts), "bt", "info time"
    )
    assert all(is_one_line(text) for text in errors), errors
    assert before == after and time_in(now) != "1"


def test_each_process_can_be_loaded(recorded):
    recording = recorded("/bin/sh", "-c", '"$0" 100000; (exit 0); true', program("squares.c"))
    processes = harness.info(recording)["processes"]
    busiest = max(processes, key=lambda process: process["blocks"])
    commands = [f"uload {recording}", "ugo end", "print total"]
    for process in processes:
        commands += [f"uprocess {process['id']}", "info time", "ugo end"]
    loaded, _, total, *printed = outputs(*commands)
    assert f"Loaded process {busiest['id']} (squares)" in loaded
    assert int(value_in(total)) == sum(number**2 for number in range(100000))
    for process, text in zip(processes, printed[1::3]):
        assert text == f"Current time is: 1 (in recorded range; [1 - {process['blocks']:,}])\n"
    assert "warning" not in "".join(printed)


def test_processes_of_one_program_share_its_symbols(recorded):
    script = '"$0" 10; "$0" 20; true'
    recording = recorded("/bin/sh", "-c", script, program("squares.c"))
    processes = harness.info(recording)["processes"]
    first, second = (each["id"] for each in processes if each["executable"].endswith("squares"))
    look = ["ugo end", "print total", "python print(gdb.current_progspace().filename)"]
    printed = outputs(
        *(f"uload {recording} {first}", *look),
        *("python kept = gdb.objfiles()[0]; path = kept.filename", f"uprocess {second}", *look),
        *("python print(kept.is_valid())", "break main", "reverse-continue", "uprocess 1"),
        "python import os; print(os.path.exists(path))",
    )
    totals = [int(value_in(printed[index])) for index in (2, 7)]
    assert totals == [sum(number**2 for number in range(count)) for count in (10, 20)]
    assert printed[3] == printed[8] and printed[9] == "True\n"
    assert "Breakpoint 1, main" in printed[11]
    assert printed[13] == "False\n"


def test_usample_matches_the_shell_and_moves_nothing(squares, tmp_path):
    state = ["info time", "frame", "info breakpoints"]
    printed = in_recording(
        squares,
        *("break square", "continue", "up", *state),
        f"usample 1 1,000,000,000 100 {tmp_path}/stacks",
        "set backtrace past-main on",
        "usample start end 100",
        *state,
    )
    assert printed[3:6] == printed[9:]
    assert "left out" in printed[6]
    written = harness.parse_folded((tmp_path / "stacks").read_text())
    assert written == harness.sample(squares, "--interval", 100)
    assert harness.parse_folded(printed[8]) == harness.sample(
        squares, "--interval", 100, "--past-main"
    )


def test_usample_refuses_in_one_line(squares, tmp_path):
    kept = tmp_path / "kept"
    kept.write_text("as it was")
    calls = [f"{times} {kept}" for times in ("9 5 1", "1 5 0", "1 5 -1", "x 5 1", "200% 300% 1")]
    calls += [f"1 5 1 {name}" for name in (tmp_path / "no" / "file", tmp_path, squares)]
    errors = in_recording(squares, "usample 1 5", *(f"usample {call}" for call in calls))
    assert all(is_one_line(text) and "Wrote" not in text for text in errors), errors
    assert "INTERVAL" in errors[2] and "recording itself" in errors[-1]
    assert kept.read_text() == "as it was"


@pytest.mark.parametrize("ending", ["kill", "detach", "disconnect"])
def test_unloading_gives_back_the_program_and_settings(squares, temporary, ending):
    state = ["show sysroot", "show auto-load", "show may-write-memory", "info inferiors"]
    printed = outputs(
        *(file_command("relay.c"), "set auto-load gdb-scripts off", "break run_leg", *state),
        *(f"uload {squares}", f"uload {squares}", "run", ending),
        *(*state, "info time", "info breakpoints", f"shell ls -A '{temporary}'"),
        env={"TMPDIR": str(temporary)},
    )
    assert "does not support" in printed[9]
    assert printed[3:7] == printed[11:15]
    assert "No recording is loaded" in printed[15]
    assert re.search(r"keep y .* in run_leg", printed[16])
    assert printed[17] == ""


def test_no_script_is_loaded_from_a_recording(recorded, tmp_path):
    source = r"""
        asm(".pushsection .debug_gdb_scripts, \"MS\", @progbits, 1\n"
            ".byte 4\n.ascii \"inline\\nprint('script ran')\\n\"\n.byte 0\n.popsection");
        int main(void) { return 0; }
    """
    scripted = shutil.copy(harness.build_text("scripted.c", source), tmp_path)
    Path(f"{scripted}-gdb.py").write_text("print('script ran')")
    *replayed, native = outputs(
        "set auto-load safe-path /",
        f"uload {recorded(scripted)}",
        "info auto-load python-scripts",
        "ugo end",
        "kill",
        f"file {scripted}",
    )
    assert replayed[2] == "No auto-load scripts.\n" and "script ran" not in "".join(replayed)
    assert native.count("script ran") == 2


@pytest.mark.parametrize("killed", [False, True])
def test_gdb_leaves_nothing_behind(temporary, killed):
    with Terminal(program("squares.c"), env={"TMPDIR": str(temporary)}) as gdb:
        gdb.ask("urecord 10000")
        assert "#0 " in gdb.ask("ugo time 90%")
        if killed:
            gdb.process.kill()
        else:
            gdb.type("quit\n")
        assert gdb.process.wait(harness.TIMEOUT_SECONDS) == (-9 if killed else 0)
        harness.wait_until(lambda: not processes_in_session(gdb.process.pid))
    harness.wait_until(lambda: not os.listdir(temporary) and not processes_using(temporary))


STUBBORN = """
    #include <signal.h>
    #include <stdio.h>
    volatile long turns;
    int main(int count, char **words)
    {
        if (count > 1) {
            signal(SIGINT, SIG_IGN);
            signal(SIGTERM, SIG_IGN);
        }
        char name[20];
        scanf("%19s", name);
        printf("hello %s\\n", name);
        for (;;)
            turns++;
    }
"""


@pytest.mark.parametrize("arguments", ["", "ignoring signals"])
def test_ctrl_c_keeps_what_was_recorded(arguments):
    with Terminal(harness.build_text("stubborn.c", STUBBORN)) as gdb:
        gdb.type(f"urecord {arguments}\nterminal\n")
        gdb.expect("hello terminal")
        time.sleep(0.1)
        assert "#0 " in gdb.interrupt()
        assert "main" in gdb.ask("ugo time 1,000,000")
        assert int(gdb.ask("output turns").split()[-1]) > 0


def test_ctrl_c_stops_ugo_on_the_way(recorded):
    """The guest spins for two seconds of CPU time, so the way is long on any machine."""
    source = """
        #include <sys/time.h>
        int main(void)
        {
            setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = 2}, 0);
            for (;;)
                continue;
        }
    """
    recording = recorded(harness.build_text("spin.c", source), check=False)
    with Terminal("-ex", f"uload {recording}") as gdb:
        gdb.type("ugo end\n")
        gdb.expect("replaying: ")
        assert "Stopped on the way" in gdb.interrupt()
        assert int(time_in(gdb.ask("info time")).replace(",", "")) < harness.blocks(recording)
        gdb.ask("ugo time 1000")
        assert time_in(gdb.ask("info time")) == "1,000"


def test_ctrl_c_stops_long_work(recorded, tmp_path):
    recording = recorded(program("squares.c"), 30_000_000)
    with Terminal("-ex", f"uload {recording}") as gdb:
        gdb.ask("ugo time 1,000,000")
        gdb.type(f"usample 1 end 1 {tmp_path}/stacks\n")
        gdb.expect("sampling: ")
        assert "Quit" in gdb.interrupt()
        assert not (tmp_path / "stacks").exists()
        assert time_in(gdb.ask("info time")) == "1,000,000"

        gdb.ask("break square if number == 0")
        gdb.type("continue\n")
        gdb.expect("Continuing.")
        time.sleep(0.2)
        assert "SIGINT" in gdb.interrupt()
        assert "#0 " in gdb.ask("ugo start")
        gdb.type("\n")
        assert "#0 " not in gdb.expect(PROMPT)
