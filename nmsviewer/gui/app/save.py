"""The commands that write files, and the questions before unsaved work is lost."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEventLoop, QObject
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox, QWidget

from nmsviewer.evaluation import Run
from nmsviewer.gui.app.export_image import render_plot
from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.recovery import Recovery
from nmsviewer.gui.canvas.canvas import Canvas
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.snapshot import Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.teaching.lessons import STARTER
from nmsviewer.gui.teaching.stepper import animate
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.io.common.atomic import labels_in, write_atomically
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.project import SavedSettings, save_project, save_settings
from nmsviewer.io.scenes import Lesson, save_lesson
from nmsviewer.io.truth_writers import write_truth
from nmsviewer.io.writers import is_for_dota, write_kept, write_table
from nmsviewer.model import Goal, Notice
from nmsviewer.model.edits import unedited
from nmsviewer.model.slices import selected
from nmsviewer.model.text import pluralize
from nmsviewer.suppression import suppress_dataset

_JSON = {".json": "JSON"}
Then = Callable[[], object]


def _nothing() -> None:
    pass


class Saver(QObject):
    """Asks where to save, and writes on a worker. Nothing is ever saved over an input."""

    def __init__(self, window: QWidget, state: State, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._state, self._preferences = window, state, preferences

    @property
    def busy(self) -> bool:
        """Whether a file is being written."""
        return any(worker.busy for worker in self.findChildren(Worker))

    def save(self) -> None:
        """Save the scene if one is open, or else the project."""
        now = self._state.now
        if lesson := now.as_lesson:
            self._save_scene(lesson, sandbox=now.in_sandbox)
        else:
            self.save_project()

    def save_sandbox(self, then: Then) -> None:
        """Ask for a file, save the sandbox there and, if that succeeds, call `then`."""
        if sandbox := self._state.now.sandbox:
            self._save_scene(sandbox, then, sandbox=True)

    def _save_scene(self, lesson: Lesson, then: Then = _nothing, *, sandbox: bool) -> None:
        if not (path := self._ask("Save Scene", "scene", _JSON)):
            return

        def saved() -> None:
            self._preferences.add_recent(path)
            if sandbox:
                self._state.set(saved_scene=lesson)
            then()

        self._write(path, partial(save_lesson, path, lesson, self._state.work.guard), saved)

    def save_project(self, then: Then = _nothing, *, ask: bool = False) -> None:
        """Save the project and, if that succeeds, call `then`. With `ask`, under a new name."""
        work, path = self._state.work, None if ask else self._state.now.project
        project = work.as_project
        guard = replace(work.guard, overwrite=path is None)  # only the file dialog asks
        if project is None or not (path := path or self._ask("Save Project", "project", _JSON)):
            return

        def saved() -> None:
            self._preferences.add_recent(path)
            if self._state.work.loaded is work.loaded:
                self._state.set(project=path, saved=work.choices)
            then()

        self._write(path, partial(save_project, path, project, guard), saved)

    def save_settings(self) -> None:
        """Save the settings with the goal, the scoring and the class map, but no data."""
        now = self._state.now
        if path := self._ask("Save Settings", "settings", _JSON):
            goal = None if now.goal == Goal() else now.goal  # the default asks for nothing
            saved = SavedSettings(now.saved_settings, goal, now.scoring, now.class_map)
            write = partial(save_settings, path, saved, now.guard)
            self._write(path, write, partial(self._state.count_as_saved, now))

    def save_boxes(self, suffix: str, *, dota: bool = False, truth: bool = False) -> None:
        """Save the kept boxes or the `truth`, as JSON, CSV or else YOLO or `dota` text."""
        now, title = self._state.now, "Export Ground Truth" if truth else "Export Kept Boxes"
        if suffix:
            kind = "CSV" if suffix == ".csv" else "COCO"
            path = self._ask(title, "truth" if truth else "kept", {suffix: kind})
        else:
            path = self._preferences.ask_for_path(self._window, title, folder=True)
        if path is None:
            return
        if not (suffix or truth) and is_for_dota(path) != dota:
            path /= "Task1" if dota else "labels"  # the folder's name tells the format
        labels = [] if suffix else labels_in(path)
        if labels and not self._may_replace(path, len(labels)):
            return

        guard = replace(now.guard, overwrite=bool(suffix or labels))  # only where it has asked

        def write() -> list[Notice]:
            if truth:
                return write_truth(path, now.loaded, guard)
            dataset = now.dataset
            if unedited(now.loaded).truth is None:  # the images that were not reviewed too
                dataset = selected(unedited(now.loaded), now.loaded.where)
            return write_kept(path, dataset, suppress_dataset(dataset, now.settings), guard)

        self._write(path, write)

    def _may_replace(self, folder: Path, count: int) -> bool:
        question = (
            f"{folder} already has {pluralize(count, 'file')} of boxes. "
            "Text files of the same images would be replaced. Write there all the same?"
        )
        return ui.agrees(self._window, "Replace Labels", question)

    def save_table(self, name: str, cells: Iterable[list[object]]) -> None:
        """Save a header and its rows as CSV."""
        header, *rows = cells
        if path := self._ask("Export Table", name, {".csv": "CSV"}):
            self._write(path, partial(write_table, path, header, rows, self._state.now.guard))

    def save_text(self, name: str, suffix: str, text: str) -> None:
        """Save text, offering `name` and `suffix` for its file."""
        if path := self._ask("Save Code", name, {suffix: "Text"}):
            self._write_bytes(path, text.encode)

    def save_page(self) -> None:
        """Save the open lesson or else the report, as HTML."""
        now = self._state.now
        name = "lesson" if now.scene else "report"
        if path := self._ask(f"Export {name.title()}", name, {".html": "HTML"}):
            self._write(path, partial(write_page, path, now))

    def save_course(self) -> None:
        """Save the bundled lessons as linked pages."""
        from nmsviewer.report.lesson import write_course

        if path := self._ask("Export the Course", "course", {".html": "HTML"}):
            self._write(path, partial(write_course, path))

    def save_image(self, name: str, render: Callable[[str], bytes]) -> bool:
        """Save what `render` gives for a file's suffix. Return whether a file was chosen."""
        path = self._ask("Export Image", name.replace(" ", "-"), {".png": "PNG", ".svg": "SVG"})
        if path:
            contents = render(path.suffix)  # only the GUI thread may paint a widget
            self._write_bytes(path, lambda: contents)
        return path is not None

    def save_plot(self, plot: Plot) -> None:
        """Save a plot as PNG or SVG."""
        self.save_image(plot.objectName(), partial(render_plot, plot))

    def save_gif(self, canvas: Canvas) -> None:
        """Save the step-through as a GIF, zoomed as the canvas is."""
        now = self._state.now
        if now.background and (path := self._ask("Export Animation", "steps", {".gif": "GIF"})):
            looks = now.background, now.scene, canvas.view, now.theme
            self._write_bytes(path, partial(animate, now.current, now.settings, *looks))

    def _write_bytes(self, path: Path, make: Callable[[], bytes]) -> None:
        guard = self._state.now.guard
        self._write(path, lambda: write_atomically(path, make(), guard))

    def _ask(self, title: str, stem: str, kinds: dict[str, str]) -> Path | None:
        filters = {f"{kind} (*{suffix})": suffix for suffix, kind in kinds.items()}
        start = Path(self._preferences.folder) / f"{stem}{next(iter(kinds))}"
        name, chosen = QFileDialog.getSaveFileName(
            self._window, title, str(start), ";;".join(filters)
        )
        if not name:
            return None
        path = Path(name)
        self._preferences.put("folder", str(path.parent))
        if path.suffix.lower() in kinds:
            return path
        path = Path(name + filters.get(chosen, next(iter(kinds))))
        # The dialog only asked about the name as it was typed.
        if path.exists() and not ui.agrees(
            self._window, "Replace File", f"{path} exists. Replace it?"
        ):
            return None
        return path

    def _write(
        self,
        path: Path,
        write: Callable[[], Sequence[Notice] | None],
        then: Then = _nothing,
    ) -> None:
        def written(warnings: Sequence[Notice] | None) -> None:
            if warnings:
                self._state.set(message=Message(error=False, notices=tuple(warnings)))
            self._state.set(status=f"Saved {path}")
            then()

        message = self._state.now.message  # what was said of an earlier save is no longer true
        self._state.set(status=None, message=None if message and message.error else message)
        # One save must not supersede another, so each takes a worker that is free.
        free = [worker for worker in self.findChildren(Worker) if not worker.busy]
        worker = free[0] if free else Worker(self, self._state, "Saving", essential=True)
        worker.submit(write, written)


