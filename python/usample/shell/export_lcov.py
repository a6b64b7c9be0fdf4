"""Line and branch coverage as an lcov tracefile, from the counts of native/analyses/coverage.c."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import accumulate, groupby, takewhile
from operator import itemgetter
from typing import Dict, Iterator, NamedTuple, Sequence, Tuple

from usample import _native
from usample.analysis import Analysis, Reach
from usample.errors import Error
from usample.kept_tables import kept_or_run
from usample.names import LineChain, Module, Names, Symbol
from usample.output import Progress
from usample.recording import Recording
from usample.rows import Contract, TableRow, module_of
from usample.shell.options import (
    add_debug_directories,
    add_jobs,
    chosen_output,
    chosen_recording,
    chosen_selection,
    deliver,
    divergence_first,
    tell,
)
from usample.sources import Sources
from usample.trace.values.dwarf import DW

_CONTRACT = Contract("coverage")
_ANALYSIS = Analysis(_CONTRACT, reach=Reach.SLICES, cost=5)
# As `enum flow`.
_ONWARD, _CALL, _BRANCH, _JUMP = range(4)
_SWITCH = re.compile(r"\s*switch\s*\(")
_CASE = re.compile(r"\s*(case\b.*|default\s*):\s*\{?\s*$")
_CONDITION = re.compile(r"\b(if|while|for)\b")
_TABLE_BOUND = re.compile(r"(?:cmp|sub)[bwlq]? \$(0x\w+)")
# As in `lea 0xed8(%rip), %rax` and `jmp 0x402008(,%rax,8)`.
_TABLE_PLACE = re.compile(r"(-?0x\w+)\((%rip|,%\w+,8)\)")

_ONLY_PACKED = "some sources are only packed in the recording, where genhtml does not look"

_Line = Tuple[str, int]
# How often control went from one basic block to another, by their first addresses.
_Flows = Dict[int, Dict[int, int]]


class _Instruction(NamedTuple):
    address: int
    end: int
    flow: int
    target: int


class _Counts:
    """What ran in one module, by linked addresses."""

    def __init__(self, code: Sequence[TableRow], jumps: Sequence[TableRow]) -> None:
        self.runs: Counter[int] = Counter()
        for row in code:
            for address in accumulate([row.address, *row.lengths[:-1]]):
                self.runs[address] += row.times
        self.jumps: dict[int, dict[int, int]] = defaultdict(dict)  # By the jump's end.
        self.arrivals: Counter[int] = Counter()
        for row in jumps:
            self.jumps[row.end][row.destination] = row.times
            self.arrivals[row.destination] += row.times

    def taken(self, instruction: _Instruction) -> int:
        return sum(self.jumps.get(instruction.end, {}).values())

    def fallen_into(self, address: int) -> int:
        return self.runs[address] - self.arrivals[address]

    def extra_returns(self, call: _Instruction) -> int:
        """`fork` and `setjmp` return more often than they are called."""
        return max(0, self.fallen_into(call.end) - self.runs[call.address])

    def exits(self, last: _Instruction) -> dict[int, int]:
        """Where control went from the end of a basic block."""
        exits = dict(self.jumps.get(last.end, {}))
        left = self.runs[last.address] - self.taken(last)
        # A call may not have returned.
        onward = min(left, self.fallen_into(last.end))
        if last.flow <= _BRANCH and onward > 0:
            exits[last.end] = onward
        return exits


def _table_targets(info: _native.DebugInfo, code: list[_Instruction]) -> set[int]:
    """Where the jump that ends the code can lead, by a table of addresses or of offsets."""
    count, table, width = 0, 0, 8
    for each in code:
        text = _native.disassemble(info.code(each.address, each.end - each.address), each.address)
        if bound := _TABLE_BOUND.match(text):
            count = int(bound[1], 16) + 1
        if place := _TABLE_PLACE.search(text):
            width = 4 if place[2] == "%rip" else 8
            table = int(place[1], 16) + (each.end if width == 4 else 0)
    data = info.code(table, count * width) if table else b""
    entries = memoryview(data[:len(data) // width * width]).cast("i" if width == 4 else "q")
    return {entry + (table if width == 4 else 0) for entry in entries}


def _ways_of_switch(
    info: _native.DebugInfo, code: list[_Instruction], counts: _Counts
) -> list[int]:
    """How often each case ran, however many comparisons and tables lead to them."""
    ways: Counter[int] = Counter()
    for index, each in enumerate(code):
        if each.flow in (_BRANCH, _JUMP):
            targets = {each.target} if each.target else _table_targets(info, code[:index + 1])
            ways.update(dict.fromkeys(targets, 0))
            ways.update(counts.jumps.get(each.end, {}))
    if code[-1].flow != _JUMP:
        ways[code[-1].end] += counts.runs[code[-1].address] - counts.taken(code[-1])
    return [times for to, times in sorted(ways.items()) if not code[0].address <= to < code[-1].end]


def _find_cycle(flows: _Flows, done: set[int]) -> list[int]:
    """Its first block is its last too. Blocks that lead to no cycle are added to `done`."""
    for start in flows:
        path = [] if start in done else [start]
        while path:
            onward = (to for to, times in flows[path[-1]].items() if times and to not in done)
            block = next(onward, None)
            if block is None:
                done.add(path.pop())
            elif block in path:
                return [*path[path.index(block):], block]
            else:
                path.append(block)
    return []


def _line_count(runs: dict[int, int], all_flows: _Flows) -> int:
    """Given the line's basic blocks: the entries from others, plus the loops among them."""
    flows = {
        block: {to: times for to, times in all_flows[block].items() if to in runs} for block in runs
    }
    count = sum(runs.values()) - sum(sum(exits.values()) for exits in flows.values())
    done: set[int] = set()
    while cycle := _find_cycle(flows, done):
        edges = list(zip(cycle, cycle[1:]))
        rounds = min(flows[block][to] for block, to in edges)
        for block, to in edges:
            flows[block][to] -= rounds
        count += rounds
    return count


