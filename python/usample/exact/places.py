"""Source lines and addresses for a profile's instructions."""

from __future__ import annotations

from itertools import groupby
from operator import itemgetter
from typing import Iterable, Iterator, NamedTuple, Sequence

from usample.exact.details import Instruction, Location
from usample.exact.model import Profile, Row
from usample.names import Frame, Names, Position
from usample.recording import Recording


class Located(NamedTuple):
    """An instruction, its address as linked, and the functions there, inward."""

    instruction: Instruction
    address: int
    frames: Sequence[Frame]


class Places:
    """Looks up the places of one profile that has details."""

    def __init__(self, recording: Recording, profile: Profile) -> None:
        self._names = Names(recording)
        self._modules = profile.modules
        self._details = profile.details

    def frames(self, location: Location) -> Sequence[Frame]:
        """The function there, then those inlined into it."""
        return self._names.place(self._modules[location.module], location.place).frames

    def is_in_plt(self, location: Location) -> bool:
        """Whether the code there only passes calls on to a library."""
        return self._names.extent(self._modules[location.module], location.place).is_in_plt

    def locate(self, row: Row) -> Iterator[Located]:
        """A function's instructions, by address."""
        for module, group in groupby(self._details.instructions(row), lambda each: each.module):
            instructions = list(group)
            first = self.frames(Location(module, instructions[0].place))
            if first[0].file or first[0].declared_file:
                places = (each.place for each in instructions)
                found = self._names.places(self._modules[module], places)
                for instruction, place in zip(instructions, found):
                    yield Located(instruction, place.address, place.frames)
            else:  # Large programs mostly come without lines, and need not be searched for them.
                shift = first[0].address - instructions[0].place
                yield from (Located(each, each.place + shift, first) for each in instructions)

    def positions(self, locations: Iterable[Location | Instruction]) -> list[Position]:
        """Far sooner than `frames`, above all if those of a module come together."""
        found: list[Position] = []
        for module, group in groupby(locations, itemgetter(0)):
            found += self._names.positions(self._modules[module], map(itemgetter(1), group))
        return found

    def has_lines(self, row: Row) -> bool:
        """Whether the debug information covers a function that has instructions."""
        return bool(self.frames(self._details.first_location(row))[0].line)
