"""The recording that is loaded in GDB, from `uload` until GDB's connection to it ends.

GDB debugs it as a remote target, which the extension serves. Meanwhile GDB has copies of the
recorded program and libraries in place of the user's own, and some settings of ours.
"""

from __future__ import annotations

import contextlib
import os

import gdb

import usample
from usample import _native
from usample.clock import Clock
from usample.times import Time

from .budget import Budget
from .capture import run_silently
from .declaration import after_each_command, note, quoted
from .history import History
from .hooks import hook
from .interface import is_plain_console
from .printers import load_installed_printers
from .progress import way_to
from .scratch import Scratch
from .settings import GDB_VERSION, Overrides, ProgramChanger, fetches_debug_files, quietly
from .sources import SourceFiles

_UNWIND_ON_SIGNAL = "unwind-on-signal" if GDB_VERSION >= 15 else "unwindonsignal"

SETTINGS = {
    # Whoever made the recording chose what its files hold.
    "auto-load python-scripts": False,
    "auto-load gdb-scripts": False,
    "auto-load libthread-db": False,
    # A called function that crashes leaves nothing to debug: it ran in a throwaway copy.
    _UNWIND_ON_SIGNAL: True,
    # GDB would accept a watchpoint on a larger value, and never report it.
    "max-value-size": 256 << 20,
    "non-stop": False,
    # A reply can wait for a large library to be copied out of the recording.
    "remotetimeout": 3600,
}


class Session:
    """One process of a recording, for GDB to connect to. Creating it changes nothing in GDB."""

    def __init__(self, recording: usample.Recording, process: usample.Process, budget: int):
        self.recording = recording
        self.process = process
        self.inferior = gdb.selected_inferior()
        self.clock = Clock(recording, process)
        self.history = History(Time(process.first_block))
        # From 17 on, GDB does not ask where thread-local variables are, but goes by load order.
        self._checks_thread_locals = GDB_VERSION >= 17
        with contextlib.ExitStack() as resources, way_to(recording, process) as on_time:
            self._program_scratch = resources.enter_context(contextlib.closing(Scratch()))
            self.sysroot = self._program_scratch.path
            self.stub = _native.Stub(
                recording.fileno(),
                recording.index.fileno(),
                os.fsencode(recording.path),
                process.id,
                os.fsencode(self.sysroot),
                os.fsencode(str(gdb.parameter("debug-file-directory"))),
                GDB_VERSION < 16,  # A .dwp of DWARF 5 crashes GDB 13.
                budget,
                on_time,
            )
            resources.callback(self.stub.close)
            self.sources = SourceFiles(recording, self.sysroot)
            resources.callback(self.sources.withdraw)
            self.socket, self.program, self.loader = self.stub.paths()
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def _program_identity(self) -> tuple[usample.Recording, str]:
        return self.recording, os.path.relpath(self.program, self._program_scratch.path)

    def inherit_program(self, earlier: Session) -> None:
        """Takes its copy if the program is the same, as GDB takes long to read a large one."""
        if self._program_identity() == earlier._program_identity():
            self._program_scratch, self.program = earlier._program_scratch, earlier.program
            self._resources.callback(self._program_scratch.share().close)
            self.sources.copy_folders.add(self._program_scratch.path)

    def take_notes(self) -> list[str]:
        """As those of its recording, whose index the stub may have found to be wrong."""
        if reason := self.stub.take_index_note():
            self.recording.index.drop(reason)
        return self.recording.take_notes()

    @property
    def time(self) -> Time:
        block, pc, _, _ = self.stub.state()
        return Time(block, pc)

    @property
    def running_thread(self) -> int:
        return self.stub.state()[2]

    @property
    def running_address(self) -> int:
        """That of the instruction at the current time, whichever thread is selected."""
        return self.stub.state()[3]

    def refresh_libraries(self) -> None:
        if self.stub.libraries_changed():
            # Nothing less makes GDB drop what it remembers of the loader's list.
            quietly(f"set sysroot {self.sysroot}")
        if self._checks_thread_locals and not self.stub.tls_is_in_order():
            self._checks_thread_locals = False
            note(
                "as the program uses dlclose, this GDB can show wrong values for thread-local"
                " variables of opened libraries; GDB 16 and before show the right ones"
            )


