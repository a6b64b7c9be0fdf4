"""The heap over time, at its peak, and by the places that allocate."""

from __future__ import annotations

import functools
import os
import re
from itertools import compress
from operator import attrgetter
from typing import Hashable, Iterable, NamedTuple, Sequence

from usample.heap.own_allocator import HEAP
from usample.heap.survey import LITTLE_BYTES, Call, Survey
from usample.names import Frame, Stacks
from usample.rows import TableRow, module_of

# A site is the first frame outside the containers and allocators of C++ and Rust.
_LIBRARY_PREFIXES = (
    "std::", "__gnu_cxx::", "operator new", "alloc::", "core::", "hashbrown::", "__rustc::",
    "__rust_", "__rdl_",
)
# Python's own modules, and what ctypes calls through.
_PYTHON_HELPERS = re.compile(r"/lib-dynload/[^/]*$|/libffi[-.][^/]*$")
_INTERPRETER_ROLES = (1, 2)  # As `enum frame_role`.
_LOADERS_WRAPPERS = ("malloc", "calloc", "realloc")
_NO_FRAME = Frame("[unknown]", "", "", 0, "", 0, 0, False)


class Point(NamedTuple):
    """The bytes that are live at a time."""

    time: int
    heap_bytes: int
    stack_bytes: int

    @property
    def bytes(self) -> int:
        return self.heap_bytes + self.stack_bytes


class Counts(NamedTuple):
    """Of some allocations: those made in the range, and those live at the peak and at the end."""

    allocated_bytes: int = 0
    allocations: int = 0
    temporary_bytes: int = 0
    temporary_allocations: int = 0
    peak_bytes: int = 0
    peak_blocks: int = 0
    live_bytes: int = 0
    live_blocks: int = 0


def total(counts: Iterable[tuple[int, ...]]) -> Counts:
    return Counts(*map(sum, zip(*counts)))


class Origin(NamedTuple):
    """All that was allocated with one stack."""

    first: Call
    counts: Counts


class AllocationSite(NamedTuple):
    """All that one line allocated."""

    frame: Frame
    first: Call
    counts: Counts


class SizeClass(NamedTuple):
    """Allocations of more than half of `up_to` bytes, and at most that."""

    up_to: int
    allocations: int
    bytes: int


class _OuterPart(NamedTuple):
    """A stack as far in as its site, which is the last of the frames."""

    outside: int
    frames: Sequence[Frame]


@functools.lru_cache(maxsize=1 << 14)
def _is_own(function: str) -> bool:
    # The name of a Rust method starts with its type.
    name = function.lstrip("<&")
    is_library = name.startswith(_LIBRARY_PREFIXES) or name in _LOADERS_WRAPPERS
    return not is_library and " as alloc::" not in name


def _modules_of_python(survey: Survey) -> set[str]:
    """The base names of the files that allocate on behalf of Python code."""
    modules = [module_of(row.file) for row in survey.tables["stack_module"]]
    if all(module.blob for module in modules):
        return set()
    frames = survey.tables["stack_frame"]
    interpreters = {frame.module for frame in frames if frame.role in _INTERPRETER_ROLES}
    return {
        os.path.basename(module.file)
        for number, module in enumerate(modules, 1)
        if number in interpreters or (interpreters and _PYTHON_HELPERS.search(module.file))
    }


class _SiteFinder:
    """Finds the innermost frame that is the program's own, and in none of some modules."""

    def __init__(self, stacks: Stacks, skipped: Iterable[str] = ()) -> None:
        self._stacks = stacks
        self._skipped = {"", *skipped}
        self._parts: dict[int, _OuterPart | None] = {0: None}

    def _is_site(self, frame: Frame) -> bool:
        return frame.module not in self._skipped and _is_own(frame.function)

    def find(self, stack: int) -> _OuterPart | None:
        passed = []
        while stack not in self._parts:
            frames, outside = self._stacks.innermost(stack)
            while frames and not self._is_site(frames[-1]):
                frames.pop()
            if frames:
                self._parts[stack] = _OuterPart(outside, frames)
            else:
                passed.append(stack)
                stack = outside
        found = self._parts[stack]
        for inner in passed:
            self._parts[inner] = found
        return found


