"""How much processor time and memory this process may use, in a container too."""

from __future__ import annotations

import math
import os
import re
from typing import Callable, Iterator

_MOUNT = re.compile(r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)$", re.MULTILINE)
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def allowed_processors(process: str = "/proc/self") -> int | None:
    """The tightest quota in processors, rounded up; None if there is none that can be read."""
    return min(filter(None, map(_quota_in, _groups_of(process, "cpu"))), default=None)


def memory_gauge(process: str = "/proc/self") -> Callable[[], float]:
    """A function that gives the bytes that can yet be had, or infinity if that cannot be read."""
    groups = list(_groups_of(process, "memory"))
    meminfo = f"{os.path.dirname(process)}/meminfo"

    def available() -> float:
        machine = _number_in(meminfo, "MemAvailable:", math.inf) * 1024
        return min([machine, *map(_memory_left_in, groups)])

    return available


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _unescaped(word: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), word)


def _parts(path: str) -> list[str]:
    """pathlib would add a tenth to the start of every command."""
    return [part for part in path.split("/") if part]


def _groups_of(process: str, controller: str) -> Iterator[str]:
    """The folders of its groups and their ancestors, in version 2 and in one of version 1."""
    groups = {}
    for controllers, path in re.findall(r"^\d+:(.*?):(.*)$", _text_of(f"{process}/cgroup"), re.M):
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = _parts(path)
    for root, place, kind, options in _MOUNT.findall(_text_of(f"{process}/mountinfo")):
        if kind not in groups or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container's mount may show only a part of the tree.
        shown = _parts(_unescaped(root))
        outer, inner = groups[kind][:len(shown)], groups[kind][len(shown):]
        if outer == shown and ".." not in inner:
            for depth in range(len(inner) + 1):
                yield os.path.join(_unescaped(place), *inner[:depth])


def _quota_in(group: str) -> int | None:
    files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"]
    text = " ".join(_text_of(f"{group}/{name}") for name in files)
    # No quota is written as "max" or as -1.
    found = re.fullmatch(r"\s*(\d+)\s+([1-9]\d*)\s*", text)
    return math.ceil(int(found[1]) / int(found[2])) if found else None


def _number_in(path: str, label: str, otherwise: float) -> float:
    found = re.search(rf"^{label} *(\d+)", _text_of(path), re.MULTILINE)
    return int(found[1]) if found else otherwise


def _memory_left_in(group: str) -> float:
    """Cached files give way."""
    for limit_file, usage_file, prefix in _MEMORY_FILES:
        limit = _number_in(f"{group}/{limit_file}", "", math.inf)
        if limit < math.inf:
            kinds = (f"{prefix}active_file", f"{prefix}inactive_file")
            cached = sum(_number_in(f"{group}/memory.stat", kind, 0) for kind in kinds)
            return limit - _number_in(f"{group}/{usage_file}", "", 0) + cached
    return math.inf
