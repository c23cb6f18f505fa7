"""A seeded walk over the real controls, on each kind of data. WALK_ACTIONS makes it longer."""

import os
import random

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QInputDialog,
    QMenu,
    QSlider,
    QTabBar,
)

import nmsviewer as nv
from nmsviewer.gui.state.computations import METRICS
from nmsviewer.present.tables import format_cell
from nmsviewer.suppression import suppress_dataset
from tests.gui.kinds import KINDS

ACTIONS = int(os.environ.get("WALK_ACTIONS", 320)) // len(KINDS)
SEED = int(os.environ.get("WALK_SEED", 0))
OFTEN = ["Photo", "Photo", "Errors", "Errors", "Tune", "Tune", "Next Image", "Undo", "Compare"]
KEYS = [Qt.Key_M, Qt.Key_Return, Qt.Key_Space, Qt.Key_Left, Qt.Key_Right, Qt.Key_Down]


class Walker:
    def __init__(self, user, source, other, folder):
        self.user, self.source, self.other, self.folder = user, source, other, folder
        self.random = random.Random(SEED)

    def any(self, kind):
        widgets = self.user.window.findChildren(kind)
        return self.random.choice([w for w in widgets if w.isVisible() and w.isEnabled()] or [None])

    def point_in(self, widget):
        return QPoint(self.random.randrange(widget.width()), self.random.randrange(widget.height()))

    def slide(self):
        if slider := self.any(QSlider):
            top = slider.maximum()
            slider.setValue(self.random.choice([0, top, *[self.random.randint(0, top)] * 4]))

    def choose(self):
        if (box := self.any(QComboBox)) and box.count():
            box.setCurrentIndex(self.random.randrange(box.count()))

    def press(self):
        button = self.any(QAbstractButton)
        opens_a_menu = getattr(button, "defaultAction", lambda: None)() is not None
        opens_a_menu |= getattr(button, "menu", lambda: None)() is not None
        if button and not opens_a_menu and button.objectName() != "qt_toolbar_ext_button":
            button.click()

    def command(self):
        """Choose any item of a menu, and let whatever it saves be saved."""
        menu = self.random.choice(self.user.window.menuBar().findChildren(QMenu))
        items = [one for one in menu.actions() if one.isVisible() and one.text() != "&Quit"]
        self.random.choice(items or [QAction()]).trigger()

    def common_command(self):
        self.user.action(self.random.choice(OFTEN)).trigger()

    def key(self):
        # A window that is not active remembers its focus, even on a widget that is now hidden.
        if (widget := self.user.window.focusWidget()) and widget.isVisible():
            opens_a_menu = isinstance(widget, QAbstractButton | QComboBox)
            QTest.keyClick(widget, self.random.choice(KEYS[3:] if opens_a_menu else KEYS))

    def close_dialogs(self):
        for dialog in self.user.window.findChildren(QDialog):
            dialog.close()

    def compare(self):
        self.user.answer(self.other.candidates)
        if self.user.now.loaded.source:
            self.user.window.commands.opener.comparer.ask_for_model("file")

    def turn_tab(self):
        if bar := self.any(QTabBar):
            tab = bar.tabRect(self.random.randrange(bar.count()))
            QTest.mouseClick(bar, Qt.LeftButton, pos=tab.center())

    def click_table(self):
        view = self.any(QAbstractItemView)  # a table, its header, the lessons or the gallery
        if view and (part := view.viewport()).width() and part.height():
            QTest.mouseClick(part, Qt.LeftButton, pos=self.point_in(part))

    def use_canvas(self):
        if not self.user.sees("canvas"):
            return
        canvas = self.user.find("canvas")
        start = self.point_in(canvas)
        end = self.random.choice([start, self.point_in(canvas)])
        QTest.mousePress(canvas, Qt.LeftButton, pos=start)
        QTest.mouseMove(canvas, end)
        QTest.mouseRelease(canvas, Qt.LeftButton, pos=end)

    def open(self):
        opener, saved = self.user.window.commands.opener, sorted(self.folder.iterdir())
        if self.random.random() < 0.5:
            opener.open(self.source)
        else:
            opener.add([self.random.choice([*self.source.paths, *saved])])

    def step(self):
        self.user.answer(self.folder / f"saved-{self.random.getrandbits(32)}")
        moves = [self.slide, self.choose, self.press, self.command, self.common_command, self.key]
        moves += [self.turn_tab, self.click_table, self.use_canvas]
        self.random.choice(moves * 3 + [self.open, self.compare, self.close_dialogs])()
        QTest.qWait(self.random.choice([0, 0, 1, 5]))


