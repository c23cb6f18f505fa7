from functools import cache
from threading import Event, current_thread, main_thread

import pytest
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QMessageBox

from nmsviewer.gui.app.application import open_window
from nmsviewer.gui.state.opened import Opened, open_source
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.scenes import lessons
from nmsviewer.runtime import task
from tests.gui.user import User, worker_threads

course = cache(lessons)


@cache
def sample():
    return open_source(sample_source()).dataset


@pytest.fixture
def launch(qtbot, tmp_path, monkeypatch):
    """Opens a window on a dataset, a source or the sample, and checks that it closes cleanly."""
    QSettings.setPath(QSettings.IniFormat, QSettings.UserScope, str(tmp_path / "config"))
    monkeypatch.setattr("nmsviewer.gui.teaching.lessons.lessons", course)
    windows = []

    def launch(what=None, **changes):
        first = {"image": 0} if what is None else {}  # the photo, where tests know the slices
        what = sample() if what is None else what
        dataset = what if hasattr(what, "classes") else open_source(what).dataset
        windows.append(open_window(Opened(dataset, first | changes), remember=True))
        user = User(windows[-1], monkeypatch)
        user.reply(QMessageBox.Discard)
        user.wait()
        return user

    yield launch
    for window in windows:
        window.close_without_asking()
        window.deleteLater()
    assert not worker_threads()


@pytest.fixture
def user(launch):
    return launch()


@pytest.fixture
def hold(monkeypatch):
    """Makes a function wait on a worker, until it is cancelled or the returned event is set."""
    released = Event()

    def hold(owner, name):
        function = getattr(owner, name)

        def held(*arguments):
            while current_thread() is not main_thread() and not released.wait(0.005):
                task.current().check()
            return function(*arguments)

        monkeypatch.setattr(owner, name, held)
        return released

    yield hold
    released.set()
