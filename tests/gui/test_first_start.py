"""The first start: boxes before anything is compiled, and the rest compiled in the background."""

import subprocess
import sys
from dataclasses import replace
from threading import Event

import numba
import pytest

from nmsviewer.gui.app import precompile
from nmsviewer.gui.app.application import open_window
from nmsviewer.gui.render import density
from nmsviewer.gui.state.opened import Opened
from tests.gui.conftest import sample
from tests.gui.user import User

EVERY_USE = """
import faulthandler
faulthandler.dump_traceback_later(500, exit=True)  # pytest's own would not show this process
import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.gui.app.precompile import compile_all
from nmsviewer.runtime.kernel_cache import KernelCache

asked, load = [], KernelCache.load_overload
KernelCache.load_overload = lambda *arguments: asked.append(arguments[1]) or load(*arguments)
compile_all()
ahead = len(asked)
for workspace in ("photo", "errors", "tune", "learn"):
    assert not main(["--workspace", workspace, "--screenshot", f"{workspace}.png"])
assert not main(["sample", "data"])
for command in ("explain", "tune", "sweep"):
    assert not main([command, "data"])
for method in nv.model.METHODS:
    assert not main(["eval", "data", "--method", method, "--protocol", "voc", "--best-class"])
assert not main(["report", "data", "-o", "report.html"])
nv.suppress([[0, 0, 4, 4, 0.5]] * 2, [1, 1], settings=nv.Settings(method="matrix"))
assert ahead > 20 and len(asked) == ahead, asked[ahead:]
"""


def test_no_use_needs_a_kernel_that_is_not_compiled_ahead(tmp_path):
    done = subprocess.run([sys.executable, "-c", EVERY_USE], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_boxes_are_drawn_while_the_kernels_are_still_compiling(launch, qtbot, monkeypatch):
    warm = launch()
    compiled = Event()
    monkeypatch.setattr(density, "is_compiled", lambda: False)
    monkeypatch.setattr(density, "warm_up", lambda rotated: compiled.wait(60))
    window = open_window(Opened(sample(), {"image": 0}), remember=False)
    first = User(window, monkeypatch)
    try:
        qtbot.waitUntil(lambda: first.now.result is not None, timeout=30_000)
        assert window.busy
        assert first.now.result.outcome.by.tolist() == warm.now.result.outcome.by.tolist()
        both = first.pixels()
        window.state.set(layers=replace(first.now.layers, suppressed=False))
        assert (both != first.pixels()).any(axis=2).sum() > 5000
    finally:
        compiled.set()
        window.close_without_asking()


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The processes that get started, while the cache is an empty folder."""
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    return processes


def test_the_background_process_fills_the_cache_and_ends_with_the_window(started, tmp_path, qtbot):
    with precompile.compiling_in_background():
        qtbot.waitUntil(lambda: any(tmp_path.glob("*.kernel")), timeout=500_000)
        [process] = started
        assert process.poll() is None
    assert process.poll() is not None


def test_no_process_starts_once_all_is_compiled(monkeypatch):
    precompile.compile_all()
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a process started"))
    with precompile.compiling_in_background():
        pass
