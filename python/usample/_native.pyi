"""The extension, from native/extension/. All arguments are positional."""

from typing import Any, Callable, Iterator

from usample.names import Frame, Place

VERSION: str

# Called about ten times a second with the time reached. An exception stops the work.
_OnTime = Callable[[int], None]

def control_flow(code: bytes, address: int, /) -> list[tuple[int, int, int, int]]:
    """For each instruction: its address, the next one's, its `enum flow`, and its target or 0."""

def disassemble(code: bytes, address: int, /) -> str: ...
def python_only_evaluates(name: str, /) -> bool: ...

def add_up_records(records: bytes, key_words: int, words: int, /) -> bytes:
    """Sorts records of 64-bit words by their first ones, and sums the rest of those that agree."""
def add_up_rows(analysis: str, row_type: str, tables: tuple[bytes, ...], /) -> list[Any]:
    """See native/exchange/sums.h."""
def read_rows(
    analysis: str, row_type: str | None, data: bytes, packs: bool, /
) -> tuple[list[Any], bytes, int]:
    """The whole rows as tuples or, if it packs, as structures; and how many bytes they took."""

def encode_row(analysis: str, row_type: str, columns: object, /) -> bytes: ...
def describe_row(analysis: str, row_type: str, /) -> tuple[int, list[int]]:
    """The size of its structure, and each column's `enum column_rule`."""

_Process = tuple[
    int, int, int | None, bool, int, str, list[str], int, int, str, int, int, int, bool, int,
    int, bool, bool, int | None, bool,
]

class Log:
    def __init__(self, path: bytes, debug_directories: bytes, /) -> None: ...
    def fileno(self) -> int: ...
    def summary(self) -> tuple[int, bool, int, int, int, int, int]:
        """Format, complete, start in microseconds, size, mapped files, their stored size, packs'."""
    def processes(self) -> list[_Process]:
        """The fields of usample.Process."""
    def process(self, id: int, /) -> _Process: ...
    def follow(self, waiter: Callable[[], None] | None, /) -> None:
        """Says that it grows, and how a replay waits for `extend`; or that it no longer does."""
    def extend(self) -> tuple[int, int, int, int]:
        """Reads on. Gives the bytes read, the processes, all their blocks and the settled stamp."""
    def processor_time(self, process: int, /) -> tuple[int, int]:
        """Its own user and system microseconds, or zeros if they are not known."""
    def stamp_at(self, process: int, time: int, /) -> int:
        """This and the next are those of native/events/wall_clock.h."""
    def first_block_from(self, process: int, stamp: int, /) -> int: ...
    def state_times(self, process: int, /) -> list[int]:
        """Those of its saved states, in order."""
    def spent_times(self, process: int, /) -> list[int]:
        """For each of those states, its `spent_at` in native/replaylog/index.h."""
    def fingerprint(self) -> int:
        """See log_fingerprint."""
    def marks(self, process: int, /) -> list[tuple[str, int, int]]:
        """The name, block and address of each."""
    def is_excerpt(self) -> bool: ...
    def is_guarded(self) -> bool: ...
    def warnings(self) -> list[tuple[int, str]]:
        """Each with its process, or 0."""
    def take_notes(self) -> list[str]:
        """Why frames lack their names, as replays have said since the last call."""
    def threads(self, process: int, /) -> list[tuple[int, str, int]]:
        """The fields of usample.Thread."""
    def verify_more(self, done: int, /) -> int:
        """Checks some chunks after so many bytes of the file. Returns how many are then done."""

_ModuleOfLog = tuple[Log, int, bytes, bool]

def debug_problems(log: Log, /) -> list[tuple[str | None, str, bool]]:
    """Each a struct debug_problem."""

def report_debug_problem(log: Log, module: bytes, cause: bytes, is_usual: bool, /) -> None: ...
def consulted(log: Log, /) -> list[tuple[int, str, str]]:
    """Each a struct consulted."""

def present_state(log: Log, kind: int, path: bytes, /) -> str:
    """See debug_search_state."""

def debug_file_answer(module: _ModuleOfLog, wants_symbols: bool, /) -> bytes:
    """See read_debug_file in native/control/client.h."""

def allow_fetching(log: Log, is_allowed: bool, /) -> None: ...
def compiled_sources(
    module: _ModuleOfLog, base_name: bytes, /
) -> list[tuple[str, str, bytes | None, int]]:
    """Each a struct compiled_source. An empty name stands for all."""

def declarations(module: _ModuleOfLog, unit: int, /) -> list[tuple[str, int, int, str]]:
    """Path, line, column and name."""

