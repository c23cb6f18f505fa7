"""Starting the window on the sample: with its kernels in the cache, and with none."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.harness import Row, timed

_IMPORTS = "import os, PySide6.QtWidgets, pyqtgraph, numba; os._exit(0)"
_START = """
import json, time
from nmsviewer.cli import main
from nmsviewer.gui.app import launch

def watch(window):
    from PySide6.QtCore import QTimer

    def look():
        if window.state.now.result and not times:
            window.repaint()
            times.append(time.time())
        if not window.busy:
            window.repaint()
            print(json.dumps([*times, time.time()]))
            timer.stop()
            window.close_without_asking()

    times, timer = [], QTimer(window, interval=10, timeout=look)
    timer.start()

def run_watched(advice):
    from nmsviewer.gui.app import application
    application.run = lambda window, run=application.run: (watch(window), run(window))

launch.check_display = run_watched
main([])
"""


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        # Bytecode is cached, like the libraries' own.
        common = {"QT_QPA_PLATFORM": "offscreen", "PYTHONDONTWRITEBYTECODE": ""}
        common["QT_LOGGING_RULES"] = "default.warning=false"

        def python(cache: str, *arguments: str) -> bytes:
            own = {"NUMBA_CACHE_DIR": f"{folder}/{cache}", "XDG_CONFIG_HOME": folder}
            return subprocess.check_output(
                [sys.executable, *arguments], env=os.environ | common | own
            )

        def start(cache: str) -> tuple[float, float]:
            """Return the seconds to the first boxes, and to the finished screen."""
            began = time.time()
            boxes, finished = json.loads(python(cache, "-c", _START))
            return boxes - began, finished - began

        compiling = timed(lambda: python("warm", "-m", "nmsviewer.gui.app.precompile"), budget=0)
        warm = min(start("warm")[1] for _ in range(5))
        boxes, finished = map(min, zip(*(start(f"cold{k}") for k in range(3)), strict=True))
        imports = timed(lambda: python("warm", "-c", _IMPORTS), budget=4)

    work = "Warm start, until the sample and its figures are drawn"
    yield Row(work, warm, "importing PySide6, pyqtgraph and numba", imports, goal=0.5)
    yield Row("First start, until the first boxes", boxes, "a warm start", warm, goal=0.5)
    yield Row("First start, until the figures are drawn too", finished, "a warm start", warm)
    yield Row("Compiling every kernel", compiling, "90 s", 90, goal=1)