def _line_counts(
    runs: dict[_Line, dict[int, int]], flows: _Flows, extra_returns: Counter[_Line]
) -> Iterator[tuple[_Line, int, bool]]:
    """gcov's rule: a basic block belongs to its last line in each file. A line that has none counts
    the runs of the blocks that it is part of. Also says whether it has any."""
    owners = {(line[0], block): line for line in sorted(runs) for block in runs[line]}
    for line, by_block in runs.items():
        own = {block: times for block, times in by_block.items() if owners[line[0], block] == line}
        # A range may start or end inside the line.
        most = max(by_block.values())
        count = _line_count(own, flows) if own and most else sum(by_block.values())
        yield line, max(max(count, most) - extra_returns[line], min(most, 1)), bool(own)


def _is_compilers_own(info: _native.DebugInfo, symbol: Symbol) -> bool:
    """As an implicit constructor is. A lambda, or a part such as `f._omp_fn.0`, is the user's."""
    entry = info.function_at(symbol.address)
    if not entry or "." in symbol.symbol or not info.attribute(entry, DW.AT_artificial, True):
        return False
    return not str(info.attribute(entry, DW.AT_name, True)).startswith("operator()")


def _only_inlined(chain: LineChain) -> LineChain:
    return ((chain[0][0], 0), *chain[1:])


class _Source:
    """One file's record. Copies of its code, such as a template's, add up."""

    def __init__(self) -> None:
        self.functions: Counter[tuple[int, str]] = Counter()
        self.lines: Counter[int] = Counter()
        # A line that is a whole lambda counts its calls, and not the code that passes through it.
        self.passes: Counter[int] = Counter()
        self.whole_functions: set[int] = set()
        # By line, the jump's number in it, and the way: 0 is on, and 1 is taken; or a case.
        self.branches: Counter[tuple[int, int, int]] = Counter()

    def describe(self, path: str) -> Iterator[str]:
        functions = sorted(self.functions.items())
        yield f"TN:\nSF:{path}\n"
        yield from (f"FN:{line},{name}\n" for (line, name), _ in functions)
        yield from (f"FNDA:{calls},{name}\n" for (_, name), calls in functions)
        yield f"FNF:{len(self.functions)}\nFNH:{len(+self.functions)}\n"
        reached = {key[:2] for key in +self.branches}
        for (line, jump, way), times in sorted(self.branches.items()):
            yield f"BRDA:{line},{jump},{way},{times if (line, jump) in reached else '-'}\n"
        yield f"BRF:{len(self.branches)}\nBRH:{len(+self.branches)}\n"
        lines = Counter({at: n for at, n in self.passes.items() if at not in self.whole_functions})
        lines.update(self.lines)
        yield from (f"DA:{line},{times}\n" for line, times in sorted(lines.items()))
        yield f"LF:{len(lines)}\nLH:{len(+lines)}\nend_of_record\n"


