"""Results are written whole or not at all, and recorded names cannot steer a terminal."""

import io
import os
import stat

import pytest

from usample import Error
from usample.output import OutputFile, Progress, printable


def write(path, content="new\n"):
    with OutputFile(str(path)) as output:
        output.commit(content)


def test_a_file_is_replaced_and_keeps_its_mode(tmp_path):
    path = tmp_path / "out"
    path.write_text("old and longer\n")
    path.chmod(0o640)
    write(path)
    assert path.read_text() == "new\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert os.listdir(tmp_path) == ["out"]


def test_a_failure_while_writing_leaves_the_old_file(tmp_path):
    def chunks():
        yield b"half"
        raise KeyboardInterrupt

    path = tmp_path / "out"
    path.write_text("old\n")
    with pytest.raises(KeyboardInterrupt):
        write(path, chunks())
    assert path.read_text() == "old\n"
    assert os.listdir(tmp_path) == ["out"]


def test_nothing_appears_before_the_commit(tmp_path):
    with OutputFile(str(tmp_path / "out")):
        assert os.listdir(tmp_path) == []
    assert os.listdir(tmp_path) == []


def test_a_partial_result_goes_beside_the_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old\n")
    with OutputFile(str(path)) as output:
        assert output.commit_partial("some\n") == f"{path}.partial"
    assert path.read_text() == "old\n"
    assert (tmp_path / "out.partial").read_text() == "some\n"


def test_a_symbolic_link_stays_one(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new\n"


def test_a_fifo_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "fifo")
        assert reader.read() == b"new\n"


def test_an_open_descriptor_is_written_where_it_stands(tmp_path):
    with open(tmp_path / "log", "wb", buffering=0) as log:
        log.write(b"before\n")
        write(f"/dev/fd/{log.fileno()}")
        log.write(b"after\n")
    assert (tmp_path / "log").read_text() == "before\nnew\nafter\n"


@pytest.mark.parametrize(
    "name, cause",
    [
        ("missing/out", "No such file"),
        ("missing/", "No such file"),
        (".", "Is a directory"),
        ("loop", "Too many levels"),
        ("x" * 300, "too long"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unwritable_file_is_refused_on_entry(tmp_path, name, cause):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(Error, match=f"cannot write .*{cause}"):
        OutputFile(f"{tmp_path}/{name}").__enter__()


def test_names_are_escaped_for_terminals():
    assert printable("caf\u00e9 \033[2J\n\x9b\u202e\udcff") == r"café \x1b[2J\n\x9b\u202e\xff"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal_and_is_erased(monkeypatch, is_terminal):
    monkeypatch.setattr(Progress, "_DELAY_SECONDS", 0)
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    with Progress("work", stream) as progress:
        progress(0.5)
    assert stream.getvalue() == ("\r\rwork: 50%\r         \r" if is_terminal else "")
