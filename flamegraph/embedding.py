"""What the file holds for a browser: the files in page/, and every sample as data."""

from __future__ import annotations

import json
import os
import re
import shlex
from array import array
from base64 import b64encode
from operator import sub
from typing import Dict, NamedTuple, Tuple

from flamegraph import curves
from flamegraph.colours import CHANGE_STEPS, Palette
from flamegraph.layout import LABEL_WIDTH, MAX_ELEMENTS, MIN_WIDTH, ROW_HEIGHT
from flamegraph.model import Run, Stacks, View
from flamegraph.shaping import MORE_FRAMES, RECURSION, Shape
from flamegraph.text import LARGER_UNITS, LETTER_WIDTH, visible
from flamegraph.tree import Tree

_SCRIPTS = (
    "text profile layout graph timeline picker details commands functions search filters views "
    "address controls main"
).split()

# An index for each thread, by its process and its id.
_Tracks = Dict[Tuple[int, int], int]


class Content(NamedTuple):
    """A view, and what was worked out for its picture."""

    view: View
    shape: Shape
    summary: str
    legend: list[tuple[str, str]]
    prefixes: list[str]


def _read(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "page", name), encoding="utf-8") as file:
        return file.read()


def _pattern(name: str) -> str:
    """Python's expression for just this name."""
    letters = (re.escape(each) if each.isprintable() else f"\\U{ord(each):08x}" for each in name)
    return f"^{''.join(letters)}$"


def _planes(numbers: array[int]) -> list[str]:
    """The lowest byte of each number, then the next, as far as any has one; in base64."""
    data = numbers.tobytes()
    planes = [data[place::numbers.itemsize] for place in range(numbers.itemsize)]
    while len(planes) > 1 and not planes[-1].strip(b"\0"):
        planes.pop()
    return [b64encode(plane).decode() for plane in planes]


def _frames(tree: Tree, palette: Palette) -> dict[str, object]:
    """In columns. Modules, files and colours repeat, so they are indexes into `words`."""
    words: dict[str, int] = {}
    frames = tree.frames
    frame_colours = ["grey1", *map(palette.colour, frames[1:])]
    order = sorted(range(len(frames)), key=lambda index: frames[index][:2])
    functions = (frame.function or frame.name for frame in frames)
    odd = sorted({name for name in functions if not name.isprintable()})
    return {
        "names": [visible(frame.name) for frame in frames],
        "functions": {i: visible(each.function) for i, each in enumerate(frames) if each.function},
        "patterns": [(visible(name), _pattern(name)) for name in odd],
        "modules": [words.setdefault(frame.module, len(words)) for frame in frames],
        "files": [words.setdefault(frame.file, len(words)) for frame in frames],
        "lines": [frame.line for frame in frames],
        "colours": [words.setdefault(colour, len(words)) for colour in frame_colours],
        "ranks": sorted(range(len(frames)), key=order.__getitem__),
        "words": [visible(word) for word in words],
    }


def _shell_word(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def _tracks(views: list[View]) -> _Tracks:
    """The views share them, so the choice of a thread outlasts a switch."""
    owners: dict[tuple[int, int], None] = {}
    for stacks, _, run in views:
        if run:
            owners.update(dict.fromkeys(zip(stacks.processes, stacks.threads)))
    return {owner: index for index, owner in enumerate(owners)}


def _run(stacks: Stacks, run: Run, unit: str, tracks: _Tracks) -> dict[str, object]:
    index_of = {process.id: index for index, process in enumerate(run.processes)}
    lasts = [stacks.last_times.get(*each) for each in enumerate(stacks.times)] if run.curves else []
    return {
        "path": _shell_word(run.path) if run.path else "",
        "interval": run.interval,
        "thread": run.thread,
        "subcommand": run.subcommand,
        "arguments": [_shell_word(word) for word in run.arguments],
        "hasSeveral": run.has_several,
        "pacedByWeight": run.paced_by_weight,
        "threadsOverlap": run.threads_overlap,
        "processes": [
            {"id": each.id, "name": visible(each.name), "start": each.start, "end": each.end}
            for each in run.processes
        ],
        "tracks": [
            {
                "process": index_of[process],
                "thread": thread,
                "name": visible(run.processes[index_of[process]].threads.get(thread, "")),
            }
            for process, thread in tracks
        ],
        "trackOf": [tracks[owner] for owner in zip(stacks.processes, stacks.threads)],
        "timeSteps": list(map(sub, stacks.times, [0, *stacks.times])),
        "lastTimes": lasts or None,
        "addresses": {sample: f"{address:#x}" for sample, address in stacks.addresses.items()},
        "curve": curves.heights(run) if run.curves else None,
        "caption": visible(curves.caption(run, unit)) if run.curves else "",
    }


def _view(content: Content, tracks: _Tracks, palette: Palette) -> dict[str, object]:
    """The part of the data that a switch replaces."""
    stacks, options, run = content.view
    shape, tree = content.shape, content.shape.tree
    return {
        "summary": visible(content.summary),
        "notes": [visible(note) for note in shape.notes],
        "legend": [(colour, visible(meaning)) for colour, meaning in content.legend],
        "measure": visible(options.measure),
        "unit": visible(options.unit),
        "largerUnits": LARGER_UNITS.get(options.unit, ()),
        "prefixes": content.prefixes,
        "frames": _frames(tree, palette),
        "starts": _planes(tree.starts),
        "callers": _planes(tree.callers),
        "frameOf": _planes(tree.frame_of),
        "nodes": _planes(array("I", shape.nodes)),
        "weights": stacks.weights,
        "baseline": stacks.baseline or None,
        "run": _run(stacks, run, options.unit, tracks) if run else None,
    }


def style(palette: Palette) -> str:
    return f"<style><![CDATA[\n{_read('picture.css')}{palette.style_sheet()}\n]]></style>"


def page(content: Content, other: Content | None, palette: Palette) -> str:
    """The elements of the page, which stay hidden unless its script runs."""
    options = content.view.options
    tracks = _tracks([each.view for each in (content, other) if each])
    data: dict[str, object] = {
        "title": visible(options.title),
        "width": options.width,
        "icicle": options.icicle,
        "reverse": options.reverse,
        "chart": options.chart,
        "rowHeight": ROW_HEIGHT,
        "minWidth": MIN_WIDTH,
        "maxElements": MAX_ELEMENTS,
        "labelWidth": LABEL_WIDTH,
        "letterWidth": LETTER_WIDTH,
        "changeSteps": CHANGE_STEPS,
        "abridgements": [RECURSION, MORE_FRAMES],
        **_view(content, tracks, palette),
        "other": _view(other, tracks, palette) if other else None,
    }
    # With these escaped, no name can end the element, in XML or pasted into HTML.
    encoded = json.dumps(data, separators=(",", ":"))
    for letter in "<>&":
        encoded = encoded.replace(letter, f"\\u{ord(letter):04x}")
    script = "".join(_read(f"{name}.js") for name in _SCRIPTS)
    return (
        f"<style><![CDATA[\n{_read('page.css')}]]></style>\n"
        f'<foreignObject id="page" display="none" width="100%" height="100%">\n'
        f"{_read('page.html')}</foreignObject>\n"
        f'<script id="data" type="application/json">{encoded}</script>\n'
        f'<script><![CDATA[\n(() => {{\n"use strict";\n{script}}})();\n]]></script>'
    )
