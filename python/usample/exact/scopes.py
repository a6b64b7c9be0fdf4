"""Answers a replay's questions about what its code belongs to: native/exchange/costs.h."""

from __future__ import annotations

import os
from collections import defaultdict
from functools import cache
from threading import Lock
from typing import Iterator, Sequence
from weakref import WeakKeyDictionary

from usample.exact.evaluators import HIDDEN, Evaluators
from usample.exact.model import Question, Row
from usample.names import Extent, Module, Names
from usample.patterns import optional_pattern
from usample.recording import Recording
from usample.rows import Contract, TableRow, is_row, malformed, module_of

COSTS = Contract("costs")
LABELS = ["", "[signal]", "[truncated]", "[deeper calls]", "[small calls]"]

_FOCUSED, _IGNORED, _WATCHED = 1, 2, 4
_GROWTH_TO_JOIN = 1.01
_PROGRAM = "[program]"
# Like a PLT stub, each of these only passes a call on.
_THUNKS = ("__x86_indirect_thunk", "__llvm_retpoline_")


class _Answers:
    """The encoded extents of one module, by their places."""

    def __init__(self) -> None:
        self.rows: dict[int, bytes] = {}
        self._joined = b""
        self._joined_count = 0

    def most(self) -> bytes:
        """In order. Joining takes time and memory, so the latest few may be missing."""
        if len(self.rows) > self._joined_count * _GROWTH_TO_JOIN:
            self._joined = b"".join(self.rows[place] for place in sorted(self.rows))
            self._joined_count = len(self.rows)
        return self._joined


