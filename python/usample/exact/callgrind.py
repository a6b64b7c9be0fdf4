"""A profile with details in the formats of Callgrind and Cachegrind."""

from __future__ import annotations

import shlex
from collections import defaultdict
from itertools import zip_longest
from operator import itemgetter
from typing import Callable, Iterator, Sequence

from usample import __version__
from usample.exact.details import Instruction, Location
from usample.exact.model import CACHES, EVENTS, Profile, Row, CallSite
from usample.exact.places import Places
from usample.names import Position
from usample.output import printable
from usample.recording import Recording

_UNKNOWN = "???"


def _text_of(position: Position) -> str:
    return f"{position[0]:#x} {position[2]}"


def _counts_writer(profile: Profile) -> Callable[[Sequence[int]], str]:
    """It writes the events that were counted."""
    fields = (f"{{0[{EVENTS.index(event)}]}}" for event in profile.question.events)
    return " ".join(fields).format


def _descriptions(profile: Profile) -> str:
    shapes = [str(geometry) for geometry in profile.geometries] or [""] * len(CACHES)
    return "".join(f"desc: {cache} cache: {shape}\n" for cache, shape in zip(CACHES, shapes))


def _command(profile: Profile) -> str:
    process = profile.spans[0].process
    return f"cmd: {printable(shlex.join(process.command) or process.name)}\n"


def _total(costs: list[Sequence[int]]) -> Sequence[int]:
    return costs[0] if len(costs) == 1 else [sum(each) for each in zip_longest(*costs, fillvalue=0)]


def cachegrind(recording: Recording, profile: Profile) -> Iterator[str]:
    """Self costs by file, function and line."""
    places, counts = Places(recording, profile), _counts_writer(profile)
    yield _descriptions(profile) + _command(profile)
    yield f"events: {' '.join(profile.question.events)}\n"
    for row in profile.rows:
        files: dict[str, dict[int, list[Sequence[int]]]] = defaultdict(lambda: defaultdict(list))
        instructions = profile.details.instructions(row)
        for instruction, (_, file, line) in zip(instructions, places.positions(instructions)):
            files[file or _UNKNOWN][line].append(instruction.events)
        for file, lines in files.items():
            text = "".join(f"{line} {counts(_total(lines[line]))}\n" for line in sorted(lines))
            yield f"fl={file}\nfn={row.name}\n{text}"
    yield f"summary: {counts(profile.events)}\n"


class _Callgrind:
    def __init__(self, recording: Recording, profile: Profile) -> None:
        self._profile = profile
        self._places = Places(recording, profile)
        self._counts = _counts_writer(profile)
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)
        self._homes: dict[Row, tuple[str, str]] = {}
        self._file = _UNKNOWN
        self._sites: dict[Row, list[CallSite]] = defaultdict(list)
        self._entries: dict[Row, Location] = {}
        for site in profile.sites:
            self._sites[site.caller].append(site)
            self._entries[site.callee] = site.destination

    def _name(self, key: str, kind: str, name: str) -> str:
        """A name is spelled out once, and then goes by its number."""
        numbers = self._numbers[kind]
        if name in numbers:
            return f"{key}=({numbers[name]})\n"
        numbers[name] = len(numbers) + 1
        return f"{key}=({numbers[name]}) {printable(name)}\n"

    def _positions(self, locations: list[Location]) -> list[Position]:
        found = self._places.positions(locations)
        return [at if each.module else (0, "", 0) for each, at in zip(locations, found)]

    def _home(self, row: Row) -> tuple[str, str]:
        """Its object and file, by which readers tell functions of one name apart."""
        if row not in self._homes:
            location = self._entries.get(row, Location(0, 0))
            if row in self._profile.details.by_row:
                location = self._profile.details.first_location(row)
            file = self._places.frames(location)[0].file if location.module else ""
            path = self._profile.modules[location.module].file
            self._homes[row] = (path or _UNKNOWN, file or _UNKNOWN)
        return self._homes[row]

    def _move_to(self, file: str) -> str:
        if file == self._file:
            return ""
        self._file = file
        return self._name("fi", "file", file)

    def _jump(self, instruction: Instruction, count: int, target: Position) -> str:
        file = target[1] or _UNKNOWN
        move = self._name("jfi", "file", file) if file != self._file else ""
        if instruction.is_branch:
            return f"{move}jcnd={count}/{instruction.events[0]} {_text_of(target)}\n"
        return f"{move}jump={count} {_text_of(target)}\n"

    def _instructions(self, row: Row) -> Iterator[str]:
        instructions = self._profile.details.instructions(row)
        positions = self._places.positions(instructions)
        own = dict(zip(map(itemgetter(0, 1), instructions), positions))
        jumps = self._profile.details.jumps(row)
        for instruction, position in zip(instructions, positions):
            move, here = self._move_to(position[1] or _UNKNOWN), _text_of(position)
            yield f"{move}{here} {self._counts(instruction.events)}\n"
            if instruction.taken:
                for destination, count in sorted(jumps.get(Location(*instruction[:2]), {}).items()):
                    # Any other is a call, or its destination has yet to run.
                    if target := own.get(destination):
                        yield f"{self._jump(instruction, count, target)}{here}\n"

    def _calls(self, row: Row) -> Iterator[str]:
        sites = sorted(self._sites[row], key=lambda site: (site.location.place, site.callee.name))
        starts = self._positions([site.location for site in sites])
        ends = self._positions([site.destination for site in sites])
        for site, start, end in zip(sites, starts, ends):
            path, file = self._home(site.callee)
            yield self._move_to(start[1] or _UNKNOWN)
            if path != self._home(row)[0]:
                yield self._name("cob", "object", path)
            # callgrind_annotate shortens the paths in its folder, but not those that it reads here.
            if file != self._file:
                yield self._name("cfi", "file", file)
            yield self._name("cfn", "function", site.callee.name)
            # The format has no way to say that a call began before the range.
            yield f"calls={max(site.calls, 1)} {_text_of(end)}\n"
            yield f"{_text_of(start)} {self._counts(site.events)}\n"

    def _function(self, row: Row) -> str:
        path, self._file = self._home(row)
        head = "\n" + self._name("ob", "object", path)
        head += self._name("fl", "file", self._file) + self._name("fn", "function", row.name)
        return "".join([head, *self._instructions(row), *self._calls(row)])

    def write(self) -> Iterator[str]:
        profile = self._profile
        yield f"# callgrind format\nversion: 1\ncreator: usample-{__version__}\n"
        yield f"pid: {profile.spans[0].process.pid}\n{_command(profile)}part: 1\n\n"
        yield f"{_descriptions(profile)}\npositions: instr line\n"
        yield f"events: {' '.join(profile.question.events)}\n"
        yield f"summary: {self._counts(profile.events)}\n"
        yield from map(self._function, profile.rows)
        yield f"\ntotals: {self._counts(profile.events)}\n"


def callgrind(recording: Recording, profile: Profile) -> Iterator[str]:
    """Self costs by instruction and line, jumps, and each call site's inclusive cost."""
    return _Callgrind(recording, profile).write()
