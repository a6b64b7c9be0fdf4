"""Later runs of a program in one recording take over the translations of earlier ones.

A replay keeps its own from one run for the next, and takes none from the recorder. Unless a test
says otherwise each run gets a new replay here, which so checks the recording's block counts.
"""

import os
import shutil

import pytest

import harness
import usample
from usample import _native
from usample.exact.measure import measure
from usample.selection import select

# They are equally long, for equal times.
EAGER = {"USAMPLE_SHARE_BLOCKS": "0000000001", "USAMPLE_SPARES": "9"}
NEVER = {"USAMPLE_SHARE_BLOCKS": "1000000000", "USAMPLE_SPARES": "0"}

# With a text relocation, `value` returns what the loader writes into its code.
RELOCATED = """
    .globl value
value:
    movabs $number, %rax
    ret
    .section .note.GNU-stack, "", @progbits
"""


def library_returning(number):
    text = f"int value(void) {{ return {number}; }}"
    return harness.build_text("value.c", text, "-shared", "-fPIC")


@pytest.fixture
def run_script(tmp_path):
    """Records a shell script among the programs below, replays it, and returns its words."""
    shutil.copy(harness.build("programs/code_loader.c"), tmp_path / "loader")
    shutil.copy(library_returning(1), tmp_path / "one.so")
    shutil.copy(library_returning(2), tmp_path / "two.so")

    def run(script, env=EAGER):
        recording = tmp_path / "script.urec"
        result = harness.record(
            recording, "sh", "-ec", f"{script}\n:", env=env, cwd=tmp_path
        )
        assert result.stderr == ""
        harness.replay(recording, env=NEVER)
        return result.stdout.split()

    return run


def translated_in(listing):
    return listing.read_text().count("fragment:")


def listed(command, name):
    return f"USAMPLE_DEBUG={name} {command}\n"


def test_a_second_run_translates_next_to_nothing(run_script, tmp_path):
    command = "./loader load ./one.so"
    assert run_script(listed(command, "first") + listed(command, "second")) == ["1", "1"]
    assert translated_in(tmp_path / "second") < translated_in(tmp_path / "first") / 5


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"USAMPLE_COLD_BLOCKS": "3"},
        {"USAMPLE_CACHE_BLOCKS": "5000"},
        {"USAMPLE_PAIR_BLOCKS": "1"},
    ],
)
def test_results_and_times_are_those_without_sharing(run_script, tmp_path, more):
    def outcome(env):
        words = run_script(4 * "./loader load ./one.so generate 5 load ./two.so\n", {**env, **more})
        processes = harness.info(tmp_path / "script.urec")["processes"]
        return words, [each["blocks"] for each in processes if "loader" in each["executable"]]

    shared = outcome(EAGER)
    assert shared[0] == 4 * ["1", "5", "2"]
    assert len(shared[1]) == 4
    assert shared == outcome(NEVER)


def test_another_library_at_the_same_address(run_script):
    words = run_script(2 * "./loader load ./one.so where; ./loader load ./two.so where\n")
    assert words[0::2] == ["1", "2", "1", "2"]
    assert len(set(words[1::2])) == 1


def test_a_library_that_is_not_loaded_cannot_be_called(run_script):
    script = """
        set -- $(./loader load ./one.so where)
        ./loader call $2 load ./one.so call $2 unload call $2 load ./two.so call $2
    """
    assert run_script(script) == ["fault", "1", "1", "fault", "2", "2"]


def test_a_library_rebuilt_in_place(run_script):
    script = "./loader load ./one.so; cat two.so > one.so; ./loader load ./one.so"
    assert run_script(script) == ["1", "2"]


def test_a_program_rebuilt_in_place(run_script):
    text = '#include <stdio.h>\nint main(void) { printf("%%d\\n", %d); }'
    first, second = (harness.build_text("print.c", text % number) for number in (1, 2))
    script = f"cp {first} it; ./it; ./it; cat {second} > it; ./it; cat {first} > it; ./it"
    assert run_script(script) == ["1", "1", "2", "1"]


def test_patched_code_is_not_taken_for_the_file(run_script):
    script = "\n".join(f"./loader load ./one.so {steps}" for steps in ("patch 7", "", "patch 8"))
    assert run_script(script) == ["1", "7", "1", "1", "8"]


def test_text_relocations(run_script):
    library = harness.build_text("relocated.S", RELOCATED, "-shared", "-Wl,-z,notext")
    script = ""
    for number in (3, 4, 3):
        text = f'__asm__(".globl number; .set number, {number}");'
        definition = harness.build_text("number.c", text, "-shared")
        script += f"LD_PRELOAD={definition} ./loader load {library}\n"
    assert run_script(script) == ["3", "4", "3"]


def test_generated_code(run_script):
    script = "./loader generate 3; ./loader call 0x30000000 generate 4; ./loader generate 5"
    assert run_script(script) == ["3", "fault", "4", "5"]


@pytest.mark.parametrize("limit", ["-f 1", "-n 16"])
def test_tight_limits_cost_only_speed(run_script, limit):
    assert run_script(f"ulimit {limit}\n" + 3 * "./loader load ./one.so\n") == ["1", "1", "1"]


