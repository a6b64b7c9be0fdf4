"""Runs the search for races, and makes findings of its rows. See native/exchange/races.h."""

from __future__ import annotations

import os
from typing import NamedTuple, Sequence

from usample.analysis import Analysis
from usample.errors import Divergence
from usample.findings.model import Finding, Found, Request, Site
from usample.findings.race_atomics import Atomics, Order, Race
from usample.findings.race_cycles import find_cycles
from usample.findings.race_details import Details, Query
from usample.findings.variables import Variables
from usample.head_start import Errand
from usample.heap.own_allocator import Finder
from usample.kept_tables import kept_or_run
from usample.names import Names
from usample.output import plural
from usample.recording import Process
from usample.rows import Contract, TableRow, Tables
from usample.selection import Span

_RACES = Contract("races")

# By `enum lock_misuse_kind`: the message, the call's label, and what a suppression names.
_MISUSES = (
    ("Unlock of {}, which is not locked", "unlocked", "UnlockUnlocked"),
    ("Unlock of {}, which another thread holds", "unlocked", "UnlockForeign"),
    ("Wait for a condition without holding {}", "waited for", "Misc"),
    ("Lock of {}, which the thread already holds", "locked again", "Misc"),
    ("Destruction of {}, which is locked", "destroyed", "PthAPIerror"),
    ("Exit of a thread that still holds {}", "exited", "Misc"),
)
_DOUBTFUL = (
    "without debug information and sources, an atomic load or store looks like any other, so these "
    "two may be atomic"
)


class _Outcome(NamedTuple):
    """Of the last replay of one process."""

    span: Span
    status: TableRow
    races: list[Race]
    misuses: list[TableRow]
    cycles: list[list[TableRow]]
    has_all_cycles: bool


def _options(request: Request, orders: dict[tuple[int, int], Order]) -> bytes:
    return _RACES.options(
        has_own_allocator=bool(request.own_allocator),
        orders=[(blob, int(order), place) for (blob, place), order in sorted(orders.items())],
    )


def errand(request: Request) -> Errand:
    """The first replays of `find`."""
    finder = Finder(Names(request.recording), request.own_allocator)
    return Errand(Analysis(_RACES, _options(request, {}), finder.answer))


def _call_query(call: TableRow, address: int = 0) -> Query:
    return Query(call.time, call.pc, 0, address, call.tid)


def _race_queries(race: Race) -> tuple[Query, Query]:
    (first, second), conflict = race.sites, race.conflict
    earlier, later = conflict.earlier, conflict.later
    return (
        Query(earlier.time, first.pc, first.caller, conflict.address, earlier.tid, True),
        Query(later.time, second.pc, 0, conflict.address, later.tid),
    )


def _queries(outcome: _Outcome) -> list[Query]:
    queries = [query for race in outcome.races for query in _race_queries(race)]
    for misuse in outcome.misuses:
        queries.append(_call_query(misuse.call, misuse.address))
        queries += [_call_query(misuse.locked)] if misuse.locked.time else []
    for edge in (edge for cycle in outcome.cycles for edge in cycle):
        queries += [_call_query(hold.call, hold.address) for hold in (edge.held, edge.wanted)]
    return queries


def _access_site(details: Details, query: Query, access: TableRow, site: TableRow) -> Site:
    size = 0 if site.caller else details.size(query)
    label = ("atomic " if access.is_atomic else "") + ("write" if access.is_write else "read")
    label += f" of {plural(size, 'byte')}" if size else ""
    keys: dict[str, object] = {"write": bool(access.is_write)}
    keys.update({"bytes": size} if size else {})
    return details.site(query, "access", label, bool(site.caller), keys)


def _race_finding(race: Race, details: Details, atomics: Atomics) -> Finding:
    conflict, queries = race.conflict, _race_queries(race)
    earlier, later = (
        _access_site(details, *each)
        for each in zip(queries, (conflict.earlier, conflict.later), race.sites)
    )
    sizes = [details.size(query) for query, site in zip(queries, race.sites) if not site.caller]
    users = map(atomics.function_of, race.sites)
    location = details.location(queries[1], min(sizes, default=1) or 1, users)
    return Finding(
        "race",
        f"Data race on {location.text}",
        later,
        [earlier._replace(label=f"earlier {earlier.label}"), *location.sites],
        race.times,
        "Helgrind:Race",
        details={"address": conflict.address, "variable": location.variable},
        notes=[_DOUBTFUL] if race.is_doubtful else [],
    )


def _lock_name(details: Details, query: Query) -> str:
    location = details.location(query, 4)
    return location.text if location.variable else f"the lock at {query.address:#x}"


def _misuse_finding(misuse: TableRow, details: Details) -> Finding:
    message, label, valgrind_kind = _MISUSES[misuse.kind]
    query = _call_query(misuse.call, misuse.address)
    location = details.location(query, 4)
    related = list(location.sites)
    if misuse.locked.time:
        related.insert(0, details.site(_call_query(misuse.locked), "lock", "locked", True))
    return Finding(
        "lock-misuse",
        message.format(_lock_name(details, query)),
        details.site(query, "error", label, bool(misuse.call.caller)),
        related,
        misuse.count,
        f"Helgrind:{valgrind_kind}",
        details={"address": misuse.address, "variable": location.variable},
    )