def check_settled(user):
    user.wait()
    now = user.now
    if now.result is None:  # its computation was cancelled
        return
    assert np.array_equal(now.result.outcome.keep, suppress_dataset(now.current, now.settings).keep)
    if not now.presenting:
        bar = user.find("workspace")
        assert bar.tabText(bar.currentIndex()).lower() == now.workspace
    assert (now.workspace == "learn") == bool(now.scene or now.stepping)
    assert user.sees("canvas") == (now.workspace in ("photo", "learn"))
    if user.sees("F1") and user.sees("AP") and now[METRICS]:
        evaluation = nv.evaluate(now.scope, now.settings, **vars(now.scoring))
        expected = evaluation.of_class(now.class_filter)
        assert [user.read(name) for name in ("F1", "AP")] == [
            format_cell(expected["F1"]),
            format_cell(expected["AP"]),
        ]
        assert not now[METRICS.status].stale


@pytest.mark.parametrize("kind", KINDS)
def test_a_random_walk_ends_up_showing_what_evaluate_gives(
    launch, kind, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("new class", True))
    source, other = kind(tmp_path_factory.mktemp("data"))
    user = launch(source)
    (folder := tmp_path / "saved").mkdir()
    (folder / "bad.json").write_text("{")
    unexpected = []
    user.window.state.watch(
        lambda now: (
            now.message and "unexpected" in now.message.text and unexpected.append(now.message)
        ),
        "message",
    )
    walker = Walker(user, source, other, folder)
    for action in range(1, ACTIONS + 1):
        walker.step()
        if action % 10 == 0:
            check_settled(user)
            assert not unexpected


@pytest.mark.parametrize("kind", KINDS[1:])
def test_two_models_with_chosen_classes_and_edits_are_saved_and_reopened(launch, kind, tmp_path):
    source, other = kind(tmp_path)
    user = launch(source)
    user.slide("iou", 0.4)
    user.other_model("Folder of Candidates", other.candidates)
    user.slide("score", 0.65)
    user.window.state.adjust(only_classes=user.now.dataset.classes.ids[-1:])
    if kind.__name__ == "tiles":
        user.press("in tiles")
    user.tab("Errors")
    user.press("delete object" if user.sees("delete object") else "add object")
    user.menu("Save Project", tmp_path / "project.json")
    user.menu("Report", tmp_path / "report.html")
    assert (tmp_path / "report.html").exists()

    again = launch()
    again.drop(tmp_path / "project.json")
    before, after = user.now, again.now
    assert len(before.edits) == 1 and before.baseline != before.settings
    assert (after.choices, after.image) == (before.choices, before.image)
    for side in "AB":
        old, new = (now[METRICS][side].evaluation.metrics for now in (before, after))
        assert new == old


def test_closing_in_the_middle_of_a_sweep_leaves_nothing_running(user):
    user.tab("Tune")
    user.find("method").setCurrentText("Weighted fusion")  # its sweep takes seconds
    user.find("tune").click()
    user.action("Classes That Count").trigger()
    assert user.window.busy
    user.window.close()
    QApplication.processEvents()
    assert not user.window.busy
    assert not any(dialog.isVisible() for dialog in user.window.findChildren(QDialog))
