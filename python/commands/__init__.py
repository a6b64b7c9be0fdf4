"""usample's commands for GDB, which importing this package declares.

It is the only code that imports gdb. sample_functions.py loads it as `usample_gdb`, because all
of GDB's scripts share one interpreter.
"""

from . import files, navigation, recorder, sampling, session

__all__ = ["files", "navigation", "recorder", "sampling", "session"]
