"""The commands that open files. Nothing changes on screen until a load has succeeded."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.app.compare import Comparer
from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.save import Unsaved
from nmsviewer.gui.dialogs.answers import Question
from nmsviewer.gui.dialogs.inputs import PathField
from nmsviewer.gui.dialogs.open_sheet import OpenSheet, SheetWorkers
from nmsviewer.gui.state.opened import (
    Opened,
    Read,
    carried_over,
    load_paths,
    load_project,
    open_source,
    with_found,
)
from nmsviewer.gui.state.snapshot import Message
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.inference.kinds import is_model
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.loading.discover import discover
from nmsviewer.io.project import Project
from nmsviewer.model import (
    AmbiguousInput,
    Classes,
    Dataset,
    Goal,
    InputError,
    Notice,
    Scoring,
    Settings,
    Source,
)
from nmsviewer.model.dataset import first_with_boxes, has_frames
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.edits import unedited
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import pluralize
from nmsviewer.present.sentences import setting_title


class Opener(QObject):
    """Asks for files, loads them on a worker, and puts them into the state."""

    def __init__(
        self, window: QWidget, state: State, preferences: Preferences, unsaved: Unsaved
    ) -> None:
        super().__init__(window)
        self._window, self._state, self._preferences = window, state, preferences
        self._unsaved, self.ask = unsaved, partial(preferences.ask_for_path, window)
        self._worker = Worker(self, state, "Opening", detached=True)
        self._sheet_workers = SheetWorkers(
            loader=Worker(self, state, "Reading", detached=True),
            painter=Worker(self, state, detached=True),
            detector=Worker(self, state, "Model"),
        )
        self.comparer = Comparer(window, state, self, self._worker)

    @property
    def _base(self) -> Source | None:
        """The source that further files are added to. They never belong with the sample."""
        source = unedited(self._state.now.loaded).source
        return None if source == sample_source() else source

    def open_sample(self) -> None:
        """Open the bundled sample."""
        self._preferences.forget_last()
        self.open(sample_source())

    def open_last(self) -> None:
        """Open what was open last time, over the sample. A failure is not tried again."""
        if last := self._preferences.last:
            self._preferences.forget_last()
            paths = [last] if isinstance(last, Path) else last.paths
            if gone := next((path for path in paths if not os.path.lexists(path)), None):
                text = f"{gone} was open last time, and is no longer there. This is the sample."
                self._state.set(message=Message(text, error=False))
            else:
                self.open(last)

    def open(self, what: Path | Source) -> None:
        """Open a path or a source in place of what is open."""
        if isinstance(what, Path):
            self.load(partial(load_paths, [what]))
        else:
            self._open_with(what, {})

    def rename_classes(self, class_map: ClassMap | None) -> None:
        """Load the open data again, with its classes renamed by `class_map`."""
        if source := self._state.work.loaded.source:
            self._open_with(replace(source, class_map=class_map), {})

    def _open_with(self, source: Source, changes: dict[str, Any]) -> None:
        self.load(lambda *answers: replace(open_source([source, *answers][-1]), changes=changes))

    def find(self, part: str, *, folder: bool) -> None:
        """Ask where a missing file of the project is now, and load the project with it."""
        path = self.ask(f"Find the {setting_title(part).title()}", folder=folder)
        if path and (project := self._state.work.as_project):
            self._reload(with_found(project, part, path))

    def _reload(self, project: Project) -> None:
        """Load the open project with other files, which leaves it to be saved."""
        state, saved = self._state, self._state.now.saved

        def put(opened: Opened) -> None:
            self._put(opened)
            state.set(saved=saved)

        self.load(partial(load_project, project, state.now.project), put)

    def add(self, paths: Sequence[Path]) -> None:
        """Open paths, which join the data that is open if they complete it. A model is run."""
        model = next(filter(is_model, paths), None)
        if model is None:
            self.load(partial(load_paths, paths, base=self._base))
        elif rest := [path for path in paths if path != model]:
            self._worker.submit(partial(discover, rest), partial(self.offer_model, model))
        else:
            self.offer_model(model, self._base or Source())

    def ask_for_truth(self, *, folder: bool) -> None:
        """Ask for a file or a folder of ground truth, and add it to the data."""
        if path := self.ask("Open Ground Truth", folder=folder):
            self.open((self._base or Source()).with_part("truth", path))

    def show_sheet(self) -> None:
        """Show the Open sheet, filled in with what is open."""
        self._sheet(self._base or Source(), self._show_dataset, open_paths=self._open_chosen)

    def offer_model(
        self, model: Path | None, base: Source, done: Callable[[Source], None] | None = None
    ) -> None:
        """Offer to run a model on the images of `base`. Open its candidates, or call `done`."""
        then = partial(_give_source, done) if done else self._show_dataset
        self._sheet(base.with_part("candidates", model), then)

    def _sheet(self, source: Source, done: Callable[[Dataset], None], **more: Any) -> None:
        PathField.last_folder = PathField.last_folder or self._preferences.folder
        theme = self._state.now.theme
        OpenSheet(self._window, self._sheet_workers, theme, source, done, **more).open_once()

    def _show_dataset(self, dataset: Dataset) -> None:
        self._preferences.put("folder", PathField.last_folder)
        self.show(Opened(dataset, recent=dataset.source))

    def _open_chosen(self, paths: Sequence[Path]) -> None:
        self._preferences.put("folder", str(paths[0].parent))
        if len(paths) == 1 and paths[0].is_dir() and not is_model(paths[0]):
            self.open(paths[0])
        else:
            self.add(paths)

    def show(self, opened: Opened) -> None:
        """Put what was loaded into the state, once any work that it replaces is settled."""
        work, source = self._state.work, opened.dataset and opened.dataset.source
        if work.missing and source and self._extends(opened) and (project := work.as_project):
            whole = work.missing.whole_source(source)
            self._reload(replace(project, source=whole, **opened.changes))
            return
        if self.comparer.takes(opened):
            return
        if opened.dataset is not None and not self._extends(opened):
            self._unsaved.settle_project(partial(self._put, opened))
        elif "saved_scene" in opened.changes:
            self._unsaved.settle_sandbox(partial(self._put, opened))
        else:
            self._put(opened)

    def _extends(self, opened: Opened) -> bool:
        """Return whether `opened` is the open data, with more files or read another way."""
        old, new = self._state.work.loaded.source, opened.dataset and opened.dataset.source
        if not (old and old.paths and new) or "project" in opened.changes:
            return False
        return {*old.paths} <= {*new.paths}

    def _put(self, opened: Opened) -> None:
        changes, state, own = dict(opened.changes), self._state, self._state.now.loaded.source
        if opened.dataset is not None:
            self.put_data(opened.dataset, changes, extends=self._extends(opened))
        elif own and opened.class_map not in (None, own.class_map):
            self._open_with(replace(own, class_map=opened.class_map), changes)
        elif "settings" in changes:
            scene = changes.pop("scene", None)
            classes = (scene.dataset() if scene else state.now.loaded).classes
            settings, warnings = _resolved(changes.pop("settings"), classes)
            if scene:
                state.open_scene(scene, settings, **changes)
            else:
                scoring = state.now.as_chosen(changes.pop("scoring", state.now.scoring))
                state.edit(settings=settings, scoring=scoring, **changes)
                state.count_as_saved(state.now)
            state.set(message=_banner(warnings))
        if opened.recent:
            self._preferences.add_recent(opened.recent)

    def put_data(self, dataset: Dataset, changes: dict[str, Any], *, extends: bool) -> None:
        """Open a dataset with `changes`. If it `extends` the open data, the user's work stays."""
        state, work, classes = self._state, self._state.work, dataset.classes
        start: dict[str, Any] = {"scoring": Scoring(), "goal": Goal()}
        start["settings"] = starting_settings(dataset)
        changes = (self._work_for(dataset) if extends else start) | changes
        settings, warnings = _resolved(changes["settings"], classes)
        baseline = changes.get("baseline")
        if baseline is None and (models := changes.get("models")):
            baseline = carried_over(settings.with_records(classes), models.b, models.a)
        if baseline:
            baseline, of_baseline = _resolved(baseline, classes)
            warnings += tuple(one for one in of_baseline if one not in warnings)
        if changes.get("missing"):
            warnings = ()  # the classes come back with the files
        if has_frames(dataset):
            changes.setdefault("image", first_with_boxes(dataset))
        # Adding a file to loose files is no work that could be lost. Renaming their classes is.
        renamed = dataset.source and dataset.source.class_map != work.class_map
        has_work = state.now.project or renamed or work.choices != state.now.saved
        changes |= {"settings": settings, "baseline": baseline}
        saved = state.now.saved if extends and has_work else None
        state.open(dataset, **_notices_of(dataset, warnings) | changes, saved=None)
        state.set(saved=saved or state.now.choices)
        if extends and work.all_edits not in ((), dataset.edits):
            state.set(edits=work.all_edits)
            state.set(**_notices_of(state.now.loaded, warnings))
        elif not extends:
            self._unsaved.recovery.restore()

    def _work_for(self, dataset: Dataset) -> dict[str, Any]:
        """Return the user's work on the open data, for `dataset`, which extends that data."""
        work, now = self._state.work, self._state.now
        settings = work.saved_settings
        kept: dict[str, Any] = {
            "settings": settings if now.project else carried_over(settings, work.loaded, dataset),
            "baseline": None if work.models else work.saved_baseline,
            "marks": work.marks,
            "project": now.project,
            "missing": now.missing,
        }
        names = [info.name for info in dataset.images]
        if len(work.current.candidates) and (name := work.current.images[0].name) in names:
            kept["image"] = names.index(name)
        return kept

    def refuse(self, error: Exception, chosen: Callable[[Source], None]) -> None:
        """Report a failed load or, if the user can mend it, ask how and tell `chosen`."""
        done = partial(_give_source, chosen)
        if isinstance(error, AmbiguousInput) and error.readings:
            question = Question.of(error, error.source or Source())
            self._sheet(error.readings[0].source, done, question=question)
        elif isinstance(error, InputError) and error.source and error.is_about_input:
            self._sheet(error.source, done)
        else:
            self._worker.show_error(error)

    def load(self, read: Read, then: Callable[[Opened], None] | None = None) -> None:
        """Call `read` on a worker, again with the answer to each question, and show its result."""
        refuse = partial(self.refuse, chosen=lambda answer: self.load(partial(read, answer), then))
        self._worker.submit(read, then or self.show, refuse)


