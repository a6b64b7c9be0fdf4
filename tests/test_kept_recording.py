"""What one recording keeps changes nothing but the speed of later ones. The truth is `--fresh`.

Each recording is also replayed, which translates everything afresh and unpacks every file.
"""

import ctypes
import os
import random
import shutil
import struct

import pytest

import harness

LOCAL_FILE_SYSTEMS = {"ext2/ext3", "xfs", "btrfs", "f2fs", "tmpfs", "overlayfs", "zfs"}
COMMAND = "./loader load ./one.so generate 5".split()
# Short runs then have hot paths too.
SETTINGS = {"USAMPLE_FRESH": "", "USAMPLE_COLD_BLOCKS": "300", "USAMPLE_DEBUG": "listing"}
MANIFEST_HEAD, MANIFEST_CHOICE = struct.Struct("III"), 16


def library_returning(number):
    text = f"int value(void) {{ return {number}; }}"
    return harness.build_text("value.c", text, "-shared", "-fPIC")


def checksum(name, content):
    hash_with_seed = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    hash_with_seed.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    hash_with_seed.restype = ctypes.c_uint64
    total, step = 0, 256 << 10
    for part in [name, *(content[at:at + step] for at in range(0, len(content), step))]:
        total = hash_with_seed(bytes(part), len(part), total)
    return struct.pack("Q", total)


class Place:
    """Programs that were installed long ago, and a cache folder."""

    def __init__(self, path):
        self.path = path
        self.folder = path / "cache" / "usample" / "record"
        self.env = {**SETTINGS, "XDG_CACHE_HOME": str(path / "cache")}
        self.install(harness.build("programs/code_loader.c"), "loader")
        self.install(library_returning(1), "one.so")

    def install(self, source, name):
        shutil.copy(source, self.path / name)
        os.utime(self.path / name, (1e9, 1e9))

    def kept(self, kind=""):
        return sorted(self.folder.glob(f"*{kind}"))

    def record(self, command=COMMAND, *flags, env=None):
        """Gives the output, and sets `translated`."""
        listing = self.path / "listing"
        listing.write_text("")
        env = {**self.env, **(env or {})}
        result = harness.record("run.urec", *command, flags=flags, env=env, cwd=self.path)
        assert result.stderr == ""
        self.translated = listing.read_text().count("fragment:")
        return result.stdout

    def outcome(self, command=COMMAND, *flags, **options):
        output = self.record(command, *flags, **options)
        assert harness.replay(self.path / "run.urec").stdout == output
        return output, harness.blocks(self.path / "run.urec")

    def warm_up(self, command=COMMAND, **options):
        for _ in range(2):
            self.record(command, **options)
        assert self.kept(".image")


@pytest.fixture
def place(tmp_path):
    kind = harness.run(["stat", "-f", "-c", "%T", tmp_path]).stdout.strip()
    if kind not in LOCAL_FILE_SYSTEMS or shutil.disk_usage(tmp_path).free < 1 << 30:
        pytest.skip("requires a local file system with room")
    if {each.stat().st_uid for each in tmp_path.parents} - {0, os.geteuid()}:
        pytest.skip("requires a folder that is not inside another user's")
    return Place(tmp_path)


@pytest.mark.parametrize("more", [{}, {"USAMPLE_PAIR_BLOCKS": "1"}])
def test_later_runs_translate_little_and_run_the_same_blocks(place, more):
    place.env |= more
    fresh = place.outcome(COMMAND, "--fresh")
    everything = place.translated
    assert not (place.path / "cache").exists()
    place.warm_up()
    assert place.outcome() == fresh
    assert place.translated < everything / 3
    place.record(COMMAND, "--fresh")
    assert place.translated > everything * 0.8


def test_pieces_are_compressed_once(place):
    place.record()
    before = {piece: piece.stat().st_ino for piece in place.kept(".piece")}
    place.record()
    assert before == {piece: piece.stat().st_ino for piece in place.kept(".piece")}
    recording = (place.path / "run.urec").read_bytes()
    assert len(before) > 3 and all(piece.read_bytes()[:-8] in recording for piece in before)
    assert {each.stat().st_mode & 0o777 for each in place.kept()} == {0o600}
    assert place.folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("runs_before", [1, 2])
def test_a_library_that_changes_in_place_with_its_time(place, runs_before):
    for _ in range(runs_before):
        place.record()
    place.install(library_returning(2), "one.so")
    place.record()
    assert place.outcome()[0].split() == ["2", "5"]
    place.install(library_returning(1), "one.so")
    assert place.record().split() == ["1", "5"]


