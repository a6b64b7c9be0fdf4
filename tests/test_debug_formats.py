"""Debug information is read in every form that it comes in, or else named as unreadable."""

import os
import re
import shutil
import struct

import debug_builds as builds
import harness
import pytest
from debug_builds import INLINED

import usample
from usample import _native
from usample.names import Module, Names

SPLIT = "-gsplit-dwarf"
TYPES = "-fdebug-types-section"
FORMS = {
    "zstd": ("gcc", (), [builds.zstd]),
    "separate-supplement": ("gcc", (), [builds.supplement, builds.separate]),
    "gnu-package": ("gcc", ("-gdwarf-4", SPLIT), [builds.gnu_package]),
    "clang-package": ("clang", ("-gdwarf-5", SPLIT), [builds.package, builds.separate]),
}
SLOW_FORMS = {
    "supplement": ("gcc", ("-pie",), [builds.supplement]),
    "common": ("gcc", (), [builds.common]),
    "gnu-zlib": ("gcc", ("-gz=zlib-gnu",), []),
    "separate-zstd": ("gcc", (), [builds.zstd, builds.separate]),
    "package": ("gcc", (SPLIT, "-pie"), [builds.package]),
    "zstd-package": ("gcc", ("-gdwarf-4", SPLIT), [builds.gnu_package, builds.zstd_parts]),
    "zstd-dwo": ("gcc", (SPLIT,), [builds.zstd, builds.zstd_parts]),
    "plain-names": ("gcc", (SPLIT, "-fno-merge-debug-strings"), []),
    "dwo-types": ("gcc", (SPLIT, TYPES), []),
    "gnu-package-types": ("gcc", ("-gdwarf-4", SPLIT, TYPES), [builds.gnu_package]),
    "inlining": ("clang", ("-gdwarf-4", SPLIT, "-fsplit-dwarf-inlining"), [builds.package]),
}


def build(folder, compiler, flags, steps):
    builds.compile_in(folder, *flags, compiler=compiler)
    for step in steps:
        step(folder)
    return builds.record(folder)


@pytest.mark.parametrize(
    "form", [*FORMS, *(pytest.param(form, marks=pytest.mark.real) for form in SLOW_FORMS)]
)
def test_every_reader_sees_what_it_does_in_a_plain_build(tmp_path, form):
    compiler, flags, steps = {**FORMS, **SLOW_FORMS}[form]
    version = [flag for flag in flags if flag.startswith(("-gdwarf", "-pie"))]
    expected, _ = builds.answers(build(tmp_path, compiler, version, []))
    assert tuple(frame.split()[0] for frame in expected["sample"]) == INLINED
    assert "inlined_loop (work.c:10)" in expected["heap"] and "width = 3" in expected["trace"]

    recording = build(tmp_path, compiler, flags, steps)
    found, notes = builds.answers(recording)
    assert found == expected
    assert "debug information" not in notes
    if form != "dwo-types":  # GDB cannot read this form for a live program either.
        replayed = builds.gdb_answers(recording)
        assert any("inlined_loop (" in line for line in replayed)
        assert replayed == builds.live_gdb_answers(
            builds.compile_in(tmp_path / "live", *flags, compiler=compiler)
        )


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ("-gdwarf-2",)),
        ("gcc", ("-gdwarf-4", "-gdwarf64", "-gno-as-loc-support")),
        ("gcc", ("-gdwarf-5", "-ffunction-sections", "-Wl,--gc-sections")),
        ("clang", ("-gdwarf-4",)),
        ("clang", ("-gdwarf-5", "-gdwarf64")),
    ],
)
def test_each_byte_has_the_line_that_llvm_gives(tmp_path, compiler, flags):
    recording = usample.Recording(str(build(tmp_path, compiler, ("-pie", *flags), [])))
    mapped = (Module(*each) for each in _native.mapped_modules(recording.log, 1))
    module = next(each for each in mapped if each.path.endswith("/program"))
    names = Names(recording)
    own = (each for each in names.symbols(module) if each.name in INLINED)
    places = [each.place + offset for each in own for offset in range(each.size)]
    positions = names.positions(module, places)
    command = ["llvm-addr2line", "-e", "program", *(hex(address) for address, _, _ in positions)]
    expected = re.findall(r"(\S+):(\d+)", harness.run(command, cwd=tmp_path).stdout)
    assert len(set(expected)) > 10
    assert [(file, str(line)) for _, file, line in positions] == expected
    assert [place.frames[-1].line for place in names.places(module, places)] == [
        line for _, _, line in positions
    ]


