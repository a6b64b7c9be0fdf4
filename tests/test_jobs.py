"""`--jobs`: several processes are replayed at once, with the same results."""

import re
import signal
import threading
import time

import pytest

import harness
from usample import Error
from usample.jobs import Jobs, job_limit
from usample.quotas import allowed_processors, memory_gauge

# Subshells that write at the same time, programs that are executed, and a child's child.
SCRIPT = """
count() { i=0; while [ $i -lt 3000 ]; do echo "$1 $i"; i=$((i + 1)); done; }
count a & count b & (count c; /bin/echo executed; count d >&2 & wait) & seq 1000
wait
"""


def test_results_are_the_same_for_any_number_of_jobs(recorded):
    recording = recorded("sh", "-c", SCRIPT)

    def results(jobs):
        replayed = harness.usample("replay", "--jobs", jobs, recording)
        sampled = harness.usample("sample", "-j", jobs, recording)
        return replayed.stdout, replayed.stderr, sampled.stdout

    output, errors, stacks = alone = results(1)
    assert re.findall(r"b (\d+)", output) == [str(i) for i in range(3000)]
    assert output.index("c 2999") < output.index("executed")
    assert len(errors.splitlines()) == 3000
    assert harness.parse_folded(stacks).total() == 10_000
    assert results(2) == alone
    assert results(16) == alone


def test_no_jobs_is_a_wrong_call(tmp_path):
    result = harness.usample("replay", "--jobs", 0, tmp_path / "absent", check=False)
    assert result.returncode == 2 and "--jobs" in result.stderr


V2 = "cgroup2 cgroup2 rw"
V1 = "cgroup cgroup rw,cpu,cpuacct"
PERIOD = {"a/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    "groups, root, mount, files, expected",
    [
        ("0::/", "/", V2, {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", "/", V2, {"a/cpu.max": "5000 10000", "a/b/cpu.max": "300000 100000"}, 1),
        ("0::/a", "/", V2, {"a/cpu.max": "max 100000", "b/cpu.max": "1000 100000"}, None),
        ("0::/../a", "/", V2, {"cpu.max": "100000 100000"}, None),
        ("0::/a", "/", V2, {}, None),
        ("3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/", "/", V1, {"a/cpu.cfs_quota_us": "300000"}, 3),
        ("2:cpu,cpuacct:/docker/a", "/docker", V1, {"a/cpu.cfs_quota_us": "400000"}, 4),
        ("2:cpu,cpuacct:/a", "/", V1, {"a/cpu.cfs_quota_us": "-1"}, None),
    ],
)
def test_quota_of_control_groups(groups, root, mount, files, expected, tmp_path):
    place = tmp_path / "control groups"
    for name, text in {**files, **(PERIOD if mount == V1 else {})}.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_text(text + "\n")
    escaped = str(place).replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(groups + "\n")
    (tmp_path / "mountinfo").write_text(f"30 25 0:26 {root} {escaped} rw shared:4 - {mount}\n")
    assert allowed_processors(str(tmp_path)) == expected


@pytest.mark.parametrize(
    "groups, mount, files, expected",
    [
        ("0::/", V2, {"max": "max", "current": "9"}, 8192),
        ("0::/", V2, {"max": "90", "current": "50", "stat": "inactive_file 7\nactive_file 3"}, 50),
        (
            "4:memory:/",
            "cgroup cgroup rw,memory",
            {"limit_in_bytes": "90", "usage_in_bytes": "50", "stat": "total_inactive_file 7"},
            47,
        ),
    ],
)
def test_memory_of_the_machine_and_of_control_groups(groups, mount, files, expected, tmp_path):
    own = tmp_path / "self"
    own.mkdir()
    for name, text in files.items():
        (tmp_path / f"memory.{name}").write_text(text + "\n")
    (tmp_path / "meminfo").write_text("MemFree:   1 kB\nMemAvailable:   8 kB\n")
    (own / "cgroup").write_text(groups + "\n")
    (own / "mountinfo").write_text(f"30 25 0:26 / {tmp_path} rw shared:4 - {mount}\n")
    assert memory_gauge(str(own))() == expected


def test_quota_limits_only_the_default(monkeypatch):
    monkeypatch.setattr("usample.jobs.allowed_processors", lambda: 1)
    assert (job_limit(None), job_limit(5)) == (1, 5)


def test_as_many_jobs_run_as_are_allowed_and_no_more():
    together = threading.Barrier(3, timeout=harness.TIMEOUT_SECONDS)
    places = threading.Semaphore(3)

    def job():
        assert places.acquire(blocking=False)
        together.wait()
        places.release()

    with Jobs(3, lambda: None) as jobs:
        for _ in range(9):
            jobs.start(job)
        jobs.wait_for_all()


@pytest.mark.parametrize("expected", [Error, KeyboardInterrupt])
def test_a_failure_or_ctrl_c_stops_every_job(expected):
    threads = threading.active_count()
    deadline = time.monotonic() + harness.TIMEOUT_SECONDS

    def endless():
        while time.monotonic() < deadline:
            jobs.poll()
            time.sleep(0.01)

    def trouble():
        if expected is Error:
            raise Error("it failed")
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(expected), Jobs(2, lambda: None) as jobs:
        jobs.start(endless)
        jobs.start(trouble)
        jobs.wait_for_all()
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() < deadline
    assert threading.active_count() == threads
