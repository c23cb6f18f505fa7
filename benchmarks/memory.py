"""The memory of the whole process, window included, on 4,944 images. Linux only."""

import multiprocessing
import random
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import DATA, Row, coco
from nmsviewer.gui.platform import use_offscreen

_MOVES = 2000
_WARM_UP = 400


def run() -> Iterator[Row]:
    if not DATA.is_dir() or sys.platform != "linux":
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        early, late, peak = fresh.submit(_use_the_window).result()
    yield Row(
        "Peak memory: 4,944 images, a sweep, a tuning and the gallery", peak, "1 GB", 1000, 1, "MB"
    )
    work = f"Memory at rest after {_MOVES:,} more slider moves and image changes"
    yield Row(work, late, f"after the first {_WARM_UP}", early, 0.9, "MB")


def _use_the_window() -> tuple[float, float, float]:
    use_offscreen()
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QPushButton, QSlider, QWidget

    from nmsviewer.gui.app import application
    from nmsviewer.gui.state.opened import Opened

    dataset, chance = coco(24), random.Random(0)
    window = application.open_window(Opened(dataset), remember=False)
    sliders = [window.findChild(QWidget, name).findChild(QSlider) for name in ("score", "iou")]

    def move(times: int) -> float:
        for _ in range(times):
            if chance.random() < 0.3:
                window.state.set(image=chance.randrange(len(dataset)))
            else:
                chance.choice(sliders).setValue(chance.randint(1, 950))
            QTest.qWait(15)
        for slider, usual in zip(sliders, (250, 500), strict=True):
            slider.setValue(usual)
        application.wait_until_idle(window)
        return _megabytes("VmRSS")

    window.commands.navigator.enter("tune")
    application.wait_until_idle(window)
    window.findChild(QPushButton, "tune").click()
    for workspace in ("tune", "errors", "photo"):
        window.commands.navigator.enter(workspace)
        application.wait_until_idle(window)
    early, late = move(_WARM_UP), move(_MOVES)
    window.close_without_asking()
    return early, late, _megabytes("VmHWM")


def _megabytes(field: str) -> float:
    kibibytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6
