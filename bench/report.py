"""The benchmark's results as Markdown, and its progress."""

import os
import platform
import re
import sys
from pathlib import Path

Row = dict[str, str]


def table(rows: list[Row], caption: str) -> str:
    """Empty if there are no rows. A row may leave cells out."""
    columns = []
    for title in dict.fromkeys(title for row in rows for title in row):
        cells = [row.get(title, "") for row in rows]
        width = max(len(cell) for cell in (title, *cells))
        columns.append([cell.ljust(width) for cell in (title, "-" * width, *cells)])
    lines = "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns))
    return f"{lines}\n{caption}\n\n" if rows else ""


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


def progress(text: str) -> None:
    print(text, file=sys.stderr)


def hardware() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{model}, {len(os.sched_getaffinity(0))} cores, Linux {platform.release()}"
