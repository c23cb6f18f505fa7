"""Odd names, odd terminals, and the ways in which a run can be cut short."""

import io
import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tqdm

import nmsviewer as nv
from nmsviewer.cli import terminal
from nmsviewer.runtime import task

NMSVIEWER = [sys.executable, "-m", "nmsviewer"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")


@pytest.fixture
def odd_names():
    truth = json.loads(Path("sample/truth.json").read_text())
    names = ["橙子", "q\u0301uince", "two\nlines", "\x1b[2Jred"]
    for category, name in zip(truth["categories"], names, strict=True):
        category["name"] = name
    Path("sample/truth.json").write_text(json.dumps(truth))


@pytest.mark.usefixtures("odd_names")
def test_names_cannot_break_a_table_or_command_the_terminal(cli):
    out = cli("eval sample --per-class").out
    header, chinese, accented, broken, escape = out.splitlines()[-5:]
    assert r"two\nlines" in broken and r"\x1b[2Jred" in escape
    assert len(header) == len(chinese) + 2 == len(accented) - 1 == len(broken) == len(escape)
    assert "\x1b" not in cli("explain sample --image 5-heap --score 0.9").out


def test_a_file_name_cannot_break_a_message(cli):
    assert r"a\nb\udcff" in cli.refusal(["eval", "sample", "--truth", "a\nb\udcff.json"])


@pytest.mark.usefixtures("odd_names")
def test_an_ascii_terminal_gets_escapes(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    cli("eval sample --per-class")
    assert rb"\u6a59\u5b50" in written.getvalue()


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    def work():
        with terminal.progress(delay=0):
            task.report("Reading", 0, 0)
            task.report("Reading", 90, 100)
            task.report("Sweeping", 1, 4)
        return capsys.readouterr()

    monkeypatch.setattr(tqdm, "tqdm", partial(tqdm.tqdm, mininterval=0))
    assert work() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    out, err = work()
    assert out == "" and "Reading  90%" in err and "Sweeping  25%" in err


def test_work_that_is_cut_short_stops_its_threads():
    with pytest.raises(KeyboardInterrupt), terminal.progress():
        stop = task.current().stop
        raise KeyboardInterrupt
    assert stop[0]


def test_as_a_module_it_exits_with_the_commands_code():
    version = subprocess.run([*NMSVIEWER, "--version"], capture_output=True, text=True)
    assert (version.returncode, version.stdout) == (0, f"nmsviewer {nv.__version__}\n")
    refused = subprocess.run([*NMSVIEWER, "eval", "gone/"], capture_output=True, text=True)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)


def test_no_qt_is_loaded_without_a_picture():
    code = "import sys; from nmsviewer.cli import main; main(['sweep', 'sample', '--ious', '0.5'])"
    code += "; print('PySide6' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "Best F1" in out and out.endswith("False\n")


@posix_only
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*NMSVIEWER, "export", "opencv"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_one_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*NMSVIEWER, "export", "opencv"], stdout=full, stderr=subprocess.PIPE)
    (message,) = done.stderr.decode().splitlines()
    assert done.returncode == 2 and "No space left" in message


@posix_only
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_it_quietly_and_writes_nothing(sent, code):
    endless = [*NMSVIEWER, "sweep", "sample", "--method=wbf", "--ious=0:1:0.001", "-o", "grid.csv"]
    endless += ["--sigma=1"]  # which is warned of once the data has loaded
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # background jobs ignore it
    with subprocess.Popen(endless, stderr=subprocess.PIPE, preexec_fn=listening) as run:
        try:
            assert run.stderr.readline().startswith(b"warning:")
            run.send_signal(sent)
            assert (run.wait(60), run.stderr.read()) == (code, b"")
        finally:
            run.kill()
    assert not Path("grid.csv").exists()


def test_redirected_output_is_utf_8_in_any_locale():
    truth = Path("sample/truth.json")
    truth.write_text(truth.read_text().replace("lime", "pi\\u00e9ton"))
    legacy = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [*NMSVIEWER, "eval", "sample", "--per-class"]
    assert "piéton".encode() in subprocess.run(words, capture_output=True, env=legacy).stdout


def test_redirected_messages_are_utf_8_too(cli, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert cli.run("eval sample --truth 橙子.json").code == 2
    sys.stderr.flush()
    assert "橙子.json" in written.getvalue().decode()
