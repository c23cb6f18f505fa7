"""Works the window through its widgets, as a person would."""

import threading
import time
from warnings import catch_warnings

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QSlider,
    QTabBar,
    QWidget,
)

from nmsviewer.gui.app.picture import Picture

LEFT = Qt.LeftButton


def worker_threads():
    return [thread for thread in threading.enumerate() if thread.name == "nmsviewer-worker"]


class User:
    def __init__(self, window, monkeypatch):
        self.window, self._monkeypatch = window, monkeypatch

    @property
    def now(self):
        return self.window.state.now

    def wait(self):
        """Let the window catch up, and skip the pauses in which it waits for a drag to go on."""
        deadline = time.monotonic() + 120
        QApplication.processEvents()
        while self.window.busy:
            assert time.monotonic() < deadline, "the window is still busy"
            if running := worker_threads():
                for thread in running:
                    thread.join(0.02)
            elif delays := [t for t in self.window.findChildren(QTimer, "delay") if t.isActive()]:
                first = min(delays, key=QTimer.remainingTime)
                first.stop()
                first.timeout.emit()
            QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.DeferredDelete)
        QApplication.processEvents()

    def find(self, name):
        found = [w for w in self.window.findChildren(QWidget, name) if w.isVisible()]
        assert found, f"no {name!r} is in sight"
        return found[0]

    def sees(self, name):
        return any(widget.isVisible() for widget in self.window.findChildren(QWidget, name))

    def read(self, name):
        return self.find(name).text().replace("\N{NO-BREAK SPACE}", " ")

    def legend(self):
        switches = [w for w in self.window.findChildren(QPushButton) if w.isVisible()]
        return [w.text() for w in switches if w.property("role") == "legend"]

    def press(self, name):
        widget = self.find(name)
        QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))
        self.wait()

    def slider(self, name):
        return self.find(name).findChild(QSlider)

    def slide(self, name, value):
        self.slider(name).setValue(round(1000 * value))
        self.wait()

    def type(self, name, text):
        box = self.find(name)
        box.selectAll()
        QTest.keyClicks(box, text)
        QTest.keyClick(box, Qt.Key_Return)
        self.wait()

    def fill(self, name, text):
        """Put a whole text into a line of the dialog, as browsing for a path does."""
        self.dialog.findChild(QLineEdit, name).setText(str(text))
        self.wait()

    def choose(self, name, title):
        box = self.find(name)
        assert box.findText(title) >= 0
        box.setCurrentText(title)
        self.wait()

    def tab(self, title):
        if title in ("Images", "Boxes", "Dropouts") and self.now.workspace == "photo":
            self.open_lists()
        for bar in self.window.findChildren(QTabBar):
            for index in range(bar.count()):
                if bar.isVisible() and bar.tabText(index) == title:
                    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
                    return self.wait()
        raise AssertionError(f"no tab {title!r}")

    def open_lists(self):
        if not self.now.lists:
            self.press("show lists")

    def picture(self, suffix):
        return Picture(self.now, [self.find("canvas")], legend=False, caption=False).file(suffix)

    def export_image(self, file):
        self.menu("Image…", file)
        self.press("save picture")

    def action(self, title):
        actions = self.window.findChildren(QAction)
        return next(a for a in actions if a.text().replace("&", "").startswith(title))

    def menu(self, title, file=None):
        """`file` is what to answer if it asks for one."""
        self.answer(file)
        action = self.action(title)
        assert action.isEnabled()
        action.trigger()
        self.wait()

    def other_model(self, way, file=None):
        """Compare, and give A another model in one of the ways that its button offers."""
        if not self.now.baseline:
            self.menu("Compare")
        self.menu(way, file)

    def answer(self, file):
        name = str(file or "")
        self._monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (name, ""))
        self._monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (name, ""))
        self._monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([name], ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: name)

    def reply(self, button):
        """To any question from now on. Returns a list that collects the questions."""
        asked = []
        self._monkeypatch.setattr(QMessageBox, "question", lambda *a: asked.append(a[2]) or button)
        return asked

    def key(self, *keys):
        for key in keys:
            QTest.keyClick(self.window.focusWidget(), key)
            self.wait()

    @property
    def dialog(self):
        return [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()][-1]

    def rows(self, name):
        model = self.find(name).model()
        columns = range(model.columnCount())
        return [[model.index(r, c).data() for c in columns] for r in range(model.rowCount())]

    def click_row(self, name, row, x=None):
        table = self.find(name)
        table.scrollTo(table.model().index(row, 0))
        centre = table.visualRect(table.model().index(row, 0)).center()
        QTest.mouseClick(table.viewport(), LEFT, pos=QPoint(x or centre.x(), centre.y()))
        self.wait()

    def type_in_cell(self, name, row, column, text):
        table = self.find(name)
        centre = table.visualRect(table.model().index(row, column)).center()
        QTest.mouseClick(table.viewport(), LEFT, pos=centre)
        QTest.keyClicks(table, text[0])
        QTest.keyClicks(editor := table.findChild(QLineEdit), text[1:])
        QTest.keyClick(editor, Qt.Key_Return)
        self.wait()

    def sort_by(self, name, column):
        header = self.find(name).horizontalHeader()
        x = header.sectionViewportPosition(column) + header.sectionSize(column) // 2
        QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(x, 8))

    def on_screen(self, x, y):
        return QPoint(*self.find("canvas").view.boxes([x, y, x, y])[0, :2].round().astype(int))

    def click_at(self, x, y, name="canvas"):
        QTest.mouseClick(self.find(name), LEFT, pos=self.on_screen(x, y))
        self.wait()

    def hover(self, x, y):
        QTest.mouseMove(
            self.window.windowHandle(), self.find("canvas").mapTo(self.window, self.on_screen(x, y))
        )
        self.wait()

    def drag(self, start, end):
        canvas, start, end = self.find("canvas"), self.on_screen(*start), self.on_screen(*end)
        QTest.mousePress(canvas, LEFT, pos=start)
        for point in ((start + end) / 2, end):
            QTest.mouseMove(canvas, point)
        QTest.mouseRelease(canvas, LEFT, pos=end)
        self.wait()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        rest = Qt.CopyAction, data, LEFT, Qt.NoModifier
        with catch_warnings(action="ignore", category=DeprecationWarning):  # old Qt needs a QPoint
            QApplication.sendEvent(self.window, QDragEnterEvent(QPoint(400, 300), *rest))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(400, 300), *rest))
        self.wait()

    def pixels(self, name="canvas"):
        image = self.find(name).grab().toImage().convertToFormat(QImage.Format_RGBX8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]

    def count_pixels(self, colour, name="canvas"):
        return int((self.pixels(name) == list(bytes.fromhex(colour[1:]))).all(axis=2).sum())
