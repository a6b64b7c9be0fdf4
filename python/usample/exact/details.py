"""A profile's instructions and jumps. There may be millions, so they stay packed until needed."""

from __future__ import annotations

from array import array
from collections import defaultdict
from itertools import chain
from typing import TYPE_CHECKING, Iterator, NamedTuple, Sequence

from usample import _native
from usample.names import Module, Names
from usample.recording import Recording
from usample.rows import malformed, summed

if TYPE_CHECKING:
    from usample.exact.model import Row

# As in the row instruction_costs.
_WORD = 8
_KEY_WORDS, _HEAD_WORDS = 2, 3
_JUMP_KEY_WORDS, _JUMP_WORDS = 3, 4
_LONGEST_INSTRUCTION = 15
_IS_BRANCH = 1 << 8


class Location(NamedTuple):
    """A place in one of Profile.modules. Module 0 is nowhere."""

    module: int
    place: int


class Instruction(NamedTuple):
    """An instruction that ran."""

    module: int
    place: int
    code: bytes
    row: Row
    is_branch: bool  # A conditional one.
    taken: int
    events: Sequence[int]  # For each of EVENTS; or only its count, without a simulation.


class Packed(NamedTuple):
    """Instructions of one row in one module, as in the row instruction_costs."""

    module: int
    event_count: int
    counts: bytes | memoryview
    jumps: bytes | memoryview = b""
    code: bytes = b""

    @property
    def words(self) -> int:
        """For each instruction."""
        return _HEAD_WORDS + self.event_count


def _records(data: bytes | memoryview, words: int) -> Iterator[tuple[int, ...]]:
    return zip(*[iter(memoryview(data).cast("Q"))] * words)


def _added_up(parts: Sequence[Packed]) -> Packed:
    if len(parts) == 1:
        return parts[0]
    counts = b"".join(each.counts for each in parts)
    jumps = b"".join(each.jumps for each in parts)
    return parts[0]._replace(
        counts=_native.add_up_records(counts, _KEY_WORDS, parts[0].words),
        jumps=_native.add_up_records(jumps, _JUMP_KEY_WORDS, _JUMP_WORDS),
    )


class Details:
    """`numbers` lead from the modules in what is packed to those of the profile."""

    def __init__(self, recording: Recording, modules: Sequence[Module], numbers: Sequence[int]):
        self._names = Names(recording)
        self._modules = modules
        self.numbers = numbers
        self.by_row: dict[Row, list[Packed]] = {}

    def add(self, row: Row, parts: Sequence[Packed]) -> None:
        """What any slices and processes have sent."""
        own = self.by_row.setdefault(row, [])
        alike = defaultdict(list)
        for part in parts:
            rest = len(part.counts) % (part.words * _WORD) + len(part.jumps) % (_JUMP_WORDS * _WORD)
            if rest or not part.counts or not part.event_count or part.module >= len(self.numbers):
                raise malformed()
            if part.code:
                own.append(part)
            else:
                alike[part.module, part.event_count].append(part)
        own += map(_added_up, alike.values())

    def add_sum(self, row: Row, location: Location, events: Sequence[int]) -> None:
        """Costs that are no single instruction's."""
        counts = array("Q", [location.place, 0, 0, *events]).tobytes()
        self.add(row, [Packed(self.numbers.index(location.module), len(events), counts)])

    def _code(self, part: Packed, places: list[int], lengths: list[int]) -> list[bytes]:
        content, starts = part.code, [0]
        module = self._modules[self.numbers[part.module]]
        if content:
            for length in lengths:
                starts.append(starts[-1] + length)
        elif module.blob:
            start, end = min(places), max(place + size for place, size in zip(places, lengths))
            content = self._names.code(module, start, end - start)
            starts = [place - start for place in places]
        else:
            return [b""] * len(places)
        return [content[start:start + length] for start, length in zip(starts, lengths)]

    def _unpacked(self, row: Row, part: Packed) -> Iterator[Instruction]:
        module, records = self.numbers[part.module], list(_records(part.counts, part.words))
        places = [each[0] for each in records]
        lengths = [each[1] & _LONGEST_INSTRUCTION for each in records]
        for each, code in zip(records, self._code(part, places, lengths)):
            yield Instruction(module, each[0], code, row, each[1] >= _IS_BRANCH, each[2], each[3:])

    def instructions(self, row: Row) -> list[Instruction]:
        """By module and place."""
        parts = self.by_row.get(row, [])
        if len(parts) == 1 and not parts[0].code:
            return list(self._unpacked(row, parts[0]))
        merged: dict[tuple[int, int, bytes], Instruction] = {}
        for each in chain.from_iterable(self._unpacked(row, part) for part in parts):
            if same := merged.get(each[:3]):
                events = summed(same.events, each.events)
                each = each._replace(taken=same.taken + each.taken, events=events)
            merged[each[:3]] = each
        return [merged[key] for key in sorted(merged)]

    def first_location(self, row: Row) -> Location:
        """Of a row that has instructions."""
        return min(
            Location(self.numbers[part.module], next(_records(part.counts, 1))[0])
            for part in self.by_row[row]
        )

    def jumps(self, row: Row) -> dict[Location, dict[Location, int]]:
        """How often each of its instructions went to each place."""
        jumps: dict[Location, dict[Location, int]] = defaultdict(dict)
        for part in self.by_row.get(row, []):
            for site, module, place, times in _records(part.jumps, _JUMP_WORDS):
                if module >= len(self.numbers):
                    raise malformed()
                counts = jumps[Location(self.numbers[part.module], site)]
                destination = Location(self.numbers[module], place)
                counts[destination] = counts.get(destination, 0) + times
        return jumps