def test_one_user_never_runs_the_translations_of_another(run_script, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can change its user")
    for name in ("first", "other", "again"):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(0o666)
    tmp_path.chmod(0o755)
    as_nobody = "setpriv --reuid=65534 env "
    run_script(
        listed("/bin/true", "first")
        + as_nobody
        + listed("/bin/true", "other")
        + as_nobody
        + listed("/bin/true", "again")
    )
    first, other, again = (translated_in(tmp_path / name) for name in ("first", "other", "again"))
    assert other > first * 0.8
    assert again < first / 5


def test_a_sandbox_keeps_its_translations_to_itself(run_script, tmp_path):
    if harness.run(["unshare", "--map-root-user", "true"], check=False).returncode:
        pytest.skip("requires user namespaces")
    inside = listed("/bin/true", "first") + listed("/bin/true", "again")
    run_script(f"unshare --map-root-user sh -c '{inside}:'\n" + listed("/bin/true", "outside"))
    first, again, outside = (
        translated_in(tmp_path / name) for name in ("first", "again", "outside")
    )
    assert again < first / 5
    assert outside > first * 0.8


def test_replays_that_share_give_the_same_answers(run_script, tmp_path):
    """Each round finds other code, and other probes, at the addresses of the one before."""
    steps = ["load ./one.so", "load ./two.so", "load ./one.so patch 7", "generate 3"]
    script = 2 * "".join(f"./loader {each}\n" for each in steps)
    script += "set -- $(./loader load ./one.so where); ./loader call $2 load ./two.so call $2"
    words = run_script(script)
    assert words == 2 * ["1", "2", "1", "7", "3"] + ["fault", "2", "2"]

    def answer(command, *flags, env):
        env = {**env, "USAMPLE_FRESH": "1", "USAMPLE_COLD_BLOCKS": "3000"}
        return harness.usample(command, tmp_path / "script.urec", "-j1", *flags, env=env).stdout

    assert answer("replay", env=EAGER).split() == words
    calls = answer("trace", "--calls", "^(dlopen|malloc)$", env=EAGER)
    assert calls.count("dlopen(") == 8
    assert calls == answer("trace", "--calls", "^(dlopen|malloc)$", env=NEVER)
    for question in ("report --json --tree", "stat", "heap --json"):
        assert answer(*question.split(), env=EAGER) == answer(*question.split(), env=NEVER)
    sampling = "sample --weight blocks --samples 500".split()
    stacks = answer(*sampling, env=NEVER)
    assert stacks == answer(*sampling, env=EAGER) == answer(*sampling, "--via", "env", env=EAGER)


def test_a_replay_serves_many_runs_and_counts_each_once(run_script, tmp_path, monkeypatch):
    """A file with two names has the same code at the same address, and is two modules."""
    os.link(tmp_path / "one.so", tmp_path / "six.so")
    run_script("".join(f"./loader load ./{name}.so\n" for name in ("one", "six", "one", "one")))
    started = []
    start = _native.Replay
    monkeypatch.setattr(_native, "Replay", lambda *given: started.append(given) or start(*given))
    recording = usample.Recording(tmp_path / "script.urec", fresh=True)
    profile = measure(recording, select(recording), jobs=1)
    calls = {row.module: row.calls for row in profile.rows if row.name == "value"}
    assert calls == {"one.so": 30_000, "six.so": 10_000}
    assert len(started) == 2  # For the shell, and for all the runs.


def test_each_replay_has_its_own_data_in_a_shared_program(run_script):
    text = """
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #include <fcntl.h>
        static _Alignas(4096) volatile char data[3 * 4096] = {[4096] = 5};
        int main(void)
        {
            int before = data[4096]++;
            madvise((char *)data, sizeof(data), MADV_DONTNEED);
            int after = data[4096];
            read(open("/dev/zero", O_RDONLY), (char *)data, sizeof(data));
            printf("%d%d%d\\n", before, after, data[4096]);
        }
    """
    assert run_script(5 * f"{harness.build_text('discard.c', text)}\n") == 5 * ["550"]


RUN_AGAIN = [
    "code/file_rewritten",
    "code/own_text_patched",
    "processes/exec_failures",
    "processes/few_descriptors",
    "signals/fault_inside_string",
    "signals/fault_context",
    "syscalls/patch_through_proc",
]


@pytest.mark.parametrize("name", RUN_AGAIN)
def test_a_guest_passes_again(name, tmp_path):
    """Faults and changes to code are handled in fragments that another process made."""
    program = harness.build(harness.GUESTS / f"{name}.c", "-Wall", "-Werror")
    script = f"for run in 1 2 3 4; do mkdir $run; (cd $run; exec {program}); done"
    recording = tmp_path / "again.urec"
    env = {**EAGER, "USAMPLE_COLD_BLOCKS": "50"}
    recorded = harness.record(recording, "sh", "-ec", script, env=env, cwd=tmp_path)
    assert harness.replay(recording, "-j1", env=env).stdout == recorded.stdout
