"""Runs in GDB: writes its own backtrace and usample's stack at each of several times, as JSON."""

import json
import subprocess

import gdb


def describe(frame):
    if frame.type() == gdb.SIGTRAMP_FRAME:
        return "[signal]"
    return frame.name() or "??"


def backtrace():
    names = []
    frame = gdb.newest_frame()
    while frame:
        if frame.type() != gdb.TAILCALL_FRAME:
            names.append(describe(frame))
        frame = frame.older()
    return names[::-1]


def aliases():
    """Groups of names that share an address in a file that GDB has loaded."""
    groups = {}
    for objfile in gdb.objfiles():
        for table in ([], ["--dynamic"]):
            command = ["nm", "--defined-only", "--without-symbol-versions", *table]
            listing = subprocess.run([*command, objfile.filename], capture_output=True, text=True)
            for address, _, name in map(str.split, listing.stdout.splitlines()):
                groups.setdefault((objfile.filename, address), []).append(name.split("@")[0])
    return [names for names in groups.values() if len(names) > 1]


def compare(times, result_path):
    pairs = []
    for time in times:
        gdb.execute(f"ugo time {time}", to_string=True)
        gdb.execute(f"usample {time} {time} 1 {result_path}", to_string=True)
        with open(result_path) as folded:
            pairs.append((time, backtrace(), folded.read().rsplit(" ", 1)[0].split(";")))
    with open(result_path, "w") as result:
        json.dump({"pairs": pairs, "aliases": aliases()}, result)