def _cycle_finding(cycle: Sequence[TableRow], details: Details) -> Finding:
    sites, names = [], []
    for edge in cycle:
        held, wanted = (_call_query(hold.call, hold.address) for hold in (edge.held, edge.wanted))
        names.append(_lock_name(details, held))
        sites += [
            details.site(held, "lock", f"{names[-1]} locked", True),
            details.site(wanted, "lock", f"then {_lock_name(details, wanted)} locked", True),
        ]
    return Finding(
        "lock-order",
        f"Locks taken in orders that could deadlock: {' before '.join([*names, names[0]])}",
        sites[-1]._replace(role="error", label=sites[-1].label.partition(" ")[2]),
        [sites[-2]._replace(label=f"while it held {sites[-2].label}"), *sites[:-2]],
        valgrind_kind="Helgrind:LockOrder",
        details={"locks": [edge.held.address for edge in cycle]},
    )


def _names_of(processes: Sequence[Process]) -> str:
    return ", ".join(dict.fromkeys(process.name for process in processes))


class _Search:
    def __init__(self, request: Request) -> None:
        self._request = request
        names = Names(request.recording)
        self._finder = Finder(names, request.own_allocator)
        self._variables = Variables(request.recording, names)
        self._atomics = Atomics(request.recording, names, self._variables)
        self._divergence: Divergence | None = None

    def _replay(self, spans: Sequence[Span]) -> dict[int, Tables]:
        request = self._request
        analysis = Analysis(_RACES, _options(request, self._atomics.orders), self._finder.answer)
        sent, divergence = kept_or_run(
            analysis, request.recording, spans, request.thread, request.progress, request.jobs,
            lambda tables: not request.own_allocator,
        )
        self._divergence = self._divergence or divergence
        return sent

    def _outcomes(self) -> list[_Outcome]:
        """More order only removes conflicts, so a replay that has no races stands without it."""
        outcomes, spans = [], self._request.spans
        while spans:
            known = set(self._atomics.orders)
            sent, unsettled = self._replay(spans), []
            for span in spans:
                tables = sent.get(span.process.id)
                if not tables or not tables["races_status"]:
                    continue
                conflicts = tables["race_conflict"]
                races, missed = self._atomics.sift(tables["race_site"], conflicts, known)
                races = [race for race in races if race.conflict.is_selected]
                if Order.RELAXED in missed or (missed and races):
                    unsettled.append(span)
                    continue
                status = tables.only("races_status")
                misuses = tables["lock_misuse"]
                cycles, is_whole = find_cycles(tables["lock_edge"])
                is_whole = is_whole and not status.has_left_out_edges
                outcomes.append(_Outcome(span, status, races, misuses, cycles, is_whole))
            spans = unsettled
        return outcomes

    def _distinct(self, races: Sequence[Race]) -> list[Race]:
        """Those at one address between the same functions are one. Sites with lines come first."""
        groups: dict[object, list[Race]] = {}
        for race in races:
            functions = frozenset(map(self._atomics.function_key, race.sites))
            groups.setdefault((race.conflict.address, functions), []).append(race)
        return [self._first_of(group) for group in groups.values()]

    def _first_of(self, races: Sequence[Race]) -> Race:
        first = min(races, key=lambda race: -sum(map(self._atomics.has_line, race.sites)))
        return first._replace(times=sum(race.times for race in races))

    def _findings(self, outcome: _Outcome) -> list[Finding]:
        queries = _queries(outcome)
        if not queries:
            return []
        answer = self._finder.answer
        details = Details(self._request, self._variables, outcome.span, queries, answer)
        self._divergence = self._divergence or details.divergence
        races = [
            race for race in outcome.races
            if not any(
                details.is_unused(query, self._atomics.is_moved(site))
                for query, site in zip(_race_queries(race), race.sites)
            )
        ]
        return [
            *(_race_finding(race, details, self._atomics) for race in self._distinct(races)),
            *(_misuse_finding(misuse, details) for misuse in outcome.misuses),
            *(_cycle_finding(cycle, details) for cycle in outcome.cycles),
        ]

    def _notes(self, outcomes: Sequence[_Outcome]) -> list[str]:
        notes = self._request.recording.log.take_notes()
        if assumed := self._atomics.assumed:
            paths = (each.path for each in assumed.values())
            modules = dict.fromkeys(os.path.basename(each) or "generated code" for each in paths)
            notes.append(
                f"without debug information and sources for {', '.join(modules)}, races cannot be "
                f"told from atomic operations: {len(assumed):,} loads and stores that look atomic "
                "were taken to be (build with -g)"
            )
        threaded = [each for each in outcomes if each.status.has_had_threads]
        if unnamed := [each.span.process for each in threaded if not each.status.knows_library]:
            notes.append(
                f"{_names_of(unnamed)} has no symbols for a C library, so its locks count only as "
                "atomic operations: their order and misuse cannot be told, and races may be missed"
            )
        return notes

    def run(self) -> Found:
        outcomes = self._outcomes()
        findings = [finding for outcome in outcomes for finding in self._findings(outcome)]
        shortfall = None
        if tangled := [each.span.process for each in outcomes if not each.has_all_cycles]:
            shortfall = f"{_names_of(tangled)} takes locks in too many orders to try all cycles"
        if go := [each.span.process for each in outcomes if each.status.runs_go]:
            shortfall = f"{_names_of(go)} runs Go, whose goroutines are not followed (use -race)"
        return Found(findings, self._notes(outcomes), self._divergence, shortfall)


def find(request: Request) -> Found:
    return _Search(request).run()