class _Coverage:
    """Goes through all the functions that have lines, whether or not they ran."""

    def __init__(self, recording: Recording, all_sources: bool) -> None:
        self._log = recording.log
        self._names = Names(recording)
        self._all_sources = all_sources
        self._files = Sources(recording)
        self._problems = recording.debug_problems
        self._exists = lru_cache(None)(self._has_copy)
        self._source_at = lru_cache(None)(self._find_source)
        self._text_of = lru_cache(None)(self._read_lines)
        self._statement_at = lru_cache(None)(self._read_statement)
        self.notes: dict[str, None] = {}
        self._sources: dict[str, _Source] = defaultdict(_Source)
        self.left_out: dict[str, None] = {}  # The names of modules, in order.

    def _has_copy(self, path: str) -> bool:
        return path in self._files.packed or os.path.isfile(path)

    def _read_lines(self, path: str) -> list[str]:
        try:
            return self._files.read(path).lines
        except Error:
            return []

    def _check_sources(self, module: Module) -> None:
        """Whatever reads the tracefile will take the sources from the disk."""
        for compiled in self._files.compiled(module):
            if os.path.normpath(compiled.path) not in self._sources:
                continue
            try:
                self.notes[self._files.read_from_disk(compiled.path, compiled).note] = None
            except Error:
                if compiled.path in self._files.packed:
                    self.notes[_ONLY_PACKED] = None

    def _is_wanted(self, path: str) -> bool:
        return bool(path) and (self._all_sources or self._exists(path))

    def add_module(self, module: Module, code: list[TableRow], jumps: list[TableRow]) -> None:
        symbols = self._names.symbols(module)
        functions = {each.address: each for each in symbols if each.size and not each.is_label}
        starts = self._names.places(module, (each.place for each in functions.values()))
        firsts = [start.frames[0] for start in starts]
        wanted = [each for each in zip(functions.values(), firsts) if self._is_wanted(each[1].file)]
        if len(wanted) < sum(bool(first.file) for first in firsts):
            self.left_out[os.path.basename(module.path)] = None
        if not wanted:
            return
        counts = _Counts(code, jumps)
        path = os.fsencode(module.path)
        info = _native.DebugInfo(self._log, module.blob, path, module.is_program)
        for symbol, first in wanted:
            decoded = _native.control_flow(info.code(symbol.address, symbol.size), symbol.address)
            instructions = list(map(_Instruction._make, decoded))
            shift = symbol.place - symbol.address
            chains = self._names.line_chains(module, [each[0] + shift for each in decoded])
            head = (first.declared_file or first.file, first.declared_line or first.line)
            if _is_compilers_own(info, symbol):
                chains, head = list(map(_only_inlined, chains)), (head[0], 0)
            if instructions:
                self._add_function(symbol, head, instructions, chains, counts)
                self._add_decisions(info, instructions, chains, counts)
        self._check_sources(module)

    def _shortcuts(
        self, code: list[_Instruction], lines: list[_Line], index: int, counts: _Counts
    ) -> int:
        """A statement such as `continue` is one jump. The parts of the condition before it may go
        straight to that jump's target: this is how often they did."""
        jump, (path, last) = code[index], lines[index - 1]
        if not jump.target or code[index - 1].flow != _BRANCH or lines[index] <= (path, last):
            return 0
        landing = bisect_left(code, (jump.target,))
        if lines[landing:landing + 1] == [lines[index]]:  # They are counted there.
            return 0
        text = self._text_of(path)
        above = range(min(last, len(text)), 0, -1)
        first = next((number for number in above if _CONDITION.search(text[number - 1])), last)
        condition = takewhile(
            lambda at: (path, first) <= lines[at] < lines[index], range(index - 2, -1, -1)
        )
        parts = (code[at] for at in condition if code[at].flow == _BRANCH)
        return sum(counts.taken(each) for each in parts if each.target == jump.target)

    def _add_function(
        self, symbol: Symbol, head: _Line, instructions: list[_Instruction],
        chains: list[LineChain], counts: _Counts,
    ) -> None:
        targets = {each.target for each in instructions if each.flow != _CALL}
        flows: _Flows = {}
        runs: dict[_Line, dict[int, int]] = defaultdict(dict)  # By line and basic block.
        block = symbol.address
        extra_returns: Counter[_Line] = Counter()
        outermost = list(map(itemgetter(0), chains))
        for index, (each, chain) in enumerate(zip(instructions, chains)):
            # Only a line's first instruction in a block counts.
            if each.address == block or chain is not chains[index - 1]:
                times = counts.runs.get(each.address, 0)
                if index and each.flow == _JUMP and len(chain) == 1:
                    times += self._shortcuts(instructions, outermost, index, counts)
                for line in chain:
                    runs[line].setdefault(block, times)
            before = instructions[index - 1]
            if before.flow == _CALL and index and outermost[index - 1] == outermost[index]:
                extra_returns[outermost[index]] += counts.extra_returns(before)
            ends_block = each.flow != _ONWARD or each.end in targets or each.end in counts.arrivals
            if ends_block or each is instructions[-1]:
                flows[block] = counts.exits(each)
                block = each.end

        loops = sum(exits.get(symbol.address, 0) for exits in flows.values())
        calls = max(0, counts.runs[symbol.address] - loops)
        if not symbol.is_cold_part and (source := self._source_of(head)):
            source.functions[head[1], symbol.symbol] += calls
            if head not in runs:
                source.lines[head[1]] += calls
        body = set(outermost) - {head}
        for line, times, has_block in _line_counts(runs, flows, extra_returns):
            if source := self._source_of(line):
                tally = source.passes if line in body and not has_block else source.lines
                tally[line[1]] += times
                if line == head and has_block:
                    source.whole_functions.add(line[1])

    def _source_of(self, line: _Line) -> _Source | None:
        return self._source_at(line[0]) if line[1] else None

    def _find_source(self, path: str) -> _Source | None:
        return self._sources[os.path.normpath(path)] if self._is_wanted(path) else None

    def _read_statement(self, line: _Line) -> tuple[int, bool]:
        """The first of the labels before it, which counts as it does; and if it is a switch."""
        text, label = self._text_of(line[0]), line[1]
        while 1 < label <= len(text) and _CASE.match(text[label - 2]):
            label -= 1
        return label, any(map(_SWITCH.match, text[line[1] - 1:line[1]]))

    def _add_decisions(
        self, info: _native.DebugInfo, code: list[_Instruction], chains: list[LineChain],
        counts: _Counts,
    ) -> None:
        seen: Counter[_Line] = Counter()
        end = 0
        for line, run in groupby(map(itemgetter(-1), chains)):
            start, end = end, end + len(list(run))
            if not (source := self._source_of(line)):
                continue
            part, (label, is_switch) = code[start:end], self._statement_at(line)
            if label < line[1] and line not in seen:
                source.lines[label] += counts.runs[part[0].address]
            decisions = [
                [counts.runs[each.address] - counts.taken(each), counts.taken(each)]
                for each in part
                if each.flow == _BRANCH
            ]
            if decisions and is_switch:
                decisions = [_ways_of_switch(info, part, counts)]
            for number, ways in enumerate(decisions, seen[line]):
                for way, times in enumerate(ways):
                    source.branches[line[1], number, way] += times
            seen[line] += len(decisions)

    def tracefile(self) -> str:
        if not self._sources and (reason := self._problems.reason()):
            raise Error(f"none of the program's code has line numbers: {reason}")
        if not self._sources and self.left_out:
            raise Error(
                "no source file is where the debug information says; build with -g, or add "
                "--all-sources"
            )
        if not self._sources:
            raise Error("none of the code has line numbers; build it with -g")
        records = (source.describe(path) for path, source in sorted(self._sources.items()))
        return "".join(text for record in records for text in record)