class Unsaved:
    """Offers to save work before it is lost. With `asks=False`, nothing counts as unsaved."""

    def __init__(
        self, window: QWidget, state: State, saver: Saver, recovery: Recovery, *, asks: bool
    ) -> None:
        self.recovery = recovery
        self._window, self._state, self._saver, self._asks = window, state, saver, asks
        self._settled: object = None

    @property
    def project(self) -> bool:
        """Whether the data, its settings or its labels differ from what is saved."""
        now, work = self._state.now, self._state.work
        if not self._asks or work.loaded.source is None:
            return False
        if work.loaded.source == sample_source() and now.project is None:
            # Its sliders are there to be played with.
            return bool(work.marks or work.all_edits or work.models)
        return work.choices != now.saved

    @property
    def sandbox(self) -> bool:
        """Whether the sandbox has changed. Moving its sliders counts only once it is a lesson."""
        sandbox, saved = self._state.now.sandbox, self._state.now.saved_scene
        if not self._asks or sandbox is None:
            return False
        if sandbox.has_words:
            return sandbox != saved
        return all(
            replace(sandbox, settings=other.settings, scoring=other.scoring) != other
            for other in (STARTER, saved or STARTER)
        )

    def settle_project(self, then: Then) -> None:
        """Call `then` once the project is saved or given up: never, if the user cancels."""

        def settled() -> None:
            self.recovery.forget()
            then()

        question = "The settings, labels or files have changed. Save them in a project?"
        self._settle(self.project, question, self._saver.save_project, settled)

    def settle_sandbox(self, then: Then) -> None:
        """Like `settle_project`, for the sandbox."""
        question = "The sandbox has changed. Save it as a scene?"
        self._settle(self.sandbox, question, self._saver.save_sandbox, then)

    def may_quit(self) -> bool:
        """Ask about all unsaved work, wait for any saving, and return whether all is settled."""
        work = self._state.work
        at_stake = work.choices, self._state.now.sandbox

        def settled() -> None:
            self._settled = at_stake

        if at_stake != self._settled:  # logging out asks first, and then quits
            self.settle_project(lambda: self.settle_sandbox(settled))
        while self._saver.busy:
            time.sleep(0.002)
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        return at_stake == self._settled

    def stop_asking(self) -> None:
        """Count nothing as unsaved from now on."""
        self._asks = False

    def _settle(
        self, unsaved: bool, question: str, save: Callable[[Then], None], then: Then
    ) -> None:
        answer = ui.Answer.Discard
        if unsaved:
            buttons = ui.Answer.Save | ui.Answer.Discard | ui.Answer.Cancel
            title = "Unsaved Changes"
            answer = QMessageBox.question(self._window, title, question, buttons, ui.Answer.Save)
        if answer == ui.Answer.Save:
            save(then)
        elif answer == ui.Answer.Discard:
            then()


def write_page(path: Path, now: Snapshot) -> list[Notice]:
    """Write the open lesson or, with none, the report on the images and classes that count."""
    # Imported here, since Jinja2 would slow every start.
    from nmsviewer.report.analysis import ReportRequest
    from nmsviewer.report.lesson import write_lesson
    from nmsviewer.report.page import write_report

    if lesson := now.as_lesson:
        return write_lesson(path, lesson, now.guard)
    a, b = (now.models.a if now.models else now.loaded), now.loaded
    name_a, name_b = model_names(a, b)
    has_truth = b.truth is not None
    sides = [(a, now.baseline, name_a)] if now.baseline and has_truth else []
    runs = [
        Run(dataset, settings, now.scoring_in_force, name)
        for dataset, settings, name in (*sides, (b, now.settings, name_b))
    ]
    tunes = has_truth and now.goal != Goal()  # the default asks for nothing
    request = ReportRequest(runs, now.goal if has_truth else Goal(), tunes)
    write_report(path, request, now.guard.including(filter(None, [now.project])))
    return []
