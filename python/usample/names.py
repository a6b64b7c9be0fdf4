"""Names, source files and lines for the code of a recording, by the rules in docs/stacks.md.

A place is an offset in a module's file or, in generated code, an address. All texts but a
module's path and a raw symbol are printable.
"""

from __future__ import annotations

import os
import re
from enum import IntEnum
from typing import Iterable, NamedTuple, Tuple

from usample import _native
from usample.recording import Recording

Stacks = _native.Stacks
# An address as linked, a file and a line. What is not known is empty or 0.
Position = Tuple[int, str, int]
# A file and a line for a function, and then for those inlined there, inward.
LineChain = Tuple[Tuple[str, int], ...]

_NAMELESS = re.compile(r"(.+)\+0x([0-9a-f]{1,10})")


class View(IntEnum):
    """As `enum stack_view`: which frames of an interpreter a stack shows."""

    PYTHON, BOTH, NATIVE = range(3)


class Module(NamedTuple):
    """An ELF file in the recording or, with a blob of 0, a function that is in none."""

    blob: int
    path: str  # Or the function's label: see native/stacks/code/frame.h.
    is_program: bool = False

    @property
    def file(self) -> str:
        """The path, if it has one."""
        return self.path if self.blob else ""


def nameless_offset(function: str, module: Module) -> int:
    """For a name such as `ls+0x4f20` in that module, its offset; or else 0."""
    match = _NAMELESS.fullmatch(function)
    return int(match[2], 16) if match and match[1] == os.path.basename(module.path) else 0


def without_module(function: str, module: str) -> str:
    """A Python function's name ends with its file, which a file and line replace."""
    ending = f" ({module})"
    return function[:-len(ending)] if function.endswith(ending) else function


def looks_like_python(name: str) -> bool:
    """Whether a user means a Python function or file by it."""
    return name.endswith((".py", ".py)"))


class Frame(NamedTuple):
    """One entry of a backtrace. What is not known is empty or 0."""

    function: str
    module: str  # A base name.
    file: str  # With its compilation directory.
    line: int
    declared_file: str
    declared_line: int
    address: int  # As the module was linked. In a caller, the last byte of the call.
    inlined: bool  # Into the frame before it.

    @property
    def where(self) -> str:
        """Its line, or else its module: `list.c:12`, `libz.so.1`."""
        return f"{os.path.basename(self.file)}:{self.line}" if self.line else self.module

    def describe(self) -> str:
        """As in `append (list.c:12)`."""
        is_told = not self.line and self.function.startswith(f"{self.module}+0x")
        if is_told or not self.where:
            return self.function
        return f"{without_module(self.function, self.module)} ({self.where})"


class Place(NamedTuple):
    """What is at one place. Addresses are as the module was linked."""

    address: int
    function_start: int  # A cold part has that of its function.
    is_main: bool
    frames: tuple[Frame, ...]  # The function, then those inlined there, inward.


class Extent(NamedTuple):
    """Places that are all in one function, though they may not be all of it."""

    place: int
    size: int
    starts_function: bool  # Or a cold part or a stub.
    is_in_plt: bool


class Symbol(NamedTuple):
    """A symbol in code. A function has one for each alias, clone and cold part."""

    name: str  # As stacks show the function.
    symbol: str  # As the linker knows it, without a version.
    place: int
    address: int
    size: int
    is_label: bool  # It is not declared to be a function.

    @property
    def is_cold_part(self) -> bool:
        """Go's `main.cold` is none, and is shown under that name."""
        return ".cold" in self.symbol and self.name != self.symbol


class Names:
    """Looks up code. What is read is kept with the recording, so a second look is quick."""

    def __init__(self, recording: Recording) -> None:
        self._log = recording.log
        self._native = _native.Names(recording.log, Frame, Place)

    def place(self, module: Module, place: int) -> Place:
        """The functions at a place, with their files and lines."""
        return self.places(module, [place])[0]

    def places(self, module: Module, places: Iterable[int]) -> list[Place]:
        """The same for many."""
        return self._native.places(_fields(module), list(places))

    def positions(self, module: Module, places: Iterable[int]) -> list[Position]:
        """Only the innermost line at each, for which no function is read."""
        return self._native.positions(_fields(module), list(places))

    def line_chains(self, module: Module, places: Iterable[int]) -> list[LineChain]:
        """Only the files and lines of each one's frames, in an ELF file. Nothing is kept."""
        return self._native.line_chains(_fields(module), list(places))

    def code(self, module: Module, place: int, size: int) -> bytes:
        """Bytes of a module's file. Each part of that is decompressed only once."""
        found = self._native.code(_fields(module), place, size)
        return _native.read_blob(self._log, module.blob, place, size) if found is None else found

    def function_names(self, module: Module, places: Iterable[int]) -> list[str]:
        """Only the function that holds each place, for which no line table is read."""
        return self._native.function_names(_fields(module), list(places))

    def module_name(self, module: Module) -> str:
        """The base name of its file, or what its label gives."""
        if module.blob:
            return os.path.basename(module.path)
        return self.place(module, 0).frames[0].module

    def extent(self, module: Module, place: int) -> Extent:
        """How far around a place its function's name holds."""
        return Extent(*self._native.extents(_fields(module), [place])[0])

    def symbols(self, module: Module) -> list[Symbol]:
        """The module's symbols and those of its debug file, by address, each once."""
        return [Symbol(*fields) for fields in dict.fromkeys(self._native.symbols(_fields(module)))]

    def inlined_calls(self, module: Module, function: str) -> list[int]:
        """The places at which a function's inlined calls start. It reads all debug information."""
        return self._native.inlined_calls(_fields(module), os.fsencode(function))

    def stacks(self, past_main: bool = False, view: View = View.PYTHON) -> Stacks:
        """A reader for the table of stacks of one replay."""
        return Stacks(self._native, past_main, view)


def _fields(module: Module) -> tuple[int, bytes, bool]:
    path = module.path.encode(errors="surrogateescape")
    return module.blob, path, module.is_program
