"""Make screenshots/ again, from the running window and the bundled data.

Usage: make_screenshots.py [NAME...], where a name is that of a file, such as sample.png.
"""

import re
import shutil
import sys
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from io import BytesIO
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QPushButton, QRadioButton, QTabBar, QWidget

import nmsviewer as nv
from nmsviewer import Settings
from nmsviewer.gui.app import application
from nmsviewer.gui.app.export_image import png
from nmsviewer.gui.app.window import Window
from nmsviewer.gui.canvas.canvas import CanvasPair
from nmsviewer.gui.dialogs.deploy import DeployDialog
from nmsviewer.gui.dialogs.open_sheet import OpenSheet
from nmsviewer.gui.panels.switches import show_layer, show_stage
from nmsviewer.gui.platform import use_offscreen
from nmsviewer.gui.render.viewport import Viewport
from nmsviewer.gui.state.opened import Opened, load_paths, open_source, with_baseline
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import Review
from nmsviewer.gui.teaching.lessons import Clicker
from nmsviewer.gui.teaching.stepper import animate
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.scenes import lessons
from nmsviewer.model import Goal, Scoring, Source
from nmsviewer.present.looks import THEMES

ROOT = Path(__file__).resolve().parents[1]


def show(opened: Opened, theme: str, workspace: str | None = None, **changes: object) -> Window:
    window = application.open_window(opened, remember=False)
    window.state.set(theme=THEMES[theme], **changes)
    if workspace:
        window.commands.navigator.enter(workspace)
    application.wait_until_idle(window)
    return window


def sample(theme: str = "dark", workspace: str = "photo", **changes: object) -> Window:
    return show(open_source(sample_source()), theme, workspace, **changes)


def grab(window: Window, part: QWidget | None = None) -> Image.Image:
    application.wait_until_idle(window)
    return Image.open(BytesIO(png((part or window).grab().toImage()))).convert("RGB")


def press(window: Window, text: str) -> Window:
    """Press the visible button, or else choose the menu item, that has this in its text."""
    buttons = [one for one in window.findChildren(QAbstractButton) if one.isVisible()]
    choices = *buttons, *window.findChildren(QAction)
    found = next(one for one in choices if text in one.text().replace("&", ""))
    found.trigger() if isinstance(found, QAction) else found.click()
    application.wait_until_idle(window)
    return window


def open_tab(window: Window, title: str) -> Window:
    bars = [bar for bar in window.findChildren(QTabBar) if bar.isVisible()]
    bar, tab = next((b, t) for b in bars for t in range(b.count()) if b.tabText(t) == title)
    bar.setCurrentIndex(tab)
    application.wait_until_idle(window)
    return window


def example(page: str, language: str) -> str:
    """Return the first example in this language on a page of the manual."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)[0]


def stages() -> Image.Image:
    """Return the sample's photo under Before, Both and After, in a row."""
    window, panes = sample(image=0), []
    window.resize(860, 560)
    for stage in ("before", "both", "after"):
        show_stage(window.state, stage)
        panes.append(grab(window, window.findChild(CanvasPair).canvas))
    window.close_without_asking()
    return Image.fromarray(np.hstack(panes))


def legend() -> Window:
    window = sample(image=1)
    show_layer(window.state, "truth", True)
    return window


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
    open_tab(window, "Slices")
    return window


def review() -> Window:
    source = sample_source()
    unlabelled = open_source(replace(source, truth=None, names=source.truth))
    window = application.open_window(unlabelled, remember=False)
    window.state.set(theme=THEMES["dark"], image=1)
    window.state.start_review(this_image=True)
    window.state.finish_image()
    window.state.set(review=Review(0))
    return window


def lesson(number: int, page_downs: int = 0) -> Window:
    window = sample("light")
    window.commands.navigator.open_lesson(lessons()[number - 1])
    for _ in range(page_downs):
        Clicker(window.state, window.commands.navigator).forward()
    application.wait_until_idle(window)
    QTest.qWait(1000)  # until what the move changed is no longer lit
    return window


def sandbox() -> Window:
    window = sample("light", image=1, settings=Settings(score=0.65))
    window.findChild(CanvasPair).viewport.zoom_by(1.3)
    return press(press(window, "Cut This View"), "Write")


def cats() -> Window:
    Path("two-cats.json").write_text(example("course.md", "json"), "utf-8")
    return show(load_paths([Path("two-cats.json")]), "light")


def models() -> Window:
    """Return the comparison with the generated model of docs/comparing.md."""
    shutil.copytree(str(sample_source().candidates), "demo/candidates")
    exec(example("comparing.md", "python"), {})
    coarse = open_source(replace(sample_source(), candidates=Path("coarse")))
    window = show(with_baseline(coarse, Path("demo/candidates")), "dark", side="apart")
    return press(window, "Next Difference")