def fetch_source(module: _ModuleOfLog, written: bytes, /) -> str | None: ...
def unpacked_debug_files(module: _ModuleOfLog, /) -> list[tuple[str, str]]:
    """The key and the path of each that is read from the disk."""

def packed_files(log: Log, /) -> list[tuple[int, str, int, int, int]]: ...
def read_blob(log: Log, blob: int, offset: int, size: int, /) -> bytes: ...
def size_before_pack(log: Log, /) -> int: ...
def append_pack(log: Log, fd: int, steps: Iterator[bytes | tuple[int, bytes]], /) -> None:
    """A step is content, or a kind and a name for it; see native/replaylog/packed.h."""

def open_index(log: Log, fd: int, /) -> None:
    """This and the next three are those of native/replaylog/index.h."""

def drop_index(log: Log, /) -> None: ...
def take_index_note(log: Log, /) -> str | None: ...
def index_status(log: Log, /) -> tuple[int, int]:
    """Its descriptor and size, or -1 and 0."""

class IndexWriter:
    def __init__(self, log: Log, fd: int, name: bytes, /) -> None: ...
    def finish(self) -> tuple[int, int]:
        """The number of states, and the file's size."""

class Excerpt:
    """See native/replaylog/excerpt.h. A failure to write is an OSError."""

    def __init__(self, log: Log, fd: int, is_all: bool, /) -> None: ...
    def begin_part(
        self,
        process: int,
        parent: int,
        executable: bytes,
        blocks: tuple[int, int],
        stamps: tuple[int, int],
        used: tuple[int, int],
        has_state: bool,
        /,
    ) -> None: ...
    def add_to_state(self, record: bytes, /) -> None: ...
    def end_part(self, hash: int, /) -> None: ...
    def add_rest(self) -> None: ...
    def finish(self) -> None: ...

class Events:
    """See native/events/list.h."""

    def __init__(self, log: Log, process: int, on_time: _OnTime, /) -> None: ...
    @staticmethod
    def call_names() -> list[tuple[int, str]]: ...
    def count_before(self, time: int, /) -> int: ...
    def find(
        self, tests: bytes, first_test: int, start: int, stop: int, limit: int, /
    ) -> list[tuple[int, int, int, int, int, int | None]]:
        """Looks from index `start` towards `stop`. Gives index, time, tid, kind, number, result."""

class Profile:
    def __init__(
        self,
        log: Log,
        past_main: bool,
        native: bool,
        timed: bool,
        lines: bool,
        second: Profile | None = None,
        is_live: bool = False,
        /,
    ) -> None: ...
    def open_input(self, process: int, root_frame: bytes, /) -> object:
        """For the rows of one replay. It is valid as long as the profile."""
    def add(self, input: object, data: bytes, /) -> None: ...
    def totals(self) -> tuple[int, int]:
        """The number of samples, and their weight."""
    def frames(self) -> list[tuple[str, str, str, int]]: ...
    def select(self, marks: bytes, /) -> None:
        """See profile_select."""
    def forget(self) -> bool:
        """See profile_forget."""
    def truncation_note(self) -> str | None: ...
    def folded(self) -> str: ...
    def stacks(self) -> tuple[bytes, bytes]:
        """The parents and innermost frames of usample.samples.Samples."""
    def samples(self) -> tuple[bytes, bytes, bytes, bytes, bytes, bytes]:
        """Its columns."""

_Module = tuple[int, bytes, bool]

class Names:
    """See usample.names."""

    def __init__(self, log: Log, frame: type[Frame], place: type[Place], /) -> None: ...
    def places(self, module: _Module, places: list[int], /) -> list[Place]: ...
    def positions(self, module: _Module, places: list[int], /) -> list[tuple[int, str, int]]: ...
    def line_chains(
        self, module: _Module, places: list[int], /
    ) -> list[tuple[tuple[str, int], ...]]: ...
    def code(self, module: _Module, place: int, size: int, /) -> bytes | None: ...
    def function_names(self, module: _Module, places: list[int], /) -> list[str]: ...
    def extents(self, module: _Module, places: list[int], /) -> list[tuple[int, int, bool, bool]]: ...
    def symbols(self, module: _Module, /) -> list[tuple[str, str, int, int, int, bool]]: ...
    def inlined_calls(self, module: _Module, name: bytes, /) -> list[int]: ...

