"""Runs programs/conversing.c under `usample record`, for tests that signal or kill a part of it."""

import contextlib
import select
import subprocess
import time
from pathlib import Path

import harness


def program():
    return harness.build("programs/conversing.c", "-static")


def wait_until(condition):
    deadline = time.monotonic() + harness.TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def state(pid):
    """The letter that `ps` shows. A process that is gone counts as a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def read_line(stream):
    assert select.select([stream], [], [], harness.TIMEOUT_SECONDS)[0]
    return stream.readline().decode()


class Conversation:
    """`front` is the `usample record` process; `guest` and `supervisor` are pids."""

    def __init__(self, front):
        self.front = front
        self.guest = int(self.hear().split()[1])
        children = harness.run(["pgrep", "-P", front.pid, "-x", "usample-writer"]).stdout
        self.supervisor = int(children)

    def hear(self):
        return read_line(self.front.stdout)

    def order(self, letter):
        self.front.stdin.write(letter.encode())
        assert self.hear() == f"did {letter}\n"

    def finish(self):
        """Ends the input. Returns the exit status, and the rest of the output and of the errors."""
        output, errors = self.front.communicate(timeout=harness.TIMEOUT_SECONDS)
        return self.front.returncode, output.decode(), errors.decode()


@contextlib.contextmanager
def recording_to(path, *, catching=(), **options):
    command = [harness.USAMPLE, "record", "-o", path, program(), *map(int, catching)]
    with harness.start(command, stdin=subprocess.PIPE, text=False, bufsize=0, **options) as front:
        try:
            yield Conversation(front)
        finally:
            if front.returncode is None:
                harness.kill_group(front)
