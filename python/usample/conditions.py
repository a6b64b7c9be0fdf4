"""Conditions on events, such as `name in ('read', 'close') and result < 0`.

They are written like Python and never run as it. The syntax tree becomes the tests of
native/events/condition.h, last test first, so that each already knows where it leads.
"""

from __future__ import annotations

import ast
import errno
import re
import struct
from typing import Callable, NamedTuple

from usample.errors import UsageError
from usample.event_names import KINDS, call_names, signal_names
from usample.times import names_mark, parse_time, read_stamp

MAX_LENGTH = 10_000
MAX_DEPTH = 100

# In the order of `enum event_field`.
_TIME, _THREAD, _KIND, _CALL, _SIGNAL, _RESULT = range(6)
_FAILS, _HOLDS = -2, -1
_LEAST, _MOST = -(2**63), 2**63 - 1

# Undo's scripts say `bbcount`.
_NUMBER_FIELDS = {"time": _TIME, "bbcount": _TIME, "thread": _THREAD, "result": _RESULT}
_TEXT_FIELDS = ("name", "kind")
_ERROR_NUMBERS = {name: value for name, value in vars(errno).items() if name.startswith("E")}
_MIRRORED = {ast.Lt: ast.Gt(), ast.LtE: ast.GtE(), ast.Gt: ast.Lt(), ast.GtE: ast.LtE()}
_OPPOSITE = {ast.NotEq: ast.Eq(), ast.NotIn: ast.In(), ast.IsNot: ast.Is()}
_GROUPED = r"(?<![\w.,])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![\w,])"
# Python reads text in quotes and lists as they are meant, but not times as usample writes them.
_PIECE = re.compile(
    r"""'[^']*'|"[^"]*\""""
    r"|(?P<list>(?P<of_times>(?:time|bbcount)\s+(?:not\s+)?)?\bin\s*[(\[{][^)\]}]*)"
    r"|(?P<time>(?<![\w.,])[0-9.][0-9.,_]*(?:%|:0x[0-9a-fA-F]+|(?:[mu]?s|min|h)\b))"
    rf"|(?P<grouped>{_GROUPED})"
)
_COMMA_IN_NUMBER = re.compile(r"\b[1-9][0-9]{0,2}(?:,[0-9]{3}\b)+")
_EXAMPLE = "name in ('read', 'close') and result < 0"


class _Range(NamedTuple):
    field: int
    low: int
    high: int


def _any_time(text: str) -> int:
    """For a condition that is only to be checked."""
    return parse_time(text, 1).block if read_stamp(text) is None and not names_mark(text) else 1


