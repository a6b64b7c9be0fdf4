"""A profile with details as the gmon.out that gprof reads: see <sys/gmon_out.h>."""

from __future__ import annotations

import struct
from array import array
from collections import Counter
from typing import Callable, Iterator, NamedTuple

from usample.errors import Error, UsageError
from usample.exact.details import Location
from usample.exact.model import Profile
from usample.exact.places import Places
from usample.recording import Recording

_HEADER = struct.pack("<4sI12x", b"gmon", 1)
_HISTOGRAM = struct.Struct("<BQQII15sc")
_ARC = struct.Struct("<BQQI")
_HISTOGRAM_TAG, _ARC_TAG = 0, 1
# gprof works in units of two bytes.
_BIN_BYTES = 2
_LARGEST_IN_RECORD = 0xFFFF
_LARGEST_ARC = 0xFFFFFFFF
_MOST_REPEATS = 1000
# A record covers this many bins, so that only the hot ones are written again and again.
_BINS_IN_RECORD = 16
# What gprof shows as a second: the least of these that leaves totals of at most five digits.
_DIMENSIONS = [(1, b"instrs"), (10**3, b"Kinstr"), (10**6, b"Minstr"), (10**9, b"Ginstr")]

_Test = Callable[[Location], bool]


class Gmon(NamedTuple):
    """The file, and what the user should know of it."""

    content: bytes
    notes: list[str]


def _program(profile: Profile) -> set[int]:
    """The numbers of the modules that are the program."""
    programs = {number for number, each in enumerate(profile.modules) if each.is_program}
    if len({profile.modules[number].blob for number in programs}) > 1:
        raise UsageError("gmon holds one program; choose one with --process (see `usample info`)")
    return programs


def _histograms(bins: Counter[int], rate: int, dimension: bytes) -> Iterator[bytes]:
    letter = dimension[:1]
    for first in sorted({index - index % _BINS_IN_RECORD for index in bins}):
        counts = [bins[first + offset] for offset in range(_BINS_IN_RECORD)]
        low, high = first * _BIN_BYTES, (first + _BINS_IN_RECORD) * _BIN_BYTES
        head = _HISTOGRAM.pack(_HISTOGRAM_TAG, low, high, _BINS_IN_RECORD, rate, dimension, letter)
        while any(counts):
            part = array("H", (min(count, _LARGEST_IN_RECORD) for count in counts))
            counts = [count - written for count, written in zip(counts, part)]
            yield head + part.tobytes()


def _arcs(profile: Profile, places: Places, is_own: _Test) -> Iterator[bytes]:
    arcs: Counter[tuple[int, int]] = Counter()
    for site in profile.sites:
        if is_own(site.location) and is_own(site.destination):
            start, end = places.positions([site.location, site.destination])
            arcs[start[0], end[0]] += site.calls
    for (source, destination), calls in sorted(arcs.items()):
        for done in range(0, calls, _LARGEST_ARC):
            yield _ARC.pack(_ARC_TAG, source, destination, min(calls - done, _LARGEST_ARC))


def gmon(recording: Recording, profile: Profile) -> Gmon:
    """The program's own instructions and calls. gprof knows nothing of libraries."""
    program = _program(profile)
    places = Places(recording, profile)

    def is_own(location: Location) -> bool:
        """gprof would take a stub for a part of _init."""
        return location.module in program and not places.is_in_plt(location)

    counts: Counter[int] = Counter()
    for row in profile.rows:
        if row in profile.details.by_row and is_own(profile.details.first_location(row)):
            instructions = profile.details.instructions(row)
            for instruction, (address, _, _) in zip(instructions, places.positions(instructions)):
                counts[address // _BIN_BYTES] += instruction.events[0]
    if not counts:
        raise Error("none of the program's own code ran in that part, and gmon has no libraries")

    total = sum(counts.values())
    scale = 1
    while max(counts.values()) // scale > _MOST_REPEATS * _LARGEST_IN_RECORD:
        scale *= 10
    fitting = (each for each in _DIMENSIONS if total < each[0] * 10**5)
    size, dimension = next(fitting, _DIMENSIONS[-1])
    bins = Counter({index: (count + scale // 2) // scale for index, count in counts.items()})
    records = [*_histograms(bins, max(1, size // scale), dimension)]
    records += _arcs(profile, places, is_own)
    notes = []
    if total < profile.total:
        share = 100 * (profile.total - total) / profile.total
        notes.append(f"gmon holds only the program's own code; {share:.1f}% ran outside it")
    return Gmon(_HEADER + b"".join(records), notes)