class Stacks:
    """The stacks that one replay has numbered; see native/analyses/stacks.h. Frames go inward."""

    def __init__(self, names: Names, past_main: bool, view: int, /) -> None: ...
    def add(self, analysis: str, rows: bytes, /) -> None: ...
    def names(self, stack: int, /) -> list[str]: ...
    def frames(self, stack: int, /) -> list[Frame]: ...
    def innermost(self, stack: int, /) -> tuple[list[Frame], int]:
        """One frame with what is inlined there, and the stack outside it: 0 if there is none."""
    def identity(self, stack: int, /) -> int:
        """Equal for stacks that show the same functions at the same lines."""
    def linkage(self, stack: int, /) -> list[tuple[str, list[str]]]:
        """For each frame, its module's path and, unless it is inlined, its raw symbols."""

class Timing:
    def __init__(self, log: Log, process: int, start: int, end: int, tid: int, /) -> None: ...
    def facts(self) -> dict[str, int]:
        """The fields of a struct timing_facts."""
    def survey(self, is_wall: bool, trusts_ticks: bool, repeats: bytes, /) -> list[tuple[int, int]]:
        """Chooses the method. For each class, the number of portions and their microseconds."""
    def plan(
        self,
        first_long_class: int,
        scale: int,
        schedule: tuple[int, int, int, int],
        passed: int,
        start: int,
        /,
    ) -> tuple[bytes, int]:
        """Points from time `start` on, and where the rest start: 2**64 - 1 if there are none.

        The schedule is its end, interval, slices and seed.
        """

class Candidates:
    def __init__(
        self, log: Log, process: int, has_ticks: bool, interval: int, seed: int, /
    ) -> None: ...
    def take(self, width: int, /) -> bytes: ...

class Ticks:
    def __init__(self, log: Log, process: int, /) -> None: ...
    def read(
        self, since: int, until: int, /
    ) -> tuple[list[tuple[int, int, int, int, int]], int, int, bool]:
        """Reads on, at most to the first event after the stamp `until`.

        Gives the time, activity, pc, microseconds and stamp of each tick from the stamp `since` on;
        the time and stamp of the latest event; and whether the log may hold more already.
        """
    def open_calls(self) -> list[tuple[int, int, int]]:
        """The time, activity and pc of the calls that threads are in."""
    def lacks_timer(self) -> bool:
        """Whether a thread has computed for which no timer could tick."""

class Picker:
    def __init__(self, options: bytes, plan: bytes, /) -> None: ...
    def add(self, data: bytes, /) -> bytes: ...
    def is_done(self) -> bool: ...

class Replay:
    def __init__(self, log: Log, process: int, on_time: _OnTime, at: int = 0, /) -> None:
        """Stops at the latest saved state that is not after `at`, or else at the start."""
    def close(self) -> None: ...
    def fork(self) -> Replay: ...
    def renew(self) -> bool:
        """See native/control/client.h, as for the next."""
    def begin_again(self, process: int, on_time: _OnTime, /) -> None: ...
    def time(self) -> int: ...
    def index(self, writer: IndexWriter, every: int, until: int, on_time: _OnTime, /) -> None:
        """See native/control/indexing.h."""
    def take_debug_files_from(self, reader: Callable[[int, bytes, bool, bool], bytes], /) -> None:
        """The reader gets a module's fields and what is wanted, as `debug_file_answer` does."""
    def checked_time(self) -> int: ...
    def enter_child(self, process: int, on_time: _OnTime, /) -> None: ...
    def run_to(self, time: int, on_time: _OnTime, /) -> None: ...
    def attach(self, name: str, options: bytes, answer: Callable[[int, bytes], bytes], /) -> None:
        """See native/analyses/analysis.h. `answer` gets a process and its question."""
    def analyse(
        self,
        range: tuple[int, int, int, int, int, bool],
        on_data: Callable[[bytes], None],
        on_time: _OnTime,
        /,
    ) -> None: ...

