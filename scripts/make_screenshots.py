"""Make screenshots/ again, from the running window and the bundled data."""

import shutil
from contextlib import chdir
from dataclasses import replace
from io import BytesIO
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton, QRadioButton, QTabWidget

from nmsviewer import Settings
from nmsviewer.gui.app import application
from nmsviewer.gui.app.export_image import png
from nmsviewer.gui.app.window import Window
from nmsviewer.gui.dialogs.open_sheet import OpenSheet
from nmsviewer.gui.panels.switches import show_layer, show_stage
from nmsviewer.gui.platform import use_offscreen
from nmsviewer.gui.render.viewport import Viewport
from nmsviewer.gui.state.opened import open_source
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.review import finish_image, start_review
from nmsviewer.gui.state.snapshot import Review
from nmsviewer.gui.teaching.lessons import Clicker
from nmsviewer.gui.teaching.stepper import animate
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.scenes import lessons
from nmsviewer.model import Goal, Scoring, Source
from nmsviewer.present.looks import THEMES

FOLDER = Path(__file__).resolve().parents[1] / "screenshots"


def sample(theme: str = "dark", workspace: str = "photo", **changes: object) -> Window:
    window = application.open_window(open_source(sample_source()), remember=False)
    window.state.set(theme=THEMES[theme], **changes)
    window.commands.navigator.enter(workspace)
    application.wait_until_idle(window)
    return window


def save(window: Window, name: str) -> None:
    application.wait_until_idle(window)
    window.grab().save(str(FOLDER / name))
    window.close_without_asking()


def miss() -> Window:
    window = sample(image=1)
    window.state.set(selected=Selection("object", 6))  # an orange, half under another
    return window


def tuning() -> Window:
    window = sample("light", "tune", goal=Goal(min_precision=0.85))
    window.findChild(QPushButton, "tune").click()
    return window


def slices() -> Window:
    """The sample's images have no cameras, so they are dealt out among three."""
    window = sample("light", "tune", goal=Goal(max_fp_per_image=2, confidence=None))
    loaded, cameras = window.state.now.loaded, cycle(["gate", "yard", "dock"])
    images = tuple(replace(image, tags={"camera": next(cameras)}) for image in loaded.images)
    window.state.set(loaded=replace(loaded, images=images), scoring=Scoring(by="camera"))
    window.findChild(QTabWidget, "tuning pages").setCurrentIndex(1)
    return window


def review() -> Window:
    source = sample_source()
    unlabelled = open_source(replace(source, truth=None, names=source.truth))
    window = application.open_window(unlabelled, remember=False)
    window.state.set(theme=THEMES["dark"], image=1)
    start_review(window.state, this_image=True)
    finish_image(window.state)
    window.state.set(review=Review(0))
    return window


def lesson() -> Window:
    window = sample("light")
    window.commands.navigator.open_lesson(lessons()[4])
    for _ in range(3):
        Clicker(window.state, window.commands.navigator).forward()
    application.wait_until_idle(window)
    QTest.qWait(1000)  # until what the move changed is no longer lit
    return window


def open_sheet() -> None:
    """Save the Open sheet, asking about a table of the sample's boxes under unknown headings."""
    window = sample("light")
    image = window.state.now.current
    rows = ["Foto,Sorte,MitteX,MitteY,Breite,Hoehe,Wert"]
    found = image.candidates
    for (x, y, w, h), label, score in zip(
        found.exact_xywh, found.labels, found.scores, strict=True
    ):
        box = f"{x + w / 2:.1f},{y + h / 2:.1f},{w:.1f},{h:.1f}"
        rows.append(f"{image.images[0].name},{image.classes.names[label]},{box},{score:.3f}")
    with TemporaryDirectory() as folder, chdir(folder):
        Path("boxes.csv").write_text("\n".join(rows))
        shutil.copytree(str(sample_source().images), "photos")
        window.commands.opener.open(Source(candidates=Path("boxes.csv"), images=Path("photos")))
        application.wait_until_idle(window)
        answers = window.findChildren(QRadioButton, "reading")
        next(one for one in answers if "class cx cy" in one.accessibleName()).click()
        application.wait_until_idle(window)
        window.findChild(OpenSheet).grab().save(str(FOLDER / "open.png"))
    window.close_without_asking()


def steps() -> bytes:
    window = sample(image=1)
    now, viewport = window.state.now, Viewport(None)
    window.close_without_asking()
    viewport.fit(now.background.extent)
    view = viewport.projection(QSize(720, 470))
    return animate(now.current, now.settings, now.background, None, view, now.theme)


def slider() -> None:
    """Before, Both and After, and then the NMS IoU down and up."""
    window = sample()
    window.resize(1000, 640)
    frames, durations = [], []

    def add(milliseconds: int) -> None:
        application.wait_until_idle(window)
        frames.append(Image.open(BytesIO(png(window.grab().toImage()))).convert("RGB"))
        durations.append(milliseconds)

    for stage in ("before", "both", "after"):
        show_stage(window.state, stage)
        add(1300)
    show_layer(window.state, "labels", False)
    for iou in (0.35, 0.3, 0.25, 0.2, 0.3, 0.4, 0.55, 0.6, 0.65, 0.7):
        window.state.adjust(iou=iou)
        add(1200 if iou in (0.2, 0.7) else 450)
    window.close_without_asking()
    # With one palette for all frames, the file stores only what changes.
    palette = Image.fromarray(np.vstack(frames[1::3])).quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (one.quantize(palette=palette, dither=Image.Dither.NONE) for one in frames)
    first.save(FOLDER / "slider.gif", save_all=True, append_images=rest, duration=durations, loop=0)


def main() -> None:
    use_offscreen()
    FOLDER.mkdir(exist_ok=True)
    save(sample(), "sample.png")
    save(miss(), "miss.png")
    save(sample(workspace="errors"), "errors.png")
    save(tuning(), "tuning.png")
    save(slices(), "slices.png")
    save(
        sample(image=1, baseline=Settings(), settings=Settings(method="soft-linear")), "compare.png"
    )
    save(review(), "review.png")
    save(lesson(), "lesson.png")
    open_sheet()
    (FOLDER / "steps.gif").write_bytes(steps())
    slider()


if __name__ == "__main__":
    main()