class Condition:
    """A parsed condition. An empty one holds for every event.

    `read_time` gives the block for a time such as `25%`, `1.5s` or `end`.
    `notes` has a line for each name in it that no event can have.
    """

    def __init__(self, text: str = "", read_time: Callable[[str], int] = _any_time) -> None:
        self._read_time = read_time
        self.notes: list[str] = []
        self.tests = b""
        self.first = _HOLDS
        self._test_count = 0
        if len(text) > MAX_LENGTH:
            raise UsageError(f"a condition can have {MAX_LENGTH:,} characters at most")
        self._text = _PIECE.sub(_as_python, text.strip())
        if self._text:
            self.first = self._compile(_parse(self._text), _HOLDS, _FAILS, 0)

    def _compile(self, node: ast.expr, holds: int, fails: int, depth: int) -> int:
        """Adds tests that lead to one of two places, and returns the one to start at."""
        if depth > MAX_DEPTH:
            raise UsageError(f"a condition can be nested {MAX_DEPTH} deep at most")
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self._compile(node.operand, fails, holds, depth + 1)
        if isinstance(node, ast.BoolOp):
            for part in reversed(node.values):
                start = self._compile(part, holds, fails, depth + 1)
                holds, fails = (start, fails) if isinstance(node.op, ast.And) else (holds, start)
            return start
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            for left, operator, right in zip(sides, node.ops, sides[1:]):
                holds = self._compare(left, operator, right, holds, fails)
            return holds
        return self._any_of(self._affix_ranges(node), holds, fails)

    def _any_of(self, ranges: list[_Range], holds: int, fails: int) -> int:
        for field, low, high in ranges:
            if max(low, _LEAST) <= min(high, _MOST):
                test = (field, max(low, _LEAST), min(high, _MOST), holds, fails)
                self.tests += struct.pack("5q", *test)
                fails = self._test_count
                self._test_count += 1
        return fails

    def _compare(
        self, left: ast.expr, operator: ast.cmpop, right: ast.expr, holds: int, fails: int
    ) -> int:
        if type(operator) in _OPPOSITE:
            operator, holds, fails = _OPPOSITE[type(operator)], fails, holds
        if _field(right) == "name" and isinstance(operator, ast.In):
            part = self._text_of(left)
            return self._any_of(_names_where(lambda name: part in name), holds, fails)
        if _field(right) and not isinstance(operator, ast.In):
            left, operator, right = right, _MIRRORED.get(type(operator), operator), left
        field = _field(left)
        if not field:
            raise self._refusal(left, "is no field; use name, result, time, thread or kind")
        if field == "result" and _is_none(right) and isinstance(operator, (ast.Eq, ast.Is)):
            return self._any_of([_Range(_RESULT, _LEAST, _MOST)], fails, holds)
        if isinstance(operator, (ast.Eq, ast.In)):
            values = self._items_of(right) if isinstance(operator, ast.In) else [right]
            ranges = [each for value in values for each in self._equal_ranges(field, value)]
            return self._any_of(ranges, holds, fails)
        if field in _TEXT_FIELDS or isinstance(operator, ast.Is):
            raise UsageError(f"compare {field} with ==, != or in")
        limit = self._number_of(field, right)
        return self._any_of([_ordered_range(field, operator, limit)], holds, fails)

    def _equal_ranges(self, field: str, value: ast.expr) -> list[_Range]:
        if field in _NUMBER_FIELDS:
            number = self._number_of(field, value)
            return [_Range(_NUMBER_FIELDS[field], number, number)]
        text = self._text_of(value)
        if field == "kind":
            if text not in KINDS:
                raise self._refusal(value, f"is no kind; the kinds are {', '.join(KINDS)}")
            return [_Range(_KIND, KINDS.index(text), KINDS.index(text))]
        ranges = _names_where(text.__eq__) or _unnamed_call(text)
        if not ranges:
            self.notes.append(_describe_unknown(text))
        return ranges

    def _affix_ranges(self, node: ast.expr) -> list[_Range]:
        """For name.startswith(...) and name.endswith(...)."""
        if not (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and _field(node.func.value) == "name"
            and node.func.attr in ("startswith", "endswith")
            and len(node.args) == 1
            and not node.keywords
        ):
            raise self._refusal(node, f"is no comparison; write one like {_EXAMPLE}")
        items = node.args[0].elts if isinstance(node.args[0], ast.Tuple) else node.args
        affixes = tuple(map(self._text_of, items))
        has_affix = str.startswith if node.func.attr == "startswith" else str.endswith
        return _names_where(lambda name: has_affix(name, affixes))

    def _items_of(self, node: ast.expr) -> list[ast.expr]:
        """`in ('read')` has no comma, but means a list too."""
        return node.elts if isinstance(node, (ast.Tuple, ast.List, ast.Set)) else [node]

    def _text_of(self, node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        raise self._refusal(node, "is not text in quotes, like 'read'")

    def _number_of(self, field: str, node: ast.expr) -> int:
        word = getattr(node, "id" if isinstance(node, ast.Name) else "value", None)
        if _NUMBER_FIELDS[field] == _TIME and isinstance(word, str):
            if isinstance(node, ast.Name) and names_mark(word):
                raise self._refusal(node, "is not a time; a mark's name goes in quotes")
            return self._read_time(word)
        sign, value = 1, node
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            sign, value = -1, node.operand
        if isinstance(value, ast.Constant) and type(value.value) is int:
            return sign * value.value
        if isinstance(value, ast.Name) and value.id in _ERROR_NUMBERS:
            if sign > 0:
                raise self._refusal(node, f"needs a minus sign: a failed call gives -{value.id}")
            return -int(_ERROR_NUMBERS[value.id])
        raise self._refusal(node, "is not a whole number, or an error like -ENOENT")

    def _refusal(self, node: ast.expr, complaint: str) -> UsageError:
        return UsageError(f"`{ast.get_source_segment(self._text, node)}` {complaint}")


def _as_python(piece: re.Match[str]) -> str:
    unclear = piece["of_times"] and _COMMA_IN_NUMBER.search(piece["list"])
    if unclear:
        one, several = unclear[0].replace(",", "_"), unclear[0].replace(",", ", ")
        raise UsageError(f"in a list, write {unclear[0]} as {one}, or as {several} for several")
    if piece["time"]:
        return repr(piece[0])
    return piece[0].replace(",", "_") if piece["grouped"] else piece[0]


def _parse(text: str) -> ast.expr:
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError):
        raise UsageError(f"cannot read that condition; write one like {_EXAMPLE}") from None
    except (RecursionError, MemoryError):
        raise UsageError(f"a condition can be nested {MAX_DEPTH} deep at most") from None


def _field(node: ast.expr) -> str | None:
    is_field = isinstance(node, ast.Name) and node.id in (*_NUMBER_FIELDS, *_TEXT_FIELDS)
    return getattr(node, "id") if is_field else None


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _ordered_range(field: str, operator: ast.cmpop, number: int) -> _Range:
    low, high = {
        ast.Lt: (_LEAST, number - 1),
        ast.LtE: (_LEAST, number),
        ast.Gt: (number + 1, _MOST),
        ast.GtE: (number, _MOST),
    }[type(operator)]
    return _Range(_NUMBER_FIELDS[field], low, high)


def _names_where(is_wanted: Callable[[str], bool]) -> list[_Range]:
    return [
        _Range(field, number, number)
        for field, names in ((_CALL, call_names()), (_SIGNAL, signal_names()))
        for number, name in names.items()
        if is_wanted(name)
    ]


def _unnamed_call(name: str) -> list[_Range]:
    match = re.fullmatch(r"syscall_(-?[0-9]{1,10})", name)
    return [_Range(_CALL, int(match[1]), int(match[1]))] if match else []


def _describe_unknown(name: str) -> str:
    known = [*call_names().values(), *signal_names().values()]
    import difflib  # It is slow to import.

    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return f"no system call or signal is named {name!r}{hint}"
