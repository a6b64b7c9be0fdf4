"""Replays can write what others run only while the recorded processes are peers."""

import os
import struct
from pathlib import Path

import pytest

import harness
import usample
from usample import _native
from usample.growing import GrowingRecording

SHARED = {"usample-pieces"}

# Makes one call, in a child that starts no other process and executes nothing.
CHILD = """
    #define _GNU_SOURCE
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sched.h>
    #include <sys/prctl.h>
    #include <sys/wait.h>
    #include <unistd.h>
    struct sock_fprog allow = {1, &(struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    int main(void)
    {
        int status;
        if (fork() == 0)
            _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || %s || write(1, "after", 5) < 0);
        return wait(&status) < 0 || status;
    }
"""


def children():
    found = set()
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{os.getpid()}\n".encode() in status.read_bytes():
                found.add(status.parent)
        except OSError:
            pass
    return found


def shared_files(path):
    """Those of the fork server, as the kernel lists them."""
    earlier = children()
    recording = usample.Recording(path, fresh=True)
    for _ in range(20):
        usample.sample(recording, samples=10)
        for child in children() - earlier:
            if b"fork-server" in (child / "cmdline").read_bytes():
                names = [os.readlink(each) for each in (child / "fd").iterdir() if each.is_file()]
                return {name for name in SHARED if f"/memfd:{name} (deleted)" in names}
    raise AssertionError("no fork server was started")


def is_renewed(path):
    return _native.Replay(usample.Recording(path).log, 1, lambda time: None).renew()


def offset_of_apart(path):
    """By docs/format.md."""
    content, offset = path.read_bytes(), 32
    while True:
        kind, _, _, stored_size = struct.unpack_from("<4I", content, offset)
        if kind == 0x80000012:
            return offset
        offset += 40 + stored_size


def with_call(recorded, call):
    program = harness.build_text("child.c", CHILD % call)
    if harness.run([program], check=False).returncode:
        pytest.skip(f"requires the right to {call}")
    return recorded("sh", "-ec", f"/bin/true; {program}; /bin/true; :")


def test_peers_share(recorded):
    recording = with_call(recorded, "setuid(getuid())")
    assert shared_files(recording) == SHARED
    assert is_renewed(recording)


@pytest.mark.parametrize(
    "call",
    [
        "prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &allow)",
        "unshare(CLONE_NEWUSER)",
        'chroot("/tmp")',
        "setuid(getuid() + 1)",
    ],
)
def test_one_process_set_apart_ends_all_sharing(recorded, call):
    recording = with_call(recorded, call)
    assert shared_files(recording) == set()
    assert not is_renewed(recording)
    assert harness.replay(recording).stdout == "after"


def test_a_growing_recording_shares_until_a_process_is_set_apart(recorded):
    path = with_call(recorded, "prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &allow)")
    content, apart = path.read_bytes(), offset_of_apart(path)
    os.truncate(path, apart)
    assert harness.replay(path).stdout == ""
    assert shared_files(path) == SHARED

    recording = GrowingRecording(str(path))
    parent = recording.latest(recording.process_count).parent  # Its stream is there, to the fork.
    early, late = (_native.Replay(recording.log, parent, lambda time: None) for _ in range(2))
    assert early.renew()
    with path.open("ab") as file:
        file.write(content[apart:])
    recording.extend()
    assert not late.renew()


def test_format_1_shares_nothing():
    recording = harness.TESTS / "fixtures/format1/processes.urec"
    assert shared_files(recording) == set()
    assert not is_renewed(recording)