class Scopes:
    """Numbers the rows and modules of one profile, for all its replays."""

    def __init__(self, recording: Recording, question: Question) -> None:
        self._names = Names(recording)
        self._module_name = cache(self._names.module_name)
        self._question = question
        self._focus = optional_pattern(question.focus)
        self._ignore = optional_pattern(question.ignore)
        self._evaluators = Evaluators(question.native)
        self._lock = Lock()
        self.rows = [Row(label, "") for label in LABELS]
        self.modules = [Module(0, "")]
        self.mains: set[Row] = set()
        self.python_rows: set[Row] = set()
        self.evaluator_rows: set[Row] = set()  # The nameless row stands for hidden ones.
        self.functions_seen: set[str] = set()
        self.has_focused = False
        self.is_in_use = False  # By `scopes_for`, and for a profile that is not finished.
        self._row_numbers: dict[tuple[str, str, str, int], int] = {}
        self._module_numbers: dict[Module, int] = {}
        self._function_numbers: dict[tuple[str, int, int], int] = {}
        self._scope_numbers: dict[tuple[int, ...], int] = {}
        self._answers: dict[Module, _Answers] = defaultdict(_Answers)

    def answer(self, question: TableRow) -> bytes:
        """The scopes of all the places in a question."""
        if is_row(question, "python_evaluator"):
            self._evaluators.add(module_of(question.module), question.bounds)
            return b""
        if is_row(question, "known_scopes_question"):
            with self._lock:
                return self._answers[module_of(question.module)].most()
        if not is_row(question, "scope_question"):
            raise malformed()
        with self._lock:
            return b"".join(self._describe(module_of(question.module), question.places))

    def fits(self, question: Question) -> bool:
        """Whether that would get the same answers."""
        own = self._question
        return own == question._replace(time=own.time, geometries=own.geometries)

    def sort_modules(self) -> list[int]:
        """After the last answer: orders them as no race can change. Gives the new numbers."""
        self.is_in_use = False
        asked = self.modules[1:]
        self.modules[1:] = sorted(asked)
        numbers = {module: number for number, module in enumerate(self.modules)}
        return [0, *(numbers[module] for module in asked)]

    def _describe(self, module: Module, places: Sequence[int]) -> Iterator[bytes]:
        number = self._module_numbers.setdefault(module, len(self.modules))
        if number == len(self.modules):
            self.modules.append(module)
        known_end = 0
        for place in places:
            if place < known_end:
                continue
            extent, functions, files = self._look_up(module, place)
            functions, files = self._evaluators.simplify(module, place, functions, files)
            known_end = extent.place + extent.size
            levels = [self._level(module, place, *each) for each in zip(functions, files)]
            row = self.rows[levels[0] >> 8]
            if self._evaluators.marks(module, functions[0]):
                self.evaluator_rows.add(row)
            elif not module.blob and self._module_name(module):
                self.python_rows.add(row)
            identity = (functions[0], number, levels[0])
            function = self._function_numbers.setdefault(identity, len(self._function_numbers) + 1)
            is_stub = extent.is_in_plt or functions[0].startswith(_THUNKS)
            scope = self._scope_numbers.setdefault((function, *levels), len(self._scope_numbers))
            answer = COSTS.encode(
                "scope_answer",
                module=number,
                place=extent.place,
                size=extent.size,
                starts_function=extent.starts_function,
                is_stub=is_stub,
                scope=scope,
                function=function,
                levels=levels,
            )
            # With inlines there is an answer for each instruction, which are too many to keep.
            if module.blob and not self._question.inlines:
                self._answers[module].rows[extent.place] = answer
            yield answer

    def _look_up(self, module: Module, place: int) -> tuple[Extent, list[str], list[str]]:
        """Where the answer holds; then the functions there, inward, and their files."""
        extent = self._names.extent(module, place)
        if not self._question.inlines and self._question.by != "file":
            return extent, self._names.function_names(module, [place]), [""]
        frames = self._names.place(module, place if self._question.inlines else extent.place).frames
        if not self._question.inlines:
            frames = frames[:1]
        elif self._names.place(module, extent.place).frames[0].line or frames[0].line:
            starts_function = extent.starts_function and place == extent.place
            extent = Extent(place, 1, starts_function, extent.is_in_plt)
        files = [frame.declared_file or frame.file for frame in frames]
        return extent, [frame.function for frame in frames], files

    def _row_key(self, module: Module, function: str, file: str) -> tuple[str, str]:
        by, comparable = self._question.by, self._question.comparable
        base_name = self._module_name(module)
        if comparable and module.is_program:
            if function.startswith(f"{base_name}+0x"):
                function = _PROGRAM + function[len(base_name):]
            base_name = _PROGRAM
        name = function
        if by == "module" or (by == "file" and not file):
            name = base_name or "[generated code]"
        elif by == "file":
            name = os.path.basename(file) if comparable else file
        return name, "" if comparable else base_name

    def _python_start(self, module: Module, place: int) -> tuple[str, int]:
        """A Python function's file and first line, where those of one name have a row each."""
        question = self._question
        if module.blob or question.by != "function" or question.comparable or question.details:
            return "", 0
        frame = self._names.place(module, place).frames[0]
        return (frame.file, frame.line) if frame.module else ("", 0)

    def _level(self, module: Module, place: int, function: str, file: str) -> int:
        marks = self._evaluators.marks(module, function)
        if marks & HIDDEN:
            return marks
        self.functions_seen.add(function)
        key = (*self._row_key(module, function, file), *self._python_start(module, place))
        number = self._row_numbers.setdefault(key, len(self.rows))
        if number == len(self.rows):
            self.rows.append(Row(*key))
        if key[0] == "main" and module.is_program:
            self.mains.add(self.rows[number])
        marks |= _WATCHED if function in self._question.watched else 0
        if self._focus and self._focus.search(function):
            marks |= _FOCUSED
            self.has_focused = True
        if self._ignore and self._ignore.search(function):
            marks |= _IGNORED
        return number << 8 | marks


_begun: WeakKeyDictionary[Recording, Scopes] = WeakKeyDictionary()


def begin_scopes(recording: Recording, question: Question) -> Scopes:
    """For a follower, whose rows have their numbers. The next profile may go on with them."""
    scopes = _begun[recording] = Scopes(recording, question)
    return scopes


def scopes_for(recording: Recording, question: Question) -> Scopes:
    scopes = _begun.pop(recording, None)
    if not scopes or not scopes.fits(question):
        scopes = Scopes(recording, question)
    scopes.is_in_use = True
    return scopes
