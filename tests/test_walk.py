"""The walk over a process tree, against a model of a replay that counts the blocks it runs."""

from collections import Counter, defaultdict
from threading import Lock
from types import SimpleNamespace
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from usample import Divergence, walk
from usample.slices import VERY_START, Slice

BLOCKS = 100
LAST_CHECK = BLOCKS // 2
times = st.sets(st.integers(2, BLOCKS), max_size=4).map(sorted)


class World(SimpleNamespace):
    """Both the recording and its log."""

    def __init__(self, processes, diverging, states):
        super().__init__(processes=processes, diverging=diverging, states=states, workers=None)
        self.open, self.blocks_run, self.lock = set(), Counter(), Lock()

    head_start = None
    log = property(lambda self: self)

    def process(self, id):
        return self.processes[id - 1]

    def state_times(self, id):
        """An index ends at a divergence."""
        return [time for time in self.states if id != self.diverging or time <= LAST_CHECK]


class ModelReplay:
    """Its rows are the times of the blocks that it analyses."""

    def __init__(self, world, process, on_time=None, at=1):
        self.world, self.process = world, process
        self.now = max([1, *(time for time in world.state_times(process) if time <= at)])
        world.open.add(self)

    def time(self):
        return self.now

    def fork(self):
        copy = ModelReplay(self.world, self.process)
        copy.now = self.now
        return copy

    def close(self):
        self.world.open.discard(self)

    def renew(self):
        self.program, self.process = self.world.process(self.process).executable, None
        return self.program != "refusing"

    def begin_again(self, process, on_time):
        assert self.process is None and self.program == self.world.process(process).executable
        self.process, self.now = process, 1

    def checked_time(self):
        return LAST_CHECK

    def run_to(self, time, *unused):
        assert self in self.world.open and time >= self.now
        if self.process == self.world.diverging and time > LAST_CHECK:
            raise Divergence("it went astray")
        with self.world.lock:
            self.world.blocks_run[self.process] += time - self.now
        self.now = time

    def enter_child(self, id, on_time):
        child = self.world.process(id)
        assert child.parent == self.process
        self.run_to(child.parent_time)
        self.process, self.now = id, 1

    def analyse(self, blocks, on_data, on_time):
        for time in range(blocks[0], blocks[1] + 1):
            self.run_to(time + 1)
            on_data(bytes([time]))


@st.composite
def trees(draw):
    processes = [SimpleNamespace(id=1, name="p", parent=None, forked=False, first_block=1)]
    for time in draw(st.lists(st.integers(1, BLOCKS), unique=True, max_size=20)):
        process = SimpleNamespace(id=len(processes) + 1, name="p", parent_time=time, first_block=1)
        process.parent, process.forked = draw(st.integers(1, len(processes))), draw(st.booleans())
        processes.append(process)
    for process in processes:
        process.executable = draw(st.sampled_from(["one", "two", "refusing"]))
    return processes


def is_reachable(processes, process, diverging):
    while process.forked:
        if process.parent == diverging and process.parent_time > LAST_CHECK:
            return False
        process = processes[process.parent - 1]
    return True


def walk_over(world, wanted, start, cuts, jobs):
    """The rows of each process, and the divergence."""
    starts = [start, *(cut for cut in cuts if cut > start)]
    slices = [
        Slice(process.id, first, after - 1, 0, start, BLOCKS, first if first > 1 else VERY_START)
        for process in wanted
        for first, after in zip(starts, [*starts[1:], BLOCKS + 1])
    ]
    rows, fractions = defaultdict(list), []
    with mock.patch.object(walk._native, "Replay", ModelReplay):
        divergence = walk.walk(
            world, slices, None, lambda part: rows[part.process].extend, fractions.append, jobs
        )
    assert not world.open
    assert fractions == sorted(fractions)
    assert divergence or not wanted or fractions[-1] == 1
    return rows, divergence


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(trees(), st.sets(st.integers(1, 21)), st.integers(0, 5), times, st.integers(1, 4))
def test_each_block_is_analysed_once_and_run_at_most_thrice(
    processes, unwanted, diverging, cuts, jobs
):
    world = World(processes, diverging, [])
    wanted = [process for process in processes if process.id not in unwanted]
    rows, divergence = walk_over(world, wanted, 1, cuts, jobs)

    reached = [process.id for process in wanted if is_reachable(processes, process, diverging)]
    ends = {id: LAST_CHECK - 1 if id == diverging else BLOCKS for id in reached}
    assert rows == {id: list(range(1, end + 1)) for id, end in ends.items()}
    missing = {each.id: ends.get(each.id, 0) for each in wanted if ends.get(each.id) != BLOCKS}
    assert (divergence.last_blocks if divergence else {}) == missing
    assert all(blocks <= (3 if cuts else 2) * BLOCKS for blocks in world.blocks_run.values())


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(trees(), times, st.integers(1, BLOCKS), times, st.integers(1, 4))
def test_nothing_before_the_nearest_state_is_run(processes, states, start, cuts, jobs):
    world, last = World(processes, 0, states), processes[-1]
    rows, divergence = walk_over(world, [last], start, cuts, jobs)
    assert not divergence and rows == {last.id: list(range(start, BLOCKS + 1))}
    for nearest in [time for time in states if time <= start][-1:]:
        assert list(world.blocks_run) == [last.id]
        assert world.blocks_run[last.id] <= 2 * (BLOCKS + 1 - nearest)