class Loaded:
    """Which session GDB is connected to, and what to give back to the user afterwards."""

    def __init__(self) -> None:
        self.session: Session | None = None
        self._overrides = Overrides()
        self._programs = ProgramChanger()
        self._budget = Budget(self._apply_budget)
        self._own_program: str | None = None
        self._exiting = False
        gdb.events.stop.connect(self._on_stop)
        gdb.events.cont.connect(self._on_continue)
        gdb.events.exited.connect(self._on_exited)
        gdb.events.gdb_exiting.connect(self._on_gdb_exiting)  # type: ignore[attr-defined]
        gdb.events.new_objfile.connect(self._on_new_objfile)
        gdb.events.before_prompt.connect(self.check_source)
        after_each_command.extend([self.check_source, self.tell_debug_problems])

    def require(self) -> Session:
        if self.session is None:
            raise usample.Error("No recording is loaded: use `urecord` or `uload FILE`.")
        if self.session.inferior != gdb.selected_inferior():
            raise usample.Error(f"The recording is in inferior {self.session.inferior.num}.")
        _native.allow_fetching(self.session.recording.log, fetches_debug_files())
        return self.session

    def own_program(self) -> str | None:
        """The program that the user gave GDB, as opposed to a copy from a recording."""
        program = gdb.selected_inferior().progspace.filename
        if self.session and program == self.session.program:
            return self._own_program
        return program

    def end_live_inferior(self) -> None:
        """Does as `run` does: asks, if GDB would, and then ends what is being debugged."""
        inferior = gdb.selected_inferior()
        connection = inferior.connection  # type: ignore[attr-defined]
        if self.session:
            self.require()
        elif connection and connection.type == "core":
            quietly("core-file")
        elif inferior.pid:
            note("the recording replaces the live process")
            gdb.execute("detach" if inferior.was_attached else "kill", from_tty=True)

    def load(self, recording: usample.Recording, process: usample.Process) -> None:
        """Leaves GDB as it was if the process cannot be replayed."""
        session = Session(recording, process, self._budget.bytes)
        try:
            if self.session and self.session.program == self.session.inferior.progspace.filename:
                session.inherit_program(self.session)
            self.end_live_inferior()
            self._own_program = self.own_program()
            self._disconnect()
        except BaseException:
            session.close()
            raise
        self.session = session
        try:
            self._connect(session)
        except BaseException:
            self._disconnect()
            self._give_back(self._own_program)
            raise

    def _connect(self, session: Session) -> None:
        for name, value in SETTINGS.items():
            self._overrides.assign(name, value)
        with contextlib.suppress(RuntimeError):  # GDB may have been built without Guile.
            self._overrides.assign("auto-load guile-scripts", False)
        session.sources.offer(self._overrides)
        if session.program == session.inferior.progspace.filename:
            quietly("nosharedlibrary")
        else:
            self._programs.change(quoted(session.program))
        self._overrides.assign("sysroot", session.sysroot)
        self._overrides.assign("solib-search-path", os.path.dirname(session.loader or ""))
        # If the last program stopped for a signal, GDB takes this stop for one too.
        run_silently(f"target remote {session.socket}")

    def _disconnect(self) -> None:
        session, self.session = self.session, None
        if session:
            with contextlib.closing(session):
                if session.inferior.pid:
                    quietly("disconnect")

    def _give_back(self, program: str | None) -> None:
        quietly("nosharedlibrary")
        self._overrides.restore()
        self._programs.change(quoted(program) if program and os.path.exists(program) else "")
        self._programs.wake_breakpoints()

    def _apply_budget(self, size: int) -> None:
        if self.session:
            self.session.stub.set_memory_budget(size)

    def selected(self) -> Session | None:
        """The session, if it is what GDB's events are about."""
        if self.session and self.session.inferior == gdb.selected_inferior():
            return self.session
        return None

    def _on_stop(self, event: object) -> None:
        session = self.selected()
        if session:
            session.refresh_libraries()
            if not gdb.parameter("suppress-cli-notifications"):
                self.check_source()

    def check_source(self, listed: bool = False) -> None:
        """That of the selected frame, or the one that `list` has shown."""
        session = self.selected()
        with contextlib.suppress(gdb.error):
            if session:
                places = gdb.decode_line()[1] if listed else [gdb.selected_frame().find_sal()]
                session.sources.check(places[0].symtab if places else None)

    def tell_debug_problems(self) -> None:
        for text in self.session.take_notes() if self.session else []:
            note(text)

    def _on_continue(self, event: object) -> None:
        session = self.selected()
        if session and gdb.selected_thread():
            session.stub.prepare_to_resume(gdb.selected_thread().ptid[1])
            session.stub.show_progress(os.isatty(2) and is_plain_console())

    def _on_exited(self, event: gdb.events.ExitedEvent) -> None:
        """After `kill`, `detach` or `disconnect`, `run` must not start the recorded copy."""
        if self.session is None or event.inferior != self.session.inferior:
            return
        program = self.own_program()
        with contextlib.closing(self.session):
            self.session = None
            self._give_back(None if self._exiting else program)

    def _on_gdb_exiting(self, event: object) -> None:
        self._exiting = True

    def _on_new_objfile(self, event: gdb.events.NewObjFileEvent) -> None:
        session = self.selected()
        if session is None:
            return
        objfile = event.new_objfile
        if (objfile.filename or "").startswith(session.sysroot + os.sep):
            if self._overrides.users_value("auto-load python-scripts"):
                load_installed_printers(objfile)
        elif objfile.filename == session.inferior.progspace.filename:
            note("the recording is still loaded, and may not match this file; `kill` unloads it")

    def before_quit(self) -> None:
        """GDB would ask before killing the replay, though nothing is lost with it."""
        live = [inferior for inferior in gdb.inferiors() if inferior.pid]
        if self.session and live == [self.session.inferior]:
            self._overrides.assign("confirm", False)


loaded = Loaded()
hook("quit", __name__, "loaded.before_quit()")
hook("list", __name__, "loaded.check_source(listed=True)", "hookpost")