class Stub:
    """Serves a process to GDB; see native/remote/stub.h."""

    def __init__(
        self,
        recording_fd: int,
        index_fd: int,
        recording_name: bytes,
        process: int,
        directory: bytes,
        debug_directories: bytes,
        splits_packages: bool,
        memory_budget: int,
        on_time: Callable[[int], object] = ...,
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def paths(self) -> tuple[str, str, str | None]:
        """The socket, and the copies of the program and its loader."""
    def state(self) -> tuple[int, int, int, int]:
        """The fields of usample.Time, the running thread, and its instruction pointer."""
    def take_index_note(self) -> str | None: ...
    def precedes_handler(self) -> bool: ...
    def python_frames(self, tid: int, /) -> str: ...
    def libraries_changed(self) -> bool: ...
    def tls_is_in_order(self) -> bool: ...
    def drop_copy(self) -> int: ...
    def prepare_to_resume(self, tid: int, /) -> None: ...
    def set_command(self, command: int, /) -> None: ...
    def is_shown_at(self, pc: int, /) -> bool: ...
    def set_source_place(
        self, entry: tuple[int, int], whole: tuple[int, int], reverses: bool, inlined: bool, /
    ) -> None: ...
    def set_finish(
        self, site: tuple[int, int, int, int, bool], function_start: int, is_wanted: bool, /
    ) -> None: ...
    def take_finish_cut(self) -> bool: ...
    def show_progress(self, shows: bool, /) -> None: ...
    def set_memory_budget(self, size: int, /) -> None: ...
    def jump(self, block: int, pc: int, on_time: Callable[[int], object], /) -> None:
        """Block 0 is the very end, and a pc of 2**64 - 1 the block's last instruction."""
    def seek(
        self,
        triggers: bytes,
        tid: int,
        stack_pointer: int,
        backwards: bool,
        on_time: Callable[[int], object],
        /,
    ) -> bool:
        """Takes an array of `struct trigger`, as `take_reads` gives."""
    def show_running_thread(self, shows: bool, /) -> None: ...
    def note_reads(self) -> None: ...
    def take_reads(self) -> bytes: ...
    def arm_jump(self, block: int = ..., pc: int = ..., /) -> None:
        """Without arguments, the target is the very end."""
    def finish_jump(self) -> None: ...

class Listing:
    """Orders and formats a trace; see native/results/trace/listing.h."""

    def __init__(
        self, log: Log, processes: list[int], spool_fd: int, style: tuple[int, int, bool, bool], /
    ) -> None: ...
    def add(self, process: int, data: bytes, /) -> None: ...
    def end(self) -> None: ...
    def expect(self, process: int, /) -> None: ...
    def settle(self, stamp: int, /) -> None: ...
    def pause(self, process: int, growth: int, stamp: int, is_blocked: bool, /) -> None: ...
    def end_process(self, process: int, /) -> None: ...
    def read(self) -> tuple[bytes, bool]:
        """The next part, which is empty if none is ready; and whether it is for stream 2."""
    def totals(self) -> list[tuple[str, str, int, int, int]]:
        """Kind, name, count, failures and nanoseconds."""

def mapped_modules(log: Log, process: int, /) -> list[tuple[int, str]]:
    """The blob and path of each ELF file that the process itself mapped as code, in order."""

# The operation, its operands, its offset, and what it refers to.
_Operation = tuple[int, int, int, int, Any]

class _Constants:
    def __getattr__(self, name: str) -> int: ...

class DebugInfo:
    """One module, through elfutils. Entries are numbers, and addresses are as it was linked."""

    def __init__(self, log: Log, blob: int, path: bytes, is_program: bool, /) -> None: ...
    @staticmethod
    def constants() -> _Constants:
        """Those of <dwarf.h>, without their `DW_`."""
    def units(self) -> list[int]: ...
    def function_at(self, address: int, /) -> int: ...
    def tag_and_unit(self, entry: int, /) -> tuple[int, int]: ...
    def attribute(self, entry: int, attribute: int, inherits: bool, /) -> Any:
        """None if it is absent. A reference is a tuple of one entry, and a file its path."""
    def children(self, entry: int, name: bytes, /) -> list[int]:
        """With a name: those that have it, and those whose children may be seen from outside."""
    def qualified_name(self, entry: int, /) -> str: ...
    def start(self, entry: int, /) -> int: ...
    def ranges(self, entry: int, /) -> list[tuple[int, int]]: ...
    def locations(
        self, entry: int, attribute: int, /
    ) -> list[tuple[tuple[int, int], tuple[int, int], list[_Operation]]]:
        """Each range starts and ends at an address and a view."""
    def frame_address(self, address: int, /) -> list[_Operation]: ...
    def files(self, unit: int, /) -> list[str]: ...
    def rows(self, unit: int, /) -> list[tuple[int, int, int, int, int, bool, bool]]:
        """Address, view, index of the file, line, column, is a statement, ends a prologue."""
    def code(self, address: int, size: int, /) -> bytes: ...
    def tls_offset(self) -> int: ...
    def tls_segment(self) -> tuple[int, int]:
        """The address and size of the thread-local variables, as linked."""
    def symbols(self, is_dynamic: bool, type: int, /) -> list[tuple[str, int, bool, int]]:
        """Name, value, whether it is global, and size. Undefined ones have the type -1."""
    def relocations(self) -> list[tuple[int, int, str, int, bool]]:
        """The fields of usample.trace.values.linkage.Relocation, for all but relative ones."""
