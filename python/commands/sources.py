"""Shows GDB the sources that are packed in a recording, and tells of those that have changed."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterator

import gdb

import usample
from usample.names import Module
from usample.packed import Kind, PackedFile, packed_files
from usample.sources import Sources

from .declaration import note, quoted
from .settings import Overrides, quietly

# A name from a recording becomes part of a command only if it is this plain.
_PLAIN_NAME = re.compile(r"[\w.+@ -]+")
# In libdebuginfod's cache, where a file's dates are those of the download.
_FETCHED = re.compile(r"/[0-9a-f]+/source[^/]*#[^/]*$")
_LARGEST_TREE = 4 << 30


def _steps(name: str) -> Iterator[list[str]]:
    """The places that a path goes through, each from the root, above which none can be."""
    place: list[str] = []
    for part in name.split("/"):
        if part == "..":
            place = place[:-1]
        elif part not in ("", "."):
            place = [*place, part]
        yield place


def _is_on_disk(name: str, content: bytes) -> bool:
    try:
        if not os.path.isfile(name) or os.path.getsize(name) != len(content):
            return False
        with open(name, "rb") as file:
            return file.read(len(content)) == content
    except OSError:
        return False


def _link_the_rest(real: str, folder: str) -> None:
    """GDB is led to the tree for a whole folder, so what was not packed must show through."""
    with contextlib.suppress(OSError):
        for name in set(os.listdir(real)).difference(os.listdir(folder)):
            os.symlink(os.path.join(real, name), os.path.join(folder, name))


class SourceFiles:
    """For one session. `folder` is its private one."""

    def __init__(self, recording: usample.Recording, folder: str) -> None:
        self._recording = recording
        self._sources = Sources(recording)
        self.copy_folders = {folder}  # Those that hold copies of modules.
        self._tree = os.path.join(folder, "sources")
        self._rules: list[str] = []
        self._checked: set[str] = set()
        self._doubts: dict[str, str] = {}  # Notes, by the paths of the unpacked files.

    def offer(self, overrides: Overrides) -> None:
        """If the disk lacks some packed sources or has others, leads GDB to a tree of them all."""
        files = packed_files(self._recording.log, Kind.SOURCE, Kind.DOUBTFUL_SOURCE)
        if sum(file.size for file in files) > _LARGEST_TREE:
            raise usample.Error(f"the packed sources are larger than {_LARGEST_TREE >> 30} GB")
        stale = [
            file.name for file in files
            if not _is_on_disk(file.name, self._sources.unpack(file).content)
        ]
        if not stale:
            return
        self._unpack(files, set(stale))
        if not all(map(os.path.isabs, stale)):
            overrides.assign("directories", f"{self._tree}:{gdb.parameter('directories')}")
        users = quietly("show substitute-path")
        for top in sorted({name.split("/")[1] for name in stale if os.path.isabs(name)}):
            if _PLAIN_NAME.fullmatch(top) and top.strip(".") and f"`/{top}' ->" not in users:
                quietly(f"set substitute-path {quoted(f'/{top}')} {quoted(f'{self._tree}/{top}')}")
                self._rules.append(f"/{top}")

    def withdraw(self) -> None:
        """Takes back the rules of `offer`."""
        while self._rules:
            with contextlib.suppress(gdb.error):
                quietly(f"unset substitute-path {quoted(self._rules.pop())}")

    def _unpack(self, files: list[PackedFile], stale: set[str]) -> None:
        """All folders are made before the first link, so nothing is ever written through one."""
        targets: dict[str, PackedFile] = {}
        made = []
        for file in files:
            *folders, last = (os.path.join(self._tree, *each) for each in _steps(file.name[:4096]))
            with contextlib.suppress(OSError):
                for folder in dict.fromkeys([self._tree, *folders]):
                    if not os.path.isdir(folder):
                        os.mkdir(folder, 0o700)
                        made.append(folder)
                targets.setdefault(last, file)
        for target, file in targets.items():
            try:
                self._place(file, target, is_stale=file.name in stale)
            except OSError as error:
                note(f"cannot unpack {file.name}: {error.strerror}")
        for folder in set(made) - {self._tree}:
            _link_the_rest(folder[len(self._tree):], folder)

    def _place(self, file: PackedFile, target: str, is_stale: bool) -> None:
        """A file that has not changed keeps its own name, by which an editor knows it."""
        if not is_stale and os.path.getmtime(file.name) * 1e6 < self._recording.started_at:
            os.symlink(os.path.realpath(file.name), target)
            return
        source = self._sources.unpack(file)
        with open(target, "xb") as copy:
            copy.write(source.content)
        os.chmod(target, 0o400)
        os.utime(target, (0, 0))  # Or GDB would call it newer than the program.
        self._doubts[target] = source.note

    def check(self, table: gdb.Symtab | None) -> None:
        """Says, once, if GDB's copy of this source is not the one that was compiled."""
        # GDB gives Python no name that is not text in its encoding.
        with contextlib.suppress(usample.Error, UnicodeError):
            if table is None or (path := table.fullname()) in self._checked:
                return
            self._checked.add(path)
            text = self._doubts.get(path)
            if text is None and os.path.isfile(path) and not _FETCHED.search(path):
                module = self._module_of(table.objfile)
                compiled = module and self._sources.compiled_as(module, path, table.filename)
                text = self._sources.read_from_disk(path, compiled).note
            if text:
                note(text)

    def _module_of(self, objfile: gdb.Objfile) -> Module | None:
        """By the layout of native/remote/sysroot.h."""
        folder = os.path.dirname((objfile.owner or objfile).filename or "")
        if os.path.dirname(folder) not in self.copy_folders:
            return None
        with open(os.path.join(folder, ".path"), "rb") as file:
            return Module(int(os.path.basename(folder)), os.fsdecode(file.read()))
