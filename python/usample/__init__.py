"""Opens recordings, and asks questions of their replays. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from usample._native import VERSION as __version__
from usample.errors import Divergence, Error, UsageError
from usample.events import Event
from usample.recording import Process, Recording, Thread
from usample.times import Time

if TYPE_CHECKING:
    from usample.findings.library import Finding, Report, Site, check, races
    from usample.sampling import Profile, sample

__all__ = [
    "Divergence",
    "Error",
    "Event",
    "Finding",
    "Process",
    "Profile",
    "Recording",
    "Report",
    "Site",
    "Thread",
    "Time",
    "UsageError",
    "__version__",
    "check",
    "races",
    "sample",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Those for samples and findings are imported late, so that commands start sooner."""
        if name not in __all__:
            raise AttributeError(f"module 'usample' has no attribute {name!r}")
        module = "sampling" if name in ("Profile", "sample") else "findings.library"
        return getattr(import_module(f"usample.{module}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