def _give_source(to: Callable[[Source], None], dataset: Dataset) -> None:
    assert dataset.source
    to(dataset.source)


def _resolved(settings: Settings, classes: Classes) -> tuple[Settings, tuple[Notice, ...]]:
    """Like `Settings.resolved`, but drop a choice of classes or groups that cannot apply."""
    try:
        return settings.resolved(classes)
    except InputError as error:
        if error.code == "absent_class":
            settings, outcome = replace(settings, only_classes=()), "All classes count instead."
        else:  # two groups turn out to share a class
            settings, outcome = replace(settings, groups=()), "The groups are left out."
        warning = Notice(f"{error.cause}. {outcome}", True, code=error.code)
    settings, warnings = _resolved(settings, classes)
    return settings, (warning, *warnings)


def _banner(warnings: tuple[Notice, ...]) -> Message | None:
    return Message(error=False, notices=warnings) if warnings else None


def _notices_of(dataset: Dataset, of_settings: tuple[Notice, ...]) -> dict[str, object]:
    """Return the banner's warnings, and the status line's pointer to the other notices."""
    told = [notice for notice in dataset.notices if not notice.heading]  # the metrics show those
    warnings = tuple(notice for notice in told if notice.warning)
    notes = len(told) - len(warnings)
    status = f"{pluralize(notes, 'note')} on how it was read: File > About This Data"
    return {
        "message": _banner(of_settings + warnings),
        "status": status if notes and dataset.source != sample_source() else None,
    }