def test_embedded_symbols(tmp_path):
    builds.compile_in(tmp_path)
    builds.tool(tmp_path, "objcopy", "--only-keep-debug", "program", "symbols")
    builds.tool(tmp_path, "strip", "--strip-debug", "symbols")
    builds.tool(tmp_path, "xz", "symbols")
    builds.tool(tmp_path, "objcopy", "-S", "--add-section=.gnu_debugdata=symbols.xz", "program")
    recording = builds.record(tmp_path)
    assert harness.sample(recording).most_common(1)[0][0] == INLINED[:3]
    assert "local_work" in harness.usample("heap", recording).stdout
    assert "local_work" in harness.usample("trace", recording, "--calls", "local_*").stdout


def overwrite(section, offset, content):
    def damage(folder):
        table = harness.run(["readelf", "-SW", folder / "program"]).stdout
        start = int(re.search(rf"{section} +\w+ +\w+ (\w+)", table)[1], 16)
        with open(folder / "program", "r+b") as file:
            file.seek(start + offset)
            file.write(content)

    return damage


def remove(name):
    return lambda folder: (folder / name).unlink()


def replace_by_fifo(folder):
    (folder / "work.dwo").unlink()
    os.mkfifo(folder / "work.dwo")


def call_units_types(folder):
    (folder / "empty").write_bytes(struct.pack("<4I", 5, 8, 0, 0))
    for option, value in ("--rename-section", ".debug_tu_index"), ("--add-section", "empty"):
        builds.tool(folder, "llvm-objcopy", f"{option}=.debug_cu_index={value}", "program.dwp")


def add_huge_sections(folder):
    """Each would be plausible alone."""
    with open(folder / "zeros", "wb") as zeros:
        zeros.truncate(48 << 20)
    options = [f"--add-section=.debug_extra{number}=zeros" for number in range(3)]
    builds.tool(folder, "objcopy", *options, "program")
    builds.zstd(folder)


def rebuild_debug_file(folder):
    shutil.move(builds.compile_in(folder / "other", "-O1"), folder / "program.debug")


def rebuild_unit(folder):
    builds.tool(folder, "gcc", "-O0", "-g", SPLIT, "-c", "work.c")


FAULTS = {
    "compression": ((), [builds.zstd, overwrite(".debug_info", 0, b"\x09")], "unknown way"),
    "size": ((), [builds.zstd, overwrite(".debug_info", 13, b"\x7f")], ".debug_info is damaged"),
    "sum": ((), [add_huge_sections], ".debug_extra. is damaged"),
    "index": ((SPLIT,), [builds.package, call_units_types], "(not found|another build)"),
    "version": ((), [overwrite(".debug_info", 4, b"\x63")], "unknown"),
    "supplement": ((), [builds.supplement, remove("common.debug")], "common.debug was not found"),
    "rebuilt": ((), [builds.separate, rebuild_debug_file], "program.debug is from another build"),
    "dwo": ((SPLIT,), [remove("work.dwo")], "work.dwo was not found"),
    "fifo": ((SPLIT,), [replace_by_fifo], "work.dwo: it is no ELF file"),
    "rebuilt-dwo": ((SPLIT,), [rebuild_unit], "work.dwo is from another build"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_unreadable_information_is_named(tmp_path, fault):
    flags, steps, cause = FAULTS[fault]
    recording = build(tmp_path, "gcc", flags, steps)
    told = f"the debug information of program cannot be read: .*{cause}"
    sampled = harness.usample("sample", recording, "--weight=blocks")
    assert len(re.findall(told, sampled.stderr)) == 1, sampled.stderr
    assert "main;" in sampled.stdout
    assert re.search(told, harness.error_of("trace", recording, "--probe", "measure rounds"))


@pytest.mark.parametrize(
    "steps, cause",
    [
        ([builds.zstd, overwrite(".debug_line", 30, b"????")], ".debug_line is damaged"),
        ([overwrite(".debug_line", 0, b"\xf0\xff\xff\x0f\x63")], "line table is damaged"),
        ([builds.separate, remove("program.debug")], "program.debug was not found"),
    ],
    ids=["compressed", "lines", "stripped"],
)
def test_no_reader_asks_for_what_the_build_had(tmp_path, steps, cause):
    recording = build(tmp_path, "gcc", (), steps)
    commands = (("annotate", "main"), ("annotate", "main.c"), ("trace", "--probe=main.c:9"))
    for name, *rest in commands:
        told = harness.usample(name, recording, *rest, check=False).stderr
        assert cause in told and not re.search(r" -g\b", told), told


def test_damaged_locations_are_named_when_a_variable_is_wanted(tmp_path):
    recording = build(tmp_path, "gcc", (), [builds.zstd, overwrite(".debug_loclists", 24, b"????")])
    sampled = harness.usample("sample", recording, "--weight=blocks")
    assert "inlined_loop" in sampled.stdout and "debug information" not in sampled.stderr
    probed = harness.usample("trace", recording, "--probe", "measure rounds", check=False)
    assert ".debug_loclists is damaged" in probed.stderr
