"""Gives a recording's libraries the pretty-printers that are installed on this machine.

GDB finds them by a library's path, which a copy does not have, so they are found by soname here.
Only scripts in GDB's own data directory are run.
"""

from __future__ import annotations

import functools
import re
import runpy
from pathlib import Path

import gdb

from .declaration import note

_SCRIPT_SUFFIX = "-gdb.py"


def _soname(file_name: str) -> str | None:
    match = re.match(r".+?\.so\.\d+", file_name)
    return match[0] if match else None


@functools.lru_cache(maxsize=None)
def _installed_scripts(root: Path) -> dict[str | None, Path]:
    scripts = sorted(root.rglob(f"*.so.*{_SCRIPT_SUFFIX}"))
    return {_soname(script.name): script for script in scripts}


class _InstalledLibrary:
    """The copy under the installed library's path, from which a script finds its modules."""

    def __init__(self, copy: gdb.Objfile, filename: str):
        self._copy = copy
        self.filename = filename

    def __getattr__(self, name: str) -> object:
        return getattr(self._copy, name)


def load_installed_printers(copy: gdb.Objfile) -> None:
    root = Path(str(gdb.parameter("data-directory"))) / "auto-load"
    soname = _soname(Path(copy.filename or "").name)
    script = _installed_scripts(root).get(soname) if soname else None
    if script is None:
        return
    library = _InstalledLibrary(copy, f"/{script.relative_to(root)}"[:-len(_SCRIPT_SUFFIX)])
    original = gdb.current_objfile
    setattr(gdb, "current_objfile", lambda: library)
    try:
        runpy.run_path(str(script), {"gdb": gdb})
    except ImportError as error:
        note(f"cannot load the pretty-printers of {soname}: {error}")
    finally:
        setattr(gdb, "current_objfile", original)
