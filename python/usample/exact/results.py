"""Reads the tables that replays send, as native/exchange/costs.h has them."""

from __future__ import annotations

import gc
from collections import defaultdict
from contextlib import contextmanager
from typing import Iterator, Sequence

from usample.exact.details import Details, Location, Packed
from usample.exact.model import (
    EVENTS,
    Call,
    Edge,
    Geometry,
    Node,
    Profile,
    Row,
    CallSite,
)
from usample.exact.python_details import tell_namesakes_apart
from usample.exact.scopes import COSTS, Scopes
from usample.exact.stitching import EdgeCosts, EdgeKey, Place, Stitched, TreeNode
from usample.recording import Recording
from usample.rows import TableRow, Tables, malformed


@contextmanager
def without_collections() -> Iterator[None]:
    """While many objects are made. Collecting would take most of the time, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Results:
    """Fills a profile from what its processes sent."""

    def __init__(self, profile: Profile, scopes: Scopes) -> None:
        self._profile = profile
        self._scopes = scopes
        self._rows = scopes.rows
        self._module_numbers = scopes.sort_modules()

    @without_collections()
    def read(self, recording: Recording, sent: Stitched) -> None:
        profile = self._profile
        slices = [tables for own in sent.slices.values() for tables in own]
        process_rows: dict[str, Row] = {}
        try:
            self._read_rows(COSTS.add_up("row_costs", slices))
            self._read_details(recording, slices)
            self._read_edges(sent.edges())
            for process, tree in sent.trees.items():
                root = profile.tree
                if profile.question.tree and len(profile.spans) > 1:
                    name = recording.process(process).name
                    root = root.child(process_rows.setdefault(name, Row(name, "")))
                self._read_tree(root, tree)
                tables = sent.slices[process][0]
                profile.geometries = [Geometry(*shape) for shape in tables["cache_shape"]]
                for count, last, longest in tables["watched_calls"]:
                    profile.watched_calls, profile.longest_call = count, Call(*longest)
                    if last.time:
                        profile.wanted_calls[process] = Call(*last)
        except IndexError:
            raise malformed() from None
        self._finish()
        profile.notes += [problem.note for problem in COSTS.add_up("python_problem", slices)]
        for summary in COSTS.add_up("costs_summary", slices):
            self._add_notes(summary)

    def _location(self, place: Place) -> Location:
        return Location(self._module_numbers[place[0]], place[1])

    def _read_rows(self, entries: list[TableRow]) -> None:
        for entry in entries:
            if len(entry.events) != len(EVENTS):
                raise malformed()
            self._rows[entry.row].events = entry.events

    def _read_edges(self, entries: dict[EdgeKey, EdgeCosts]) -> None:
        for (caller_number, callee_number, *ends), entry in entries.items():
            calls, inclusive, outermost = entry.calls, entry.inclusive, entry.outermost
            if not calls and not inclusive:
                continue
            caller, callee = self._rows[caller_number], self._rows[callee_number]
            callee.calls += calls
            callee.inclusive += outermost[0]
            if not caller.name:
                continue
            if self._profile.question.details:
                site, destination = map(self._location, ends)
                self._profile.sites.append(
                    CallSite(caller, callee, site, destination, calls, tuple(outermost))
                )
                continue
            edge = callee.callers.get(caller)
            if edge is None:
                edge = callee.callers[caller] = caller.callees[callee] = Edge()
            edge.calls += calls
            edge.inclusive += inclusive

    def _read_tree(self, root: Node, entries: Sequence[TreeNode]) -> None:
        """As in folded stacks, one that passes through main starts there."""
        mains = set() if self._profile.question.past_main else self._scopes.mains
        nodes: list[Node] = []
        is_in_main: list[bool] = []
        for parent, number, calls, own in entries:
            if not nodes:
                nodes, is_in_main = [root], [False]
                continue
            row = self._rows[number]
            starts = row in mains and not is_in_main[parent]
            node = nodes[0 if starts else parent].child(row)
            node.calls += calls
            node.own += own
            nodes.append(node)
            is_in_main.append(starts or is_in_main[parent])

    def _read_details(self, recording: Recording, slices: list[Tables]) -> None:
        parts = defaultdict(list)
        for tables in slices:
            for row, *fields in tables["instruction_costs"]:
                parts[row].append(Packed(*fields))
        details = Details(recording, self._scopes.modules, self._module_numbers)
        while parts:
            row, own = parts.popitem()
            details.add(self._rows[row], own)
        self._profile.details = details

    def _finish(self) -> None:
        """Works out the totals, and puts everything in an order that no race can change."""
        profile = self._profile
        for row in self._rows:
            row.events = row.events or [0] * len(EVENTS)
            row.own = profile.weight.of(row.events)
        profile.rows = [
            row for row in self._rows if row.inclusive or row.calls or row.events[0] or row.cpu
        ]
        profile.rows.sort(key=lambda row: (-row.own, -row.inclusive, row.key))
        tell_namesakes_apart(profile.rows)
        profile.events = [sum(counts) for counts in zip(*(row.events for row in self._rows))]
        profile.total = profile.weight.of(profile.events)
        profile.modules = self._scopes.modules
        profile.functions_seen = self._scopes.functions_seen
        profile.sites.sort(key=lambda each: (each[2:4], each.caller.key, each.callee.key))
        _add_up(profile.tree)

    def _add_notes(self, summary: TableRow) -> None:
        profile = self._profile
        if summary.times_lost:
            times = "once" if summary.times_lost == 1 else f"{summary.times_lost:,} times"
            profile.notes.append(
                f"{times} the program went on with a stack that it had moved or made up, or had "
                "left before the recording starts; self costs are exact, but the stacks under "
                "[truncated] may be wrong"
            )
        if summary.python_missed:
            profile.notes.append(
                "Python changed its frames in ways that cannot be followed, as its JIT and "
                "greenlets do, so its functions' calls and costs are wrong; samples are right"
            )
        if summary.largest_dropped:
            profile.notes.append(
                "there are too many distinct stacks to keep, so the cheapest are merged into "
                f"[small calls]; none had cost over {summary.largest_dropped:,} "
                f"{profile.weight.unit} when it was merged"
            )


def _add_up(root: Node) -> None:
    nodes = [root]
    for node in nodes:
        nodes += node.children.values()
    for node in reversed(nodes):
        node.inclusive = node.own + sum(child.inclusive for child in node.children.values())
