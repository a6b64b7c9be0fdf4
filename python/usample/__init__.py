"""Opens recordings, and asks questions of their replays."""

from usample._native import VERSION as __version__
from usample.errors import Divergence, Error
from usample.recording import Process, Recording, Thread
from usample.times import Time

__all__ = ["Divergence", "Error", "Process", "Recording", "Thread", "Time", "__version__"]
