"""Hands a live, stopped process to the recorder: see native/supervisor/attach/parking.h."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path
from typing import Iterator

import gdb

import usample
from usample.output import read_chunks
from usample.times import Time

from . import travel
from .bay import Bay, Rescuer, each_thread, move_thread, register
from .capture import run_silently
from .declaration import note
from .launch import LAUNCHER, POLL_SECONDS, terminal_restored
from .session import Session, loaded
from .settings import breakpoints_suspended, quietly, temporary_parameter

_CLONES = (56, 57, 58, 435)  # clone, fork, vfork and clone3.
_RESTART_ALWAYS = -513
_DEBUGGERS_SIGNALS = ("SIGINT", "SIGTRAP", "SIGSTOP")
_MOST_VDSO_FRAMES = 16
_PR_SET_PTRACER = 0x59616D61
_PTRACE_GET_RSEQ_CONFIGURATION = 0x420F
_RSEQ_CONFIGURATION = "Q16x"  # The address of the thread's area.
_RSEQ_AREA = "8xQ"  # The address of its section.
_RSEQ_SECTION = "8xQQQ"  # Its start, its length and its abort handler.
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def has_stopped_process() -> bool:
    """Whether one of this machine is being debugged live, and is not about to get a signal."""
    inferior = gdb.selected_inferior()
    connection = inferior.connection  # type: ignore[attr-defined]
    if loaded.session or not inferior.pid or not connection or connection.type != "native":
        return False
    if not all(thread.is_stopped() for thread in inferior.threads()):
        raise usample.Error("Some threads are running: use `interrupt -a` first.")
    stop = re.search(r"stopped (?:at|with) signal (\w+)", quietly("info program"))
    return not stop or stop[1] in _DEBUGGERS_SIGNALS


def _breakpoints() -> list[gdb.Breakpoint]:
    kinds = gdb.BP_BREAKPOINT, gdb.BP_HARDWARE_BREAKPOINT
    return [point for point in gdb.breakpoints() if point.enabled and point.type in kinds]


def _addresses(point: gdb.Breakpoint) -> list[int]:
    places = point.locations  # type: ignore[attr-defined]
    return [each.address for each in places if each.enabled and each.address and not point.pending]


def _stop_addresses() -> list[int]:
    """Those of the breakpoints at which the program is sure to stop. Only GDB can judge others."""
    return [
        address
        for point in _breakpoints()
        if not (point.condition or point.ignore_count or point.thread or point.commands)
        if not hasattr(point, "stop")
        for address in _addresses(point)
    ]


def _read(layout: str, address: int) -> tuple[int, ...]:
    content = gdb.selected_inferior().read_memory(address, struct.calcsize(layout))
    return struct.unpack(layout, bytes(content))


def _abort_sequence(tid: int) -> None:
    """The kernel would abort a restartable sequence, but forgets it once the thread is parked."""
    import ctypes  # It is slow to import.

    answer = ctypes.create_string_buffer(struct.calcsize(_RSEQ_CONFIGURATION))
    size = ctypes.c_size_t(len(answer))
    if ctypes.CDLL(None).ptrace(_PTRACE_GET_RSEQ_CONFIGURATION, tid, size, answer) < 0:
        raise usample.Error("This takes Linux 5.13; `kill` the process to record from the start.")
    (area,) = struct.unpack(_RSEQ_CONFIGURATION, answer.raw)
    section = area and _read(_RSEQ_AREA, area)[0]
    if section:
        start, length, handler = _read(_RSEQ_SECTION, section)
        if start <= register("rip") < start + length:
            move_thread(handler)


def _run_alone(command: str) -> None:
    with temporary_parameter("scheduler-locking", "on"), breakpoints_suspended():
        run_silently(command)


@contextlib.contextmanager
def _foreground(pid: int) -> Iterator[int]:
    """Gives the terminal to a program that runs on it. Yields the group that then gets Ctrl-C."""
    ours, theirs = os.getpgrp(), os.getpgid(pid)
    if not (os.isatty(0) and os.getsid(pid) == os.getsid(0) and os.tcgetpgrp(0) == ours):
        yield ours
        return
    with terminal_restored():
        os.tcsetpgrp(0, theirs)
        try:
            yield theirs
        finally:
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
            os.tcsetpgrp(0, ours)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Handover:
    """Of the selected inferior."""

    def __init__(self) -> None:
        inferior = gdb.selected_inferior()
        self._pid, self._is_ours = inferior.pid, not inferior.was_attached
        maps = Path(f"/proc/{self._pid}/maps").read_bytes()
        vdso = re.search(rb"(?m)^(\w+)-(\w+) \S+ \S+ 00:00 0 +\[vdso\]$", maps)
        if not vdso:
            raise usample.Error("The process has no vDSO; `kill` it to record from the start.")
        self._vdso = range(int(vdso[1], 16), int(vdso[2], 16))
        self._bay = Bay(self._pid, self._vdso.start, {}, {})
        self._selected = gdb.selected_thread().ptid[1]

    def _prepare_threads(self) -> None:
        for tid in each_thread():
            number = gdb.selected_thread().num
            call, result = register("orig_rax"), register("rax")
            is_cloning = call in _CLONES and result == _RESTART_ALWAYS
            if is_cloning or (call >= 0 and result == -errno.ENOSYS):
                raise usample.Error(f"Thread {number} has just begun a system call: `stepi` first.")
            _abort_sequence(tid)
            # The vDSO reads memory that changes by itself, so no recording can start there.
            for _ in range(_MOST_VDSO_FRAMES):
                if register("rip") not in self._vdso:
                    break
                _run_alone("finish")
            else:
                raise usample.Error(f"Thread {number} does not leave the vDSO: `continue` first.")
        # Yama lets only a process's ancestors trace it, and those below one that it names.
        with contextlib.suppress(OSError, gdb.error):
            if self._is_ours and os.geteuid() and _YAMA.read_text().strip() == "1":
                _run_alone(f"call (int) prctl({_PR_SET_PTRACER}, {os.getpid()}L)")

    def _take_back(self, rescuer: Rescuer) -> None:
        """Leaves GDB with the process, where it stood, unless that has ended."""
        if not gdb.selected_inferior().pid:
            with contextlib.suppress(gdb.error):
                run_silently(f"attach {self._pid}")
        if gdb.selected_inferior().pid:
            self._bay.unpark()
            rescuer.dismiss()

    def _run_recorder(
        self, path: str, stops: list[int], group: int, rescuer: Rescuer
    ) -> tuple[int, list[str]]:
        """Its status, and what it has said."""
        facts = [f"bay={self._bay.address}", *(f"stop={each}" for each in stops)]
        facts += [f"thread={tid}:{place}" for tid, place in self._bay.places.items()]
        facts += ["kill"] * self._is_ours
        command = [str(LAUNCHER), "record", "-o", path, "--pid", str(self._pid)]
        recorder = subprocess.Popen(
            command + [f"--internal-parked={each}" for each in facts],
            stdin=subprocess.DEVNULL,
            stderr=rescuer.said,
            preexec_fn=lambda: os.setpgid(0, group),
        )
        is_parked = True
        while recorder.poll() is None:
            try:
                if is_parked and self._bay.is_recorded():
                    is_parked = False
                    rescuer.dismiss()
                time.sleep(POLL_SECONDS)
            except KeyboardInterrupt:
                recorder.terminate()
        text = os.fsdecode(b"".join(read_chunks(rescuer.said.fileno())))
        return recorder.returncode, re.findall(r"(?m)^usample: (.*)", text)

    def _hand_over(self, path: str, stops: list[int], rescuer: Rescuer) -> list[str]:
        """What the recorder has said."""
        try:
            self._bay.park()
            run_silently("detach")
            with _foreground(self._pid) as group:
                status, notes = self._run_recorder(path, stops, group, rescuer)
            if status:
                raise usample.Error(notes[-1] if notes else "The recorder has failed.")
        except BaseException:
            self._take_back(rescuer)
            raise
        rescuer.dismiss()
        return notes

    def _let_go(self) -> None:
        if self._is_ours:
            with contextlib.suppress(ChildProcessError):
                if not os.waitpid(self._pid, os.WNOHANG)[0]:
                    os.kill(self._pid, signal.SIGKILL)
                    os.waitpid(self._pid, 0)

    def pass_old_stop(self, session: Session) -> None:
        """The selected thread would stop at its breakpoint again if a handler or another thread
        runs first in the recording. So the replay moves on to where that thread does."""
        place = self._bay.places[self._selected]
        if (session.running_thread, session.running_address) == (self._selected, place):
            return
        if not any(place in _addresses(point) for point in _breakpoints()):
            return
        threads = [each for each in session.inferior.threads() if each.ptid[1] == self._selected]
        with breakpoints_suspended():
            point = gdb.Breakpoint(f"*{place}", internal=True)
            try:
                point.thread = threads[0].global_num if threads else None
                run_silently("continue")
            finally:
                point.delete()
        if session.running_address != place:
            travel.go(session, Time(session.process.first_block))

    def record(self, path: str) -> None:
        """Afterwards a process that GDB started is gone, and any other runs natively."""
        self._prepare_threads()
        stops = _stop_addresses()
        gdb.write("Recording from here, to the next breakpoint, Ctrl-C or the program's end.\n")
        gdb.flush()
        self._bay.note_places()
        try:
            with contextlib.closing(Rescuer(self._bay, self._is_ours)) as rescuer:
                notes = self._hand_over(path, stops, rescuer)
        except OSError as failure:
            raise usample.Error(f"Cannot start the recorder: {failure.strerror}.") from None
        self._let_go()
        for text in notes:
            note(text)
