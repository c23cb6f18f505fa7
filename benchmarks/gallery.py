"""The gallery with 100,000 errors: its first screenful, its scrolling, and its crops' memory."""

import gc
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtWidgets import QApplication

from benchmarks.harness import Row, require
from nmsviewer.gui.app import application
from nmsviewer.gui.app.window import Window
from nmsviewer.gui.errors.gallery import Gallery
from nmsviewer.gui.platform import use_offscreen
from nmsviewer.gui.state.opened import Opened
from nmsviewer.gui.state.worker import Worker
from nmsviewer.model import Candidates, Classes, Dataset, ImageInfo, Truth

_IMAGES, _OBJECTS, _FILES = 2500, 20, 16
_SIZE = 1920, 1080
_SCREENS = 60
"""Enough to fill the cache."""


def run() -> Iterator[Row]:
    use_offscreen()
    with tempfile.TemporaryDirectory() as folder:
        files = _photos(Path(folder))
        warm_up = _open(_dataset(files, 2))
        warm_up.state.set(workspace="errors")
        application.wait_until_idle(warm_up)
        warm_up.close()
        window = _open(_dataset(files, _IMAGES))
        with application.responsive():
            yield from _measure(window)
        window.close_without_asking()


def _measure(window: Window) -> Iterator[Row]:
    start = time.perf_counter()
    window.state.set(workspace="errors")
    QApplication.processEvents()
    gallery = window.findChild(Gallery)
    cutter, bar = gallery.crops.findChild(Worker), gallery.verticalScrollBar()
    _until(lambda: gallery.current is not None and not cutter.busy)
    gallery.viewport().repaint()
    first, errors = time.perf_counter() - start, gallery.model().rowCount()
    require(errors >= 100_000, f"there are only {errors:,} errors")
    what = f"{errors:,} errors on {_IMAGES:,} full HD photos"
    yield Row(f"From the Errors tab to a screenful of crops, {what}", first, "1 s", 1, 1)

    application.wait_until_idle(window)
    before, frames = _megabytes(), []
    for _ in range(100):
        start = time.perf_counter()
        bar.setValue(bar.value() + bar.singleStep())
        gallery.viewport().repaint()
        QApplication.processEvents()
        frames.append(time.perf_counter() - start)
    slowest = statistics.quantiles(frames, n=20)[-1]
    yield Row("A frame of scrolling as crops load, 95th percentile", slowest, "30 Hz", 1 / 30, 1)

    for screen in range(_SCREENS):
        bar.setValue(bar.maximum() * screen // _SCREENS)
        _until(lambda: not cutter.busy)
    if sys.platform == "linux":
        work = f"Growth of the process over {_SCREENS} screenfuls of crops"
        yield Row(work, _megabytes() - before, "200 MB", 200, 1, "MB")


def _photos(folder: Path) -> list[Path]:
    """Generated JPEG files, with about a photo's detail."""
    random, paths = np.random.default_rng(0), [folder / f"{k}.jpg" for k in range(_FILES)]
    for path in paths:
        noise = random.integers(0, 255, (_SIZE[1] // 8, _SIZE[0] // 8, 3), np.uint8)
        Image.fromarray(noise).resize(_SIZE).save(path, quality=85)
    return paths


def _dataset(files: list[Path], images: int) -> Dataset:
    """Each object is missed, and has a false positive of another class on it."""
    random, count = np.random.default_rng(1), images * _OBJECTS
    cells = np.column_stack(np.divmod(np.arange(count) % _OBJECTS, 4)) * (380, 270)
    boxes = np.hstack([cells, cells + random.uniform(20, 260, (count, 2))])
    offsets = np.arange(images + 1) * _OBJECTS
    return Dataset(
        tuple(ImageInfo(f"{k}.jpg", k, files[k % len(files)], _SIZE) for k in range(images)),
        Classes((0, 1), ("car", "truck")),
        Candidates.ranked(boxes, random.uniform(0.3, 1, count), np.zeros(count), offsets),
        Truth.plain(boxes, np.ones(count), offsets),
    )


def _open(dataset: Dataset) -> Window:
    window = application.open_window(Opened(dataset), remember=False)
    application.wait_until_idle(window)
    return window


def _until(done: Callable[[], bool]) -> None:
    while not done():
        time.sleep(0.001)
        QApplication.processEvents()


def _megabytes() -> float:
    """The resident memory of this process; 0 where Linux's /proc is missing."""
    if sys.platform != "linux":
        return 0
    gc.collect()
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000
