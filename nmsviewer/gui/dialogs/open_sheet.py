"""The one way to open data: photos, a model or candidates, and truth, beside a live preview."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtGui import QDropEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.dialogs.answers import (
    Choices,
    ClassPairs,
    ColumnMenus,
    Question,
    Trial,
    try_loading,
)
from nmsviewer.gui.dialogs.detect import ModelRunner, names_model
from nmsviewer.gui.dialogs.inputs import PathField, ReadOptions, dropped_paths
from nmsviewer.gui.dialogs.preview import Preview, objects_in
from nmsviewer.gui.state.worker import Worker, describe
from nmsviewer.gui.text import as_control
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.raw_boxes import Role
from nmsviewer.io.loading.discover import discover
from nmsviewer.model import Dataset, InputError, Source
from nmsviewer.model.text import pluralize
from nmsviewer.present.looks import Theme

_PARTS = {
    "images": ("Photos", "a folder, an image, a video or a data.yaml"),
    "candidates": ("Model or candidates", ".onnx, .pt, a Hugging Face name, or saved boxes"),
    "truth": ("Ground truth", "optional: COCO, YOLO, VOC, CSV and more"),
}
_TABLES: tuple[Role, ...] = "candidates", "truth"
_TABS = {
    "candidates_columns": "Candidates' Columns",
    "truth_columns": "Truth's Columns",
    "class_map": "Classes",
}
"""The title of the tab in which each of these options is set."""
_EMPTY = "Any one of the three is enough. Drop a file on its field, or browse for it."
_UNANSWERED = "Choose an answer above. Until then, the preview shows the first: {}"


class SheetWorkers(NamedTuple):
    """The sheet's workers. They outlive it, so that closing it never waits for them."""

    loader: Worker
    painter: Worker
    detector: Worker


