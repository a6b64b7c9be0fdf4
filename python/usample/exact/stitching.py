"""Makes the edges and the tree of a process from its slices, as one replay would have sent them."""

from __future__ import annotations

from itertools import compress
from operator import add
from typing import NamedTuple, Sequence

from usample.exact.scopes import COSTS
from usample.exact.stacks import Base, Stack
from usample.rows import TableRow, Tables

# As in native/exchange/costs.h.
_ROW_DEEPER = 3
_TREE_MOST_DEPTH = 500
_TREE_MOST_NODES = 200_000

Place = tuple[int, int]
EdgeKey = tuple[int, int, Place, Place]  # The caller, callee, site and destination.
TreeNode = Sequence[int]  # As the row tree_node.


class Unsliceable(Exception):
    """Only one replay from the start gives this profile."""


class Part(NamedTuple):
    """What a slice sent, and the true frames under its guesses."""

    tables: Tables
    bases: Sequence[Base] = ()


class EdgeCosts:
    """As the row edge_costs."""

    __slots__ = ("calls", "inclusive", "outermost")

    def __init__(self, calls: int, inclusive: int, outermost: Sequence[int]) -> None:
        self.calls = calls
        self.inclusive = inclusive
        self.outermost = outermost

    def add(self, inclusive: int, outermost: Sequence[int]) -> None:
        self.inclusive += inclusive
        self.outermost = tuple(map(add, self.outermost, outermost))


def _key(frame: TableRow) -> EdgeKey:
    return frame.caller, frame.row, frame.site, frame.destination


class _Correction:
    """For the time in which one thread's true frames lay under what a slice counted."""

    def __init__(self, edges: dict[EdgeKey, EdgeCosts], keys: list[EdgeKey], base: Base) -> None:
        self._edges = edges
        self._keys = keys
        self._base = base
        frames = list(enumerate(base.frames))[:0:-1]
        self._row_depths = {frame.row: depth for depth, frame in frames}
        self._edge_depths = {_key(frame): depth for depth, frame in frames}
        self._clocks: dict[int, Sequence[int]] = {}  # By the depth of the top true frame.

    def take_back(self, phase: TableRow) -> None:
        """A call is not outermost if its row was on the stack, and adds nothing if its edge was."""
        top = self._base.depths[len(self._base.sent.guessed) - 1 - len(self._clocks)]
        self._clocks[top] = phase.clock
        stride, gains = 1 + len(phase.clock), phase.gains
        is_suspect = map(self._row_depths.__contains__, phase.callees)
        for index in compress(range(len(phase.edges)), is_suspect):
            key = self._keys[phase.edges[index]]
            if self._row_depths[key[1]] > top:
                continue
            nested, *outermost = gains[index * stride:(index + 1) * stride]
            is_open = self._edge_depths.get(key, top + 1) <= top
            self._edges[key].add(-is_open * (nested + outermost[0]), [-each for each in outermost])

    def charge_frames(self) -> None:
        """After all the phases."""
        frames = self._base.frames
        clock = nothing = [0] * len(self._clocks[max(self._clocks)])
        for depth in range(len(frames) - 1, 0, -1):
            frame = frames[depth]
            clock = list(map(add, clock, self._clocks.get(depth, nothing)))
            if self._edge_depths[_key(frame)] != depth:
                continue
            edge = self._edges.setdefault(_key(frame), EdgeCosts(0, 0, nothing))
            edge.add(clock[0], clock if self._row_depths[frame.row] == depth else nothing)


def _add_rows(edges: dict[EdgeKey, EdgeCosts], rows: Sequence[TableRow]) -> list[EdgeKey]:
    """Gives the key of each."""
    keys = []
    for caller, callee, site, destination, calls, inclusive, outermost in rows:
        key = caller, callee, site, destination
        keys.append(key)
        if not outermost:
            continue  # That of a guessed frame.
        edge = edges.get(key)
        if edge is None:
            edges[key] = EdgeCosts(calls, inclusive, outermost)
            continue
        edge.calls += calls
        edge.add(inclusive, outermost)
    return keys


def _add_edges(edges: dict[EdgeKey, EdgeCosts], parts: Sequence[Part]) -> None:
    for tables, bases in parts:
        keys = _add_rows(edges, tables["edge_costs"])
        corrections = {
            base.sent.number: _Correction(edges, keys, base) for base in bases if base.sent.number
        }
        for phase in tables["phase_costs"] if corrections else []:
            corrections[phase.stack].take_back(phase)
        for correction in corrections.values():
            correction.charge_frames()


class _Tree:
    """Grows by the rules of native/analyses/costs/tree.c."""

    def __init__(self) -> None:
        self.nodes = [[0, 0, 0, 0]]
        self._depths = [0]
        self._children: dict[tuple[int, int], int] = {}

    def _enter(self, parent: int, row: int) -> int:
        if self.nodes[parent][1] in (row, _ROW_DEEPER):
            return parent
        depth = self._depths[parent]
        key = parent, row if depth < _TREE_MOST_DEPTH else _ROW_DEEPER
        node = self._children.setdefault(key, len(self.nodes))
        if node == len(self.nodes):
            if node == _TREE_MOST_NODES:
                raise Unsliceable
            self.nodes.append([*key, 0, 0])
            self._depths.append(depth + 1)
        return node

    def _path(self, frames: Stack) -> list[int]:
        path = [0]
        for frame in frames[1:]:
            path.append(self._enter(path[-1], frame.row))
        return path

    def graft(self, part: Part) -> None:
        roots = {0: 0}
        for sent, frames, depths in part.bases:
            path = self._path(frames)
            for depth, frame in enumerate(sent.guessed):
                # One that the slice never came back to has no cost and no children.
                roots[frame.node] = path[depths.get(depth, 0)]
        numbers: list[int] = []
        for index, (parent, row, calls, own) in enumerate(part.tables["tree_node"]):
            numbers.append(roots[index] if index in roots else self._enter(numbers[parent], row))
            node = self.nodes[numbers[-1]]
            node[2] += calls
            node[3] += own


def _stitch_tree(parts: Sequence[Part]) -> Sequence[TreeNode]:
    if len(parts) == 1 and not parts[0].bases:
        return parts[0].tables["tree_node"]
    tree = _Tree()
    for part in parts:
        tree.graft(part)
    return tree.nodes


class Stitched:
    """What the processes sent. The runs of a program share most edges, so those are added up."""

    def __init__(self) -> None:
        self.slices: dict[int, list[Tables]] = {}  # For the tables that add up by their rules.
        self.trees: dict[int, Sequence[TreeNode]] = {}
        self._edges: dict[EdgeKey, EdgeCosts] = {}
        self._whole: list[Tables] = []  # Whose edges need no correction, and are yet to be added.

    def add(self, process: int, parts: Sequence[Part], has_tree: bool) -> None:
        """Raises Unsliceable if one replay would have dropped some of the tree."""
        self.slices[process] = [part.tables for part in parts]
        self.trees[process] = _stitch_tree(parts) if has_tree else []
        if len(parts) == 1 and not parts[0].bases:
            self._whole.append(parts[0].tables)
        else:
            _add_edges(self._edges, parts)

    def edges(self) -> dict[EdgeKey, EdgeCosts]:
        whole, self._whole = self._whole, []
        _add_rows(self._edges, COSTS.add_up("edge_costs", whole))
        return self._edges