def _by_blob(rows: list[TableRow]) -> dict[int, list[TableRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.blob].append(row)
    return groups


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--all-sources",
        action="store_true",
        help="also list the source files that are not on this machine",
    )
    add_jobs(parser)
    add_debug_directories(parser)


def run(options: Namespace) -> None:
    recording = chosen_recording(options.file, options)
    spans, notes = chosen_selection(recording, options)
    if not spans:
        raise Error(f"there is nothing to count: {recording.why_empty()}")
    with chosen_output(recording, options) as output:
        with Progress("counting", sys.stderr) as progress:
            sent, divergence = kept_or_run(
                _ANALYSIS, recording, spans, options.thread, progress, options.jobs
            )
        modules, code, jumps = (
            _by_blob(_CONTRACT.add_up(table, sent.values()))
            for table in ("module_file", "covered_code", "covered_jump")
        )
        coverage = _Coverage(recording, options.all_sources)
        for blob, files in modules.items():
            coverage.add_module(module_of(files[0]), code.get(blob, []), jumps.get(blob, []))
        with divergence_first(divergence):
            tracefile = coverage.tracefile()
        if coverage.left_out:
            notes.append(
                f"left out the source files of {', '.join(coverage.left_out)} that are not on this "
                "machine; --all-sources lists them too"
            )
        tell(*notes, *filter(None, coverage.notes))
        deliver(output, tracefile, divergence)