class OpenSheet(ui.Dialog):
    """Loads a source anew at each change, and gives `done` the dataset once the user agrees.

    Args:
        source: What the fields start with. A model stands in the place of the candidates.
        question: A question that loading has already asked. `source` holds its first answer.
        open_paths: Opens paths as a drop on the window does. None hides the buttons for that.
    """

    def __init__(
        self,
        parent: QWidget,
        workers: SheetWorkers,
        theme: Theme,
        source: Source,
        done: Callable[[Dataset], None],
        *,
        question: Question | None = None,
        open_paths: Callable[[Sequence[Path]], None] | None = None,
    ) -> None:
        super().__init__(parent, "Open", 1080, 660)
        self._loader, self._done, self._open_paths = workers.loader, done, open_paths
        self._source = source
        self._dataset: Dataset | None = None
        self._questions: list[Choices] = []
        self._tabs_shown: set[str] = set()
        self._paths = {part: PathField(title, hint) for part, (title, hint) in _PARTS.items()}
        for part, field in self._paths.items():
            field.show_value(vars(source)[part])
            field.chosen.connect(partial(self._choose_path, part))
        self._runner = ModelRunner(workers.detector, self._take_candidates)
        self._options = ReadOptions(self._choose, self._refuse)
        self._asked = ui.column()
        self._preview = Preview(workers.painter, theme)
        self._columns = {
            role: ColumnMenus(role, partial(self._set, f"{role}_columns")) for role in _TABLES
        }
        self._classes = ClassPairs(partial(self._set, "class_map"))
        pages = *self._columns.values(), self._classes
        self._tabs = ui.tabs("answers", dict(zip(_TABS.values(), pages, strict=True)))
        self._summary = ui.Note("input summary")
        self._bar = ui.ProgressBar()
        self._go = ui.button("open", "Open", self._finish, role="primary")
        self._go.setDefault(True)
        self._lay_out()
        self.setAcceptDrops(open_paths is not None)
        workers.loader.progressed.connect(self._bar.show_progress)
        for worker in workers:
            self.finished.connect(worker.drop)
        if question:
            self._ask(question)
        self._show_tabs(set())
        self._offer_model()
        self._change()

    def _lay_out(self) -> None:
        fields = ui.column(spacing=4)
        for part, field in self._paths.items():
            fields.addWidget(ui.label(field.accessibleName(), "heading"))
            fields.addWidget(field)
            if part == "candidates":
                fields.addWidget(self._runner)
            fields.addSpacing(6)
        tip = "Class names, units, frames and sizes, for where the files leave them open."
        self._more = ui.fold("more options", "More options", tip, QWidget(), self._options)
        parts = ui.column(fields, self._asked, self._summary, self._more, ui.STRETCH, spacing=8)
        parts.setContentsMargins(0, 0, 8, 0)
        left = ui.scrolling(ui.holding(parts))
        left.setFixedWidth(ui.font_scaled(440))
        self._tabs.setFixedHeight(ui.font_scaled(170))
        body = ui.row(left, (self._preview, 1))
        buttons = ui.row(ui.STRETCH, ui.button("cancel", "Cancel", self.reject), self._go)
        if self._open_paths:
            folder = partial(self._browse, "Open a Folder of Data", folder=True)
            file = partial(self._browse, "Open a Project, Settings or a Scene", folder=False)
            tip = "Find the photos, candidates and truth in one folder, and open them."
            buttons.insertWidget(0, ui.button("whole folder", "A Whole Folder…", folder, tip))
            tip = "Open a saved project, settings or a scene, or any one file of data."
            buttons.insertWidget(1, ui.button("saved file", "A Project or File…", file, tip))
            tip = "Empty every field and option, to start afresh."
            buttons.insertWidget(2, ui.button("clear all", "Clear All", self._clear, tip))
        policy = self._bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._bar.setSizePolicy(policy)
        self.setLayout(ui.column((body, 1), self._tabs, self._bar, buttons, margin=14))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_escape = event.matches(QKeySequence.StandardKey.Cancel)
        if not (is_escape and self._runner.stop()):  # Esc stops a model first, and keeps the form
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDropEvent) -> None:
        event.setAccepted(bool(dropped_paths(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self._leave_for(dropped_paths(event))

    def _browse(self, title: str, *, folder: bool) -> None:
        if path := ui.ask_for_path(self, title, PathField.last_folder, folder=folder):
            self._leave_for([path])

    def _leave_for(self, paths: list[Path]) -> None:
        """Open `paths` in place of the sheet, unless they are a folder with nothing to open."""

        def leave(*_: object) -> None:
            assert self._open_paths
            self.reject()
            self._open_paths(paths)

        def refuse(error: Exception) -> None:
            if isinstance(error, InputError) and error.code == "nothing_found":
                self._bar.hide()
                self._summary.say(error.cause, "bad")
            else:
                leave()

        if len(paths) == 1 and paths[0].is_dir() and not names_model(paths[0]):
            self._loader.submit(partial(discover, paths), leave, refuse)
        else:
            leave()

    def _clear(self) -> None:
        self._forget(self._questions)
        self._source = Source()
        self._paths["candidates"].show_value(None)
        self._offer_model()
        self._change()

    def _choose_path(self, part: str) -> None:
        """Take another file for one part, and forget the answers that were about the old one."""
        path, source = self._paths[part].value, self._source
        if path == ((self._runner.model if part == "candidates" else None) or vars(source)[part]):
            return
        paths: dict[str, Any] = {name: vars(source)[name] for name in _PARTS}
        columns = {f"{role}_columns" for role in _TABLES if role != part}
        stale = [
            c for c in self._questions if not (c.is_answered and columns >= {*c.question.before})
        ]
        source = replace(source, **self._forget(stale) | paths)
        self._source = source.with_part(part, path)
        self._offer_model()
        self._change()

    def _offer_model(self) -> None:
        """If the candidates' field names a model, there are none until it has been run."""
        path = self._paths["candidates"].value
        model = path if path and names_model(path) else None
        if model:
            self._source = self._source.with_part("candidates", None)
        self._runner.offer(model, self._source.images)

    def _take_candidates(self, found: Source) -> None:
        self._source = found.updated(self._source.with_model(found))
        self._change()
        self._go.setFocus()

    def _ask(self, question: Question) -> None:
        self._questions.append(choices := Choices(question, self._answer))
        self._asked.addWidget(choices)

    def _answer(self, choices: Choices, answer: str) -> None:
        choices.is_answered = True
        if self._dataset is not None and choices.question.answer_in(self._source) == answer:
            self._show_source()
            self._show_dataset(self._dataset)
            self._show_tabs(self._tabs_shown)
            return
        undone = self._forget(self._questions[self._questions.index(choices) + 1 :])
        self._change(**undone | choices.question.answers[answer])

    def _forget(self, stale: list[Choices]) -> dict[str, Any]:
        """Remove some questions, and return the changes that undo their answers."""
        undone: dict[str, Any] = {}
        ui.discard(stale)
        for choices in stale[::-1]:
            self._questions.remove(choices)
            undone |= choices.question.before
        return undone

    def _set(self, name: str, value: object) -> None:
        self._choose(**{name: value})

    def _choose(self, **changes: Any) -> None:
        """Take options that the user has set, which answer any question about them."""
        for choices in self._questions:
            choices.is_answered |= not changes.keys().isdisjoint(choices.question.before)
        self._change(**changes)

    def _change(self, **changes: Any) -> None:
        """Show the source with `changes`, and load it."""
        self._source, self._dataset = replace(self._source, **changes), None
        self._show_source()
        self._go.setEnabled(False)
        self._bar.setVisible(has_files := any(vars(self._source)[part] for part in _PARTS))
        if has_files:
            self._loader.submit(partial(try_loading, self._source), self._show, self._refuse)
        else:
            self._loader.drop()
            self._preview.show_dataset(None)
            self._show_tabs(set())
            self._summary.say(_EMPTY, "muted")

    def _show_source(self) -> None:
        for part, field in self._paths.items():
            if not (part == "candidates" and self._runner.model):
                field.show_value(vars(self._source)[part])
        self._options.show_source(self._source)
        for choices in self._questions:
            choices.show_source(self._source)

    def _show(self, trial: Trial) -> None:
        self._source = trial.source
        for question in trial.questions:
            self._ask(question)
        self._show_source()
        self._bar.hide()
        self._preview.show_dataset(trial.dataset)
        self._show_answers(trial)
        if trial.error or trial.dataset is None:
            self._refuse(trial.error or InputError())
            return
        self._dataset = trial.dataset
        self._show_dataset(trial.dataset)

    def _show_dataset(self, dataset: Dataset) -> None:
        """Say what was loaded. It can be opened once every question has the user's own answer."""
        has_run = not self._runner.model or bool(self._source.candidates)
        is_open = any(not choices.is_answered for choices in self._questions)
        self._go.setEnabled(has_run and not is_open)
        summary = _summary(dataset)
        self._summary.say(_UNANSWERED.format(summary) if is_open else summary, "muted")

    def _show_answers(self, trial: Trial) -> None:
        """Show the tabs that apply: a table's columns, and the classes that the truth lacks."""
        shown = set()
        for role, menus in self._columns.items():
            columns = vars(trial.source)[option := f"{role}_columns"]
            if sample := trial.samples.get(role):
                menus.show_sample(sample, columns)
            # Half-named columns are refused before any row is read, and the menus must stay.
            if sample or (trial.error and columns and option in self._tabs_shown):
                shown.add(option)
        if not trial.error and trial.dataset and self._classes.show_dataset(trial.dataset):
            shown.add("class_map")
        self._show_tabs(shown, trial.error)

    def _show_tabs(self, shown: set[str], error: InputError | None = None) -> None:
        """Show the tabs of some options. The one that an error or a question is about is on top."""
        self._tabs_shown = shown
        for index, option in enumerate(_TABS):
            self._tabs.setTabVisible(index, option in shown)
        self._tabs.setVisible(bool(shown))
        asked = ({*one.question.before} for one in self._questions if not one.is_answered)
        about = _options_in(error) or next(asked, set())
        if on_top := shown & about or shown & {[*_TABS][self._tabs.currentIndex()]} or shown:
            self._tabs.setCurrentIndex(min(map([*_TABS].index, on_top)))

    def _refuse(self, error: Exception) -> None:
        self._bar.hide()
        self._go.setEnabled(False)
        if not isinstance(error, InputError):
            self._summary.say(describe(error), "bad")
            return
        names = _options_in(error)
        for role, menus in self._columns.items():
            if f"{role}_columns" in names & self._tabs_shown:
                self._summary.say(*_about_columns(error, menus.missing))
                return
        self._summary.say(error.worded(as_control), "bad")
        if names - _PARTS.keys() and not self._more.isExpanded():
            self._more.toggleButton().click()

    def _finish(self) -> None:
        if self._dataset is not None:
            self.accept()
            self._done(self._dataset)


def _options_in(error: InputError | None) -> set[str]:
    return {option.name for option in error.advice.options} if error and error.advice else set()


def _about_columns(error: InputError, missing: list[str]) -> tuple[str, str]:
    """Return what to say of a table's columns, and its role. Half-named ones are no fault."""
    if missing and error.code == "invalid_columns":
        return f"Choose the columns that the box still lacks: {'; '.join(missing)}.", "muted"
    return f"{error.cause}. Say what each column holds, in the menu over it.", "bad"


def _summary(dataset: Dataset) -> str:
    """Return what was loaded, how it was read, and any warnings: each on a line."""
    counts = [pluralize(len(dataset), "image")]
    if dataset.candidates:
        counts.append(pluralize(len(dataset.candidates), "candidate"))
    if dataset.truth:
        counts.append(objects_in(dataset.truth))
    headings = [notice.heading for notice in dataset.notices if notice.heading]
    warnings = [
        one.worded(as_control) for one in dataset.notices if one.warning and not one.heading
    ]
    return "\n".join(["; ".join([", ".join(counts), *headings]), *warnings])