def test_damaged_files_are_not_used(place):
    place.warm_up()
    chance = random.Random(1)
    for cuts in (False, True):
        for entry in place.kept():
            content = bytearray(entry.read_bytes())
            content[chance.randrange(len(content))] ^= 1
            entry.write_bytes(content[: len(content) // 2] if cuts else content)
        output, _ = place.outcome()
        assert output.split() == ["1", "5"]
        assert place.translated > 1000


def test_a_wrong_manifest_costs_only_time(place):
    """As a wild store leaves it: sealed with the right checksum, by the supervisor."""
    fresh = place.outcome(COMMAND, "--fresh")
    place.record()
    (manifest,) = place.kept(".manifest")
    content = bytearray(manifest.read_bytes()[:-8])
    _, count, _ = MANIFEST_HEAD.unpack_from(content)
    start = len(content) - count * MANIFEST_CHOICE
    chance = random.Random(2)
    for _ in range(count):
        content[chance.randrange(start, len(content))] ^= 1 << chance.randrange(8)
    manifest.write_bytes(content + checksum(manifest.name.encode(), content))
    place.record()
    assert place.kept(".image")
    assert place.outcome() == fresh


def test_a_wild_store_into_the_code_cache_spoils_no_later_run(place):
    text = """
        #include <stdio.h>
        #include <string.h>
        __attribute__((noinline)) static long value(void) { return 0x1122334455667788; }
        int main(void)
        {
            static volatile long half = 0x11223344;
            printf("%lx\\n", value());
            long wanted = half << 32 | 0x55667788;
            char *found = memmem((void *)0x70000000, 1 << 20, &wanted, sizeof(wanted));
            *found = 0;
        }
    """
    place.install(harness.build_text("wild.c", text, "-O0", "-D_GNU_SOURCE"), "wild")
    place.warm_up(["./wild"])
    assert [place.record(["./wild"]) for _ in range(3)] == 3 * ["1122334455667788\n"]


def test_a_new_program_and_a_sandboxed_one_leave_no_translations(place):
    shutil.copy(place.path / "loader", place.path / "new")
    place.record(["./new", "generate", "5"])
    assert not place.kept(".manifest")
    assert not place.kept(f"-{(place.path / 'new').stat().st_ino:x}-*")
    if harness.run(["unshare", "--map-root-user", "true"], check=False).returncode:
        pytest.skip("requires user namespaces")
    shutil.copy(shutil.which("unshare"), place.path)
    place.record(["./unshare", "--map-root-user", *COMMAND])
    assert not place.kept(".manifest")


def test_generated_code_is_no_reason_to_build_again(place):
    text = """
        #include <string.h>
        #include <sys/mman.h>
        int main(void)
        {
            char *code = mmap(0, 8192, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            for (int i = 0; i < 4000; i++)
                memcpy(code + 2 * i, "\\xeb\\0\\xc3", 3); /* jmp to the next; ret */
            ((void (*)(void))code)();
        }
    """
    place.install(harness.build_text("jit.c", text), "jit")
    place.env["USAMPLE_COLD_BLOCKS"] = "1000000000"
    place.warm_up(["./jit"])
    place.record(["./jit"])
    assert place.translated > 4000 and not place.kept(".manifest")


def test_recordings_at_once(place):
    script = f'for n in 1 2 3; do (for _ in 1 2 3; do "$0" record -o $n.urec {" ".join(COMMAND)}; '
    script += "done) & done; wait"
    env = {**place.env, "USAMPLE_DEBUG": "/dev/null"}
    result = harness.run(["sh", "-c", script, harness.USAMPLE], env=env, cwd=place.path)
    assert (sorted(result.stdout.split()), result.stderr) == (9 * ["1"] + 9 * ["5"], "")
    assert harness.replay(place.path / "2.urec").stdout.split() == ["1", "5"]
    assert not place.kept(".draft")


def test_the_oldest_go(place):
    place.folder.mkdir(0o700, parents=True)
    place.folder.parent.chmod(0o700)
    for age, name in enumerate(["newer", "older"]):
        with open(place.folder / name, "wb") as file:
            file.truncate(300 << 20)
        os.utime(place.folder / name, (1e9 - age, 1e9 - age))
    place.record()
    assert [each.name for each in place.kept("er")] == ["newer"]


def test_no_place_for_the_folder(place):
    (place.path / "file").touch()
    for base, home in [("", ""), ("", f"{place.path}/absent"), (f"{place.path}/file", "")]:
        assert place.record(env={"XDG_CACHE_HOME": base, "HOME": home}).split() == ["1", "5"]
    assert not (place.path / "absent").exists()
    place.record(env={"XDG_CACHE_HOME": "", "HOME": str(place.path)})
    assert list(place.path.glob(".cache/usample/record/*.piece"))


def test_files_that_cannot_be_written_whole_are_not_kept(place):
    place.record()
    place.env["USAMPLE_DEBUG"] = "/dev/null"
    for piece in place.kept(".piece"):
        piece.unlink()
    script = 'ulimit -f 100; exec "$0" record -o /dev/null "$@"'
    command = ["sh", "-c", script, harness.USAMPLE, *COMMAND]
    assert harness.run(command, env=place.env, cwd=place.path).stdout.split() == ["1", "5"]
    assert not place.kept(".image") and not place.kept(".draft")
    assert place.outcome()[0].split() == ["1", "5"]


def test_what_others_can_write_is_not_used(place):
    place.warm_up()
    (image,) = place.kept(".image")
    for path in (place.folder.parent, place.folder, image):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        place.record()
        assert place.translated > 1000
        path.chmod(mode)


def test_root_stays_out_of_the_home_of_another(place):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    home, target = place.path / "home", place.path / "target"
    home.mkdir()
    target.mkdir()
    (home / ".cache").symlink_to(target)
    os.chown(home, 65534, 65534)
    place.record(env={"XDG_CACHE_HOME": "", "HOME": str(home)})
    assert not list(target.iterdir())


@pytest.mark.parametrize(
    "name", ["code/own_text_patched", "signals/fault_inside_string", "signals/fault_context"]
)
def test_a_guest_passes_in_built_code(place, name):
    place.install(harness.build(harness.GUESTS / f"{name}.c", "-Wall", "-Werror"), "guest")
    place.env["USAMPLE_DEBUG"] = "/dev/null"
    place.warm_up(["./guest"])
    output = place.record(["./guest"])
    assert harness.replay(place.path / "run.urec").stdout == output
