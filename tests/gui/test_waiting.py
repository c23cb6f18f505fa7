"""What the window shows while work is slow."""

from dataclasses import replace
from threading import Event

import numba

from nmsviewer.evaluation import Run
from nmsviewer.evaluation import run as runs
from nmsviewer.gui.errors import findings
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.tune import goal, plots
from nmsviewer.runtime.jit import kernel


def test_metrics_and_tables_turn_grey_until_they_catch_up(user, hold, qtbot):
    user.tab("Tune")
    user.tab("By Class")

    def grey():
        return {not user.find("F1").isEnabled(), user.find("per class").property("role") == "stale"}

    released = hold(Run, "evaluate_after")
    user.slider("iou").setValue(700)
    qtbot.waitUntil(lambda: grey() == {True})
    released.set()
    user.wait()
    assert grey() == {False}


def test_work_that_keeps_up_with_a_drag_is_no_wait(user, hold, qtbot):
    released, busy = hold(runs, "suppress_dataset"), []
    user.window.state.watch(lambda now: busy.append(bool(now.activities)), "activities")
    user.slider("iou").setValue(700)
    user.slider("iou").setValue(710)
    released.set()
    user.wait()
    assert busy == [False, True, False, True, False]  # each gap puts off the Cancel button


def test_cancelling_the_canvas_stops_the_metrics_too(user, hold, qtbot):
    hold(runs, "suppress_dataset")
    released = hold(Run, "evaluate_after")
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


class Doubler(Panel):
    """Shows twice the NMS IoU, and notes each one that it is computed for."""

    def __init__(self, state):
        super().__init__(state)
        self.computed, self.shown = [], None
        doubled = Computation(self.double, lambda now: now.settings.iou)
        self.follow(lambda now: setattr(self, "shown", now[doubled]), doubled)

    def double(self, now):
        self.computed.append(now.settings.iou)
        return 2 * now.settings.iou


def test_a_result_is_computed_only_while_on_show_and_only_for_new_inputs(user, qtbot):
    qtbot.addWidget(panel := Doubler(user.window.state))
    user.slide("iou", 0.1)
    panel.show()
    user.slide("score", 0.4)
    assert (panel.computed, panel.shown) == ([0.1], 0.2)
    panel.hide()
    user.slide("iou", 0.2)
    user.slide("iou", 0.3)
    panel.show()
    user.wait()
    assert (panel.computed, panel.shown) == ([0.1, 0.3], 0.6)


def test_a_result_is_dropped_at_once_with_its_dataset(user, qtbot):
    qtbot.addWidget(panel := Doubler(user.window.state))
    panel.show()
    user.wait()
    user.window.state.open(replace(user.now.loaded))
    assert panel.shown is None
    user.wait()
    assert (panel.computed, panel.shown) == ([0.5, 0.5], 1.0)


def cancel_all(user, qtbot):
    qtbot.waitUntil(lambda: user.sees("cancel"))
    for activity in list(user.now.activities.values()):
        activity.cancel()
    user.wait()


def test_a_cancelled_heat_map_waits_until_it_is_filled_in(user, hold, qtbot):
    released = hold(plots, "score_grid")
    user.action("Tune").trigger()
    cancel_all(user, qtbot)
    released.set()
    user.tab("Photo")
    user.tab("Tune")
    assert user.read("heat readout") == ""
    user.press("fill in")
    assert user.read("heat readout").startswith("★ Best")
    assert not user.sees("fill in")


def test_cancelled_errors_come_back_with_the_next_change(user, hold, qtbot):
    user.tab("Errors")
    released = hold(findings, "list_errors")
    user.slider("iou").setValue(700)
    cancel_all(user, qtbot)
    assert (user.read("missed total"), user.read("error summary")) == ("–", "")
    released.set()
    user.slide("iou", 0.5)
    assert user.read("missed total") == "7"


def test_a_setting_that_changes_during_a_tuning_cancels_it(user, hold):
    user.tab("Tune")
    released = hold(goal, "tune_for")
    user.find("tune").click()
    user.slider("iou").setValue(700)
    released.set()
    user.wait()
    assert (user.now.settings.score, user.now.settings.iou) == (0.25, 0.7)
    assert not user.sees("verdict")


def test_the_status_line_says_once_that_a_kernel_is_compiling(user, qtbot, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    new_kernel, seen = kernel(lambda number: number + 1), Event()
    worker = Worker(user.window, user.window.state, "Adding")
    worker.submit(lambda: (new_kernel(1), seen.wait(60)), lambda _: None)
    try:
        qtbot.waitUntil(lambda: user.sees("activity"), timeout=30_000)
        qtbot.waitUntil(lambda: "compiling" in user.read("activity"), timeout=30_000)
        assert user.read("status") == ""
    finally:
        seen.set()
    user.wait()
    assert not user.sees("activity")
