import errno
import os
import stat
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from nmsviewer import InputError
from nmsviewer.io.common.atomic import Guard, write_atomically, write_folder
from nmsviewer.runtime.task import Cancelled
from tests.links import link

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions or pipes")
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks open files")

AGREED = Guard(overwrite=True)


@contextmanager
def room_for(size):
    """The system itself refuses to write more than this to a file, as on a full disk."""
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.json").write_bytes(b"old")
    return path


def test_it_writes_and_replaces_and_leaves_no_temporary_file(tmp_path, old):
    write_atomically(tmp_path / "new.json", b"one")
    write_atomically(old, b"two", AGREED)
    assert contents(tmp_path) == {"new.json": b"one", "old.json": b"two"}


@posix_only
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(tmp_path, old):
    old.chmod(0o600)
    previous = os.umask(0o022)
    try:
        write_atomically(tmp_path / "new.json", b"")
        write_atomically(old, b"", AGREED)
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "new.json").stat().st_mode) == 0o644
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


def test_a_link_stays_a_link(tmp_path, old):
    write_atomically(path := link(tmp_path / "link.json", old), b"new", AGREED)
    assert path.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, old):
    with room_for(100), pytest.raises(InputError, match=r"old\.json: cannot be written"):
        write_atomically(old, bytes(10_000), AGREED)
    assert contents(tmp_path) == {"old.json": b"old"}


def test_a_disk_that_fails_only_at_the_flush_does_too(tmp_path, old, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(old, b"new", AGREED)
    assert contents(tmp_path) == {"old.json": b"old"}


def test_a_folder_is_written_whole_or_not_at_all(tmp_path, old):
    with room_for(100), pytest.raises(InputError, match=r"big\.txt"):
        write_folder(tmp_path, [("old.json", b"new"), ("big.txt", bytes(10_000))], AGREED)
    assert contents(tmp_path) == {"old.json": b"old"}


def test_a_cancelled_folder_is_not_left_behind(tmp_path):
    def files():
        yield "a.txt", b"a"
        raise Cancelled

    with pytest.raises(Cancelled):
        write_folder(tmp_path / "out", files())
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
def test_no_temporary_file_survives_an_interruption(tmp_path, old, monkeypatch, step, interruption):
    def interrupt(*_):
        raise interruption

    monkeypatch.setattr(os, step, interrupt)
    with pytest.raises(interruption):
        write_folder(tmp_path, [("new.txt", b"new"), ("old.json", b"new")], AGREED)
    assert contents(tmp_path) == {"old.json": b"old"}


def test_places_that_cannot_be_written_are_named(tmp_path, old):
    for path, cause in [
        (tmp_path / "absent" / "a.json", "folder does not exist"),
        (tmp_path, "is a folder"),
        (old / "a.json", "cannot be written"),
        (tmp_path / ("long" * 100), "cannot be written"),
    ]:
        with pytest.raises(InputError, match=cause) as caught:
            write_atomically(path, b"new")
        assert str(path) in str(caught.value)
    with pytest.raises(InputError, match="not a folder"):
        write_folder(old, [])


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe: cannot be written: it is not an ordinary file"):
        write_atomically(tmp_path / "pipe", b"new")


@pytest.fixture
def labels(tmp_path):
    for name in "bcd":
        (tmp_path / f"{name}.txt").write_text(f"old {name}")
    return contents(tmp_path)


NEW_LABELS = [(f"{name}.txt", b"new") for name in "abcd"]


@pytest.mark.parametrize("refused", range(7))
def test_whichever_rename_is_refused_a_folder_is_as_it_was(tmp_path, labels, monkeypatch, refused):
    calls, rename = count(), Path.replace

    def replace(path, target):
        if next(calls) == refused:
            raise OSError(errno.EBUSY, "Busy")
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match=r"[a-d]\.txt: cannot be written: Busy"):
        write_folder(tmp_path, NEW_LABELS, AGREED)
    assert contents(tmp_path) == labels


@windows_only
def test_a_folder_with_a_file_held_open_changes_only_once_that_is_closed(tmp_path, labels):
    with (tmp_path / "c.txt").open(), pytest.raises(InputError, match=r"c\.txt: .* is open in"):
        write_folder(tmp_path, NEW_LABELS, AGREED)
    assert contents(tmp_path) == labels
    write_folder(tmp_path, NEW_LABELS, AGREED)
    assert contents(tmp_path) == dict(NEW_LABELS)


@windows_only
@pytest.mark.parametrize("sharing", [0, 1], ids=["nothing", "reading, as Excel does"])
def test_a_table_that_is_open_in_another_program_says_so(tmp_path, sharing):
    import _winapi as windows

    (path := tmp_path / "table.csv").write_bytes(table := b"a,b,c,d\r\n1,2,3,4\r\n")
    access = windows.GENERIC_READ | windows.GENERIC_WRITE
    held = windows.CreateFile(str(path), access, sharing, 0, windows.OPEN_EXISTING, 0, 0)
    with pytest.raises(InputError, match=r"table\.csv: .* such as Excel.* Close it there"):
        write_atomically(path, table * 2)
    windows.CloseHandle(held)
    assert contents(tmp_path) == {"table.csv": table}


def test_a_read_only_file_is_left_alone(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to anything
    with pytest.raises(InputError, match="read-only"):
        write_atomically(old, b"new", AGREED)


@pytest.mark.parametrize(
    ("output", "given"),
    [
        ("labels/a.txt", "labels/a.txt"),
        ("labels/deep/../a.txt", "labels/a.txt"),
        ("labels/a.txt", "labels"),
        ("labels/deep/b.txt", "labels"),
        ("link-to-a", "labels"),
        ("labels/a.txt", "link-to-a"),
        ("link-to-labels/a.txt", "labels"),
        ("labels/a.txt", "link-to-labels"),
        ("store/c.txt", "labels"),
        ("labels/deep/link-to-c", "labels"),
        ("shelf/d.txt", "labels"),
    ],
)
def test_an_input_is_never_replaced(tmp_path, output, given):
    for name in ("labels/a.txt", "labels/deep/b.txt", "store/c.txt", "shelf/d.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"input")
    links = {
        "link-to-a": "labels/a.txt",
        "link-to-labels": "labels",
        "labels/deep/link-to-c": "store/c.txt",
        "labels/link-to-shelf": "shelf",
        "labels/deep/circle": "labels",
    }
    plain = output.startswith("labels") and "link" not in output + given
    for name, target in {} if plain and sys.platform == "win32" else links.items():
        link(tmp_path / name, tmp_path / target)
    with pytest.raises(InputError, match="part of the input"):
        write_atomically(
            tmp_path / output, b"new", AGREED.including([tmp_path / "gone", tmp_path / given])
        )
    assert (tmp_path / output).read_bytes() == b"input"


def test_files_beside_an_input_may_be_written(tmp_path, old):
    (tmp_path / "old").mkdir()
    write_atomically(old, b"new", AGREED.including([tmp_path / "old"]))
    write_atomically(tmp_path / "fresh.json", b"fresh", Guard([tmp_path]))
    assert (old.read_bytes(), (tmp_path / "fresh.json").read_bytes()) == (b"new", b"fresh")