class Heap:
    """One process's heap."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.process = survey.process
        course = survey.tables.only("heap_course")
        self.peak, self.end = Point(*course.peak), Point(*course.end)
        slices = [Point(*point) for point in course.slices]
        # The highest point of each slice of time, and the end.
        self.points = slices + [self.end] * (slices[-1:] != [self.end])
        self._rows = survey.tables["heap_site"]
        self.counts = total(row.counts for row in self._rows)
        self._native_sites = _SiteFinder(survey.stacks)
        skipped = _modules_of_python(survey)
        self._python_sites = _SiteFinder(survey.stacks, skipped) if skipped else None

    def _origin(self, row: TableRow) -> Origin:
        return Origin(Call(self.survey, *row.first), Counts(*row.counts))

    def origins(self, *fields: str) -> list[Origin]:
        """Those in whose counts one of the fields is not 0."""
        columns = zip(*(map(attrgetter(f"counts.{each}"), self._rows) for each in fields))
        return [self._origin(row) for row in compress(self._rows, map(any, columns))]

    def largest_origins(self, field: str, to_sites: bool = False) -> list[Origin]:
        """By that field. Stacks that have the same lines, perhaps only to their sites, are one."""
        identity = self._identity_to_site if to_sites else Call.identity
        alike: dict[Hashable, list[Origin]] = {}
        for origin in self.origins(field):
            alike.setdefault(identity(origin.first), []).append(origin)
        merged = [
            Origin(group[0].first, total(origin.counts for origin in group))
            for group in alike.values()
        ]
        return sorted(merged, key=lambda origin: -int(getattr(origin.counts, field)))

    def shares(self) -> dict[Point, list[tuple[int, int]]]:
        """At the peak, the end and a few more points: each stack that holds bytes, with them."""
        shares: dict[Point, list[tuple[int, int]]] = {}
        for row in self.survey.tables["heap_share"]:
            shares.setdefault(Point(*row.point), []).append((row.stack, row.bytes))
        for last, field in ((self.end, "live_bytes"), (self.peak, "peak_bytes")):
            origins = self.origins(field)
            shares[last] = [(first.stack, getattr(counts, field)) for first, counts in origins]
        return shares

    def truncated_allocations(self) -> int:
        origins = (self._origin(row) for row in self._rows if row.first.truncation)
        return sum(each.counts.allocations for each in origins if each.first.is_truncated())

    def _outer_part(self, stack: int) -> _OuterPart:
        innermost = self.survey.stacks.innermost
        callers = innermost(stack)[1]
        found = self._python_sites.find(callers) if self._python_sites else None
        # Outside an interpreter that runs no Python code, there may be only what started it.
        if not found or found.frames[-1].module.startswith("libc.so"):
            found = self._native_sites.find(callers)
        if found:
            return found
        frames, outside = innermost(callers)
        return _OuterPart(outside, frames or [_NO_FRAME])

    def frames_to_site(self, call: Call) -> list[Frame]:
        """The call's stack from the outermost frame inward, as far as its site."""
        outside, frames = self._outer_part(call.stack)
        return [*self.survey.root, *self.survey.stacks.frames(outside), *frames]

    def _identity_to_site(self, call: Call) -> Hashable:
        outside, frames = self._outer_part(call.stack)
        return self.survey.stacks.identity(outside), *(frame[:4] for frame in frames)

    def sites(self) -> list[AllocationSite]:
        """A line may have several, one for each of its calls."""
        by_frame: dict[Frame, list[TableRow]] = {}
        for row in self._rows:
            by_frame.setdefault(self._outer_part(row.first.stack).frames[-1], []).append(row)
        return [
            AllocationSite(frame, self._origin(min(rows)).first, total(row.counts for row in rows))
            for frame, rows in by_frame.items()
        ]


class HeapProfile:
    """The heaps of some processes. Each has its own peak, and `highest` the highest.

    Those peaks come at different times, so their sum was never live. The profile's is `highest`'s.
    """

    def __init__(self, surveys: Iterable[Survey]) -> None:
        self.heaps = [Heap(survey) for survey in surveys]
        self.highest = max(self.heaps, key=lambda heap: heap.peak.bytes)
        self.lacks_past = any(heap.survey.lacks_past for heap in self.heaps)
        self.counts = total(self.part_of(heap, heap.counts) for heap in self.heaps)

    def part_of(self, heap: Heap, counts: Counts) -> Counts:
        """What some counts of one heap add to those of the profile."""
        return counts if heap is self.highest else counts._replace(peak_bytes=0, peak_blocks=0)

    def notes(self, counts_pages: bool) -> list[str]:
        notes = []
        cut = sum(heap.truncated_allocations() for heap in self.heaps)
        if cut:
            notes.append(f"the stacks of {cut:,} allocations are truncated; see docs/stacks.md")
        apart = max(heap.survey.status.mapped_apart for heap in self.heaps)
        if not counts_pages and apart > max(LITTLE_BYTES, self.highest.peak.bytes):
            notes.append(
                f"up to {apart:,} bytes more were mapped without the allocator; --pages counts "
                "them, and --alloc-fn follows a program's own allocator"
            )
        elif not any(self.counts):
            notes.append("nothing was allocated; --alloc-fn follows a program's own allocator")
        return notes

    def sites(self) -> list[AllocationSite]:
        """By the bytes that they allocated."""
        by_line: dict[tuple[str, str, str, int], list[AllocationSite]] = {}
        for heap in self.heaps:
            for site in heap.sites():
                part = site._replace(counts=self.part_of(heap, site.counts))
                by_line.setdefault(site.frame[:4], []).append(part)
        sites = [
            group[0]._replace(counts=total(site.counts for site in group))
            for group in by_line.values()
        ]
        return sorted(sites, key=lambda site: site.counts, reverse=True)

    def sizes(self) -> list[SizeClass]:
        """From the lowest class that has an allocation to the highest."""
        classes = [SizeClass(2**power, 0, 0) for power in range(65)]
        for row in HEAP.add_up("size_class", (heap.survey.tables for heap in self.heaps)):
            classes[row.power] = SizeClass(2**row.power, row.amount.blocks, row.amount.bytes)
        used = [index for index, each in enumerate(classes) if each.allocations]
        return classes[used[0]:used[-1] + 1] if used else []
