"""A private temporary directory that goes away even if GDB is killed."""

from __future__ import annotations

import os
import subprocess
import tempfile

# The janitor's input ends when GDB closes it or dies.
_JANITOR = 'read -r _; command -p rm -rf -- "$0"'


class Scratch:
    def __init__(self) -> None:
        self.path = os.path.realpath(tempfile.mkdtemp(prefix="usample-"))
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        self._users = 1

    def share(self) -> Scratch:
        """It then lasts until one more `close`."""
        self._users += 1
        return self

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            self._janitor.communicate()
