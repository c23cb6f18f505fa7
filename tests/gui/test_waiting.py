"""What the window shows while work is slow."""

from threading import Event

import pytest

from nmsviewer.evaluation.report import MetricsCache
from nmsviewer.gui.state import results
from nmsviewer.runtime import task


@pytest.fixture
def hold(monkeypatch):
    """Makes functions wait until the event that it returns is set, or they are cancelled."""
    released = Event()

    def hold(owner, name):
        function = getattr(owner, name)

        def held(*arguments):
            while not released.wait(0.005):
                task.current().check()
            return function(*arguments)

        monkeypatch.setattr(owner, name, held)
        return released

    return hold


def test_metrics_and_tables_turn_grey_until_they_catch_up(user, hold, qtbot):
    user.tab("Tune")
    user.tab("By Class")

    def grey():
        return {not user.find("F1").isEnabled(), user.find("per class").property("role") == "stale"}

    released = hold(MetricsCache, "report")
    user.slider("iou").setValue(700)
    qtbot.waitUntil(lambda: grey() == {True})
    released.set()
    user.wait()
    assert grey() == {False}


def test_work_that_keeps_up_with_a_drag_is_no_wait(user, hold, qtbot):
    released, busy = hold(results, "suppress_dataset"), []
    user.window.state.watch(lambda now: busy.append(bool(now.activities)), "activities")
    user.slider("iou").setValue(700)
    user.slider("iou").setValue(710)
    released.set()
    user.wait()
    assert busy == [False, True, False, True, False]  # each gap puts off the Cancel button


def test_cancelling_the_canvas_stops_the_metrics_too(user, hold, qtbot):
    hold(results, "suppress_dataset")
    released = hold(MetricsCache, "report")
    user.slider("iou").setValue(700)
    qtbot.waitUntil(lambda: user.sees("cancel"))
    user.find("cancel").click()
    qtbot.waitUntil(lambda: not user.window.busy)
    assert (user.read("F1"), user.read("scored")) == ("–", "")
    assert "Cancelled" in user.read("message")
    released.set()
    user.slide("iou", 0.6)
    assert user.read("F1") != "–"
    assert not user.sees("message")
