"""Video: what a frame costs while it plays in the window, beside the time that there is for it."""

import os
import time
from collections.abc import Iterator

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QToolButton

from benchmarks.harness import DATA, Row
from nmsviewer import Settings, load
from nmsviewer.gui.app import application
from nmsviewer.gui.state.opened import Opened
from nmsviewer.gui.state.snapshot import Snapshot

_RATE = 25


def run() -> Iterator[Row]:
    if not DATA.is_dir():
        return
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    folder = DATA / "video" / "frames-301-350"
    dataset = load(folder / "yolox", folder / "gt.txt", DATA / "video" / "MOT20-01-raw.mp4")
    changes = {"settings": Settings(iou=0.45)}
    window = application.open_window(Opened(dataset, changes), remember=False)
    application.wait_until_idle(window)
    loop, shown = QEventLoop(), set()

    def note(now: Snapshot) -> None:
        shown.add(now.background.info)
        if now.background.info is dataset.images[-1]:
            loop.quit()

    window.state.watch(note, "background")
    with application.responsive():
        start = time.process_time()
        window.findChild(QToolButton, "play video").click()
        loop.exec()
        cost = (time.process_time() - start) / (len(shown) - 1)
    window.close_without_asking()
    work = f"CPU time of all threads for a frame of MOT20-01, playing ({len(shown)} of 50 shown)"
    yield Row(work, cost, f"a frame's time at {_RATE} a second", 1 / _RATE, goal=1)