def video() -> Window:
    """Return a generated clip: a pan along the sample's rows, whose candidates are jittered."""
    image, random = nv.sample().image(2), np.random.default_rng(0)
    pixels = np.asarray(Image.open(image.images[0].path).convert("RGB"))
    found, truth, det, gt = image.candidates, image.truth, [], []
    with av.open("clip.mp4", "w") as file:
        stream = file.add_stream("libx264", rate=25, width=1200, height=len(pixels) // 2 * 2)
        for frame in range(1, 61):
            crop = np.ascontiguousarray(pixels[: stream.height, 2 * frame : 2 * frame + 1200])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(crop, "rgb24")))
            boxes = found.exact_xywh + random.normal(0, 1.5, (len(found.scores), 4))
            for (x, y, w, h), score in zip(boxes, found.scores, strict=True):
                if score > 0.2:
                    det.append(f"{frame},-1,{x - 2 * frame},{y},{w},{h},{score},-1,-1,-1")
            for track, (x, y, w, h) in enumerate(truth.exact_xywh, 1):
                gt.append(f"{frame},{track},{x - 2 * frame},{y},{w},{h},1,1,1")
        file.mux(stream.encode())
    Path("det.txt").write_text("\n".join(det))
    Path("gt.txt").write_text("\n".join(gt))
    files = {"candidates": "det.txt", "truth": "gt.txt", "images": "clip.mp4"}
    source = Source(**{part: Path(name) for part, name in files.items()})
    window = show(open_source(source), "dark", image=24, lists=True)
    show_stage(window.state, "after")
    show_layer(window.state, "labels", False)
    return open_tab(window, "Dropouts")


def export() -> Image.Image:
    window = press(sample("light", settings=Settings(score=0.47, iou=0.6)), "Settings as Code")
    dialog = window.findChild(DeployDialog)
    dialog.resize(900, 330)
    picture = grab(window, dialog)
    window.close_without_asking()
    return picture


def check() -> bytes:
    exec(example("checking.md", "py"), names := {})
    nv.check(names["my_nms"]).draw().save("wrong.png")
    return Path("wrong.png").read_bytes()


def draw() -> bytes:
    settings = Settings(score=0.3, iou=0.6, class_score={2: 0.4})
    nv.draw(nv.sample().image(1), settings=settings).save("pairs.png")
    return Path("pairs.png").read_bytes()


def open_sheet() -> Image.Image:
    """Return the Open sheet, asking about a table of the sample's boxes under unknown headings."""
    window = sample("light")
    image = window.state.now.current
    rows = ["Foto,Sorte,MitteX,MitteY,Breite,Hoehe,Wert"]
    found = image.candidates
    for (x, y, w, h), label, score in zip(
        found.exact_xywh, found.labels, found.scores, strict=True
    ):
        box = f"{x + w / 2:.1f},{y + h / 2:.1f},{w:.1f},{h:.1f}"
        rows.append(f"{image.images[0].name},{image.classes.names[label]},{box},{score:.3f}")
    Path("boxes.csv").write_text("\n".join(rows))
    shutil.copytree(str(sample_source().images), "photos")
    window.commands.opener.open(Source(candidates=Path("boxes.csv"), images=Path("photos")))
    application.wait_until_idle(window)
    answers = window.findChildren(QRadioButton, "reading")
    next(one for one in answers if "class cx cy" in one.accessibleName()).click()
    picture = grab(window, window.findChild(OpenSheet))
    window.close_without_asking()
    return picture


def steps() -> bytes:
    window = sample(image=1)
    now, viewport = window.state.now, Viewport(None)
    window.close_without_asking()
    viewport.fit(now.background.extent)
    view = viewport.projection(QSize(720, 470))
    return animate(now.current, now.settings, now.background, None, view, now.theme)


def slider() -> bytes:
    """Before, Both and After, and then the NMS IoU down and up."""
    window = sample()
    window.resize(1000, 640)
    frames, durations = [], []

    def add(milliseconds: int) -> None:
        frames.append(grab(window))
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
    first.save(
        gif := BytesIO(), "GIF", save_all=True, append_images=rest, duration=durations, loop=0
    )
    return gif.getvalue()


VIEWS: dict[str, Callable[[], Window | Image.Image | bytes]] = {
    "sample.png": sample,
    "stages.png": stages,
    "legend.png": legend,
    "miss.png": miss,
    "errors.png": lambda: sample(workspace="errors"),
    "causes.png": lambda: press(sample("light", "errors"), "cross-class duplicate"),
    "overlaps.png": lambda: open_tab(sample("light", "errors"), "Overlaps"),
    "compare.png": lambda: sample(
        image=1, baseline=Settings(), settings=Settings(method="soft-gaussian")
    ),
    "models.png": models,
    "tuning.png": tuning,
    "variants.png": lambda: press(open_tab(sample("light", "tune"), "Variants"), "Try Every"),
    "slices.png": slices,
    "export.png": export,
    "open.png": open_sheet,
    "review.png": review,
    "video.png": video,
    "soft.png": lambda: lesson(4, page_downs=3),
    "lesson.png": lambda: lesson(5, page_downs=3),
    "ap.png": lambda: lesson(10),
    "tiles.png": lambda: lesson(15),
    "rotated.png": lambda: lesson(16),
    "sandbox.png": sandbox,
    "cats.png": cats,
    "check.png": check,
    "draw.png": draw,
    "steps.gif": steps,
    "slider.gif": slider,
}


def main() -> None:
    use_offscreen()
    for name in sys.argv[1:] or VIEWS:
        file = ROOT / "screenshots" / name
        with TemporaryDirectory() as folder, chdir(folder):
            view = VIEWS[name]()
            if isinstance(view, Window):
                grab(view).save(file, optimize=True)
                view.close_without_asking()
            elif isinstance(view, bytes):
                file.write_bytes(view)
            else:
                view.save(file, optimize=True)


if __name__ == "__main__":
    main()
