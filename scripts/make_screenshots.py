"""Make screenshots/ again, from the running window and the bundled data."""

from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QPushButton

from nmsviewer import Settings
from nmsviewer.gui.app import application
from nmsviewer.gui.app.window import Window
from nmsviewer.gui.platform import use_offscreen
from nmsviewer.gui.render.viewport import Viewport
from nmsviewer.gui.state.opened import open_source
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.teaching.stepper import animate
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.scenes import lessons
from nmsviewer.model import Goal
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
    window.close()


def miss() -> Window:
    window = sample(image=1)
    window.state.set(selected=Selection("object", 6))  # an orange, half under another
    return window


def tuning() -> Window:
    window = sample("light", "tune", goal=Goal(min_precision=0.85))
    window.findChild(QPushButton, "tune").click()
    return window


def lesson() -> Window:
    window = sample("light")
    window.commands.navigator.open_lesson(lessons()[2])
    return window


def steps() -> bytes:
    window = sample(image=1)
    now, viewport = window.state.now, Viewport(None)
    window.close()
    viewport.fit(now.background.extent)
    view = viewport.projection(QSize(720, 470))
    return animate(now.current, now.settings, now.background, None, view, now.theme)


def main() -> None:
    use_offscreen()
    FOLDER.mkdir(exist_ok=True)
    save(sample(), "sample.png")
    save(miss(), "miss.png")
    save(sample(workspace="errors"), "errors.png")
    save(tuning(), "tuning.png")
    save(
        sample(image=1, baseline=Settings(), settings=Settings(method="soft-linear")), "compare.png"
    )
    save(lesson(), "lesson.png")
    (FOLDER / "steps.gif").write_bytes(steps())


if __name__ == "__main__":
    main()
