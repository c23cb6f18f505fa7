"""The commands that compare B with A: with other settings, or with another model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from nmsviewer.gui.state.opened import Models, Opened, carried_over, load_asking, load_beside
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.widgets import ui
from nmsviewer.inference.kinds import is_model
from nmsviewer.model import Dataset, Settings, Source

if TYPE_CHECKING:
    from nmsviewer.gui.app.open import Opener


class Comparer:
    """Starts and ends a comparison, and decides which side newly opened data is for."""

    def __init__(self, window: QWidget, state: State, opener: "Opener", worker: Worker) -> None:
        self._window, self._state, self._opener, self._worker = window, state, opener, worker

    def switch(self, on: bool) -> None:
        """Pin the settings as A, or stop comparing."""
        now = self._state.now
        if now.models and not on:
            self._put(now.models.b_alone, None, now.saved_settings, None)
        else:
            self._state.set(baseline=now.settings if on else None)

    def swap(self) -> None:
        """Make A the side that the controls change, and B the baseline."""
        now = self._state.now
        if now.saved_baseline:
            models = now.models and Models.of(now.models.b_alone, now.models.a_alone)
            dataset = models.b if models else now.loaded
            self._put(dataset, models, now.saved_baseline, now.saved_settings)

    def ask_for_model(self, way: str) -> None:
        """Ask for another model or its candidates, in one of `OTHER_MODEL`'s ways, to make it A."""
        base, title = self._alone("B").source or Source(), "Open Another Model's Candidates"
        open_as_a = partial(self._open_as, "A")
        if way == "detect":
            self._opener.offer_model(None, base, open_as_a)
        elif path := self._opener.ask(title, folder=way == "folder"):
            if is_model(path):
                self._opener.offer_model(path, base, open_as_a)
            else:
                open_as_a(replace(base, candidates=path))

    def takes(self, opened: Opened) -> bool:
        """While comparing, open new data for one side or for both. Return whether this did so.

        Another model's candidates raise the question of its side. More files for the same model,
        such as its truth, are loaded for A too.
        """
        work, new = self._state.work, opened.dataset
        if not (work.baseline and work.loaded.source and new and new.source):
            return False
        if "baseline" in opened.changes or new.source.candidates is None:
            return False
        if new.source.candidates != work.loaded.source.candidates:
            self._ask_which_side(opened, new.source)
        elif work.models and (against := work.models.a.source):
            self._worker.submit(partial(Models.load, against, new), partial(self._reopen, opened))
        else:
            return False
        return True

    def _alone(self, side: str) -> Dataset:
        """Return a side's dataset as it was read, before it was aligned with the other's."""
        work = self._state.work
        if work.models is None:
            return work.loaded
        return work.models.a_alone if side == "A" else work.models.b_alone

    def _reopen(self, opened: Opened, models: Models) -> None:
        changes = opened.changes | {"models": models, "baseline": self._state.work.saved_baseline}
        self._opener.show(replace(opened, dataset=models.b, changes=changes))

    def _ask_which_side(self, opened: Opened, source: Source) -> None:
        alone = replace(opened, changes=opened.changes | {"baseline": None})
        answers = {
            "As A, the Baseline": partial(self._open_as, "A", source),
            "As B": partial(self._open_as, "B", source),
            "Alone": partial(self._opener.show, alone),
        }
        name = source.model_name((self._alone("B").source or Source()).candidates)
        _SideDialog(self._window, name, answers).open_once()

    def _open_as(self, side: str, source: Source) -> None:
        """Load the model of `source` as one side, with the other side's truth and images."""
        other = self._alone("B" if side == "A" else "A")

        def load(read: Callable[[], tuple[Dataset, Dataset]]) -> None:
            def align() -> Models:
                own, rest = read()
                return Models.of(own, rest) if side == "A" else Models.of(rest, own)

            self._worker.submit(align, self._put_models, partial(self._opener.refuse, chosen=retry))

        def retry(answer: Source) -> None:
            """An answer about the truth or the classes holds for the other side too."""
            of_other = answer.with_model(other.source or Source())
            load(lambda: (load_asking(answer), load_asking(of_other)))

        load(lambda: (load_beside(source, other), other))

    def _put_models(self, models: Models) -> None:
        """Start each model from its own settings, with the user's changes on top."""
        work = self._state.work
        of_a = work.saved_baseline or work.saved_settings
        settings = carried_over(work.saved_settings, self._alone("B"), models.b_alone)
        self._put(models.b, models, settings, carried_over(of_a, self._alone("A"), models.a_alone))

    def _put(
        self, dataset: Dataset, models: Models | None, settings: Settings, baseline: Settings | None
    ) -> None:
        """Change the sides, and keep the user's place and what is known to be saved."""
        state, work, saved = self._state, self._state.work, self._state.now.saved
        names, name = [info.name for info in dataset.images], work.current.images[0].name
        image = names.index(name) if name in names else 0
        changes: dict[str, Any] = {
            "models": models,
            "settings": settings,
            "baseline": baseline,
            "image": image,
        }
        if models and work.missing:
            changes["missing"] = work.missing.without_baseline()
        self._opener.put_data(dataset, changes, extends=True)
        state.set(saved=saved)


class _SideDialog(ui.Dialog):
    """Asks which side of the comparison a model is for."""

    def __init__(
        self, parent: QWidget, name: str, answers: Mapping[str, Callable[[], None]]
    ) -> None:
        super().__init__(parent, "Which Side?", 440)
        question = ui.label(
            f"You are comparing. How should {name} be opened?", "heading", wrap=True
        )
        how = "As A or as B, it replaces that side alone. Alone, it ends the comparison."
        buttons = [
            ui.button(f"open {title.lower().partition(',')[0]}", title, partial(self._answer, then))
            for title, then in answers.items()
        ]
        buttons[0].setDefault(True)
        ui.set_role(buttons[0], "primary")
        for button in buttons:
            button.setAutoDefault(True)
        row = ui.row(*buttons, ui.STRETCH, ui.button("cancel", "Cancel", self.reject))
        self.setLayout(ui.column(question, ui.label(how, "muted", wrap=True), row, margin=12))

    def _answer(self, then: Callable[[], None]) -> None:
        self.accept()
        then()
