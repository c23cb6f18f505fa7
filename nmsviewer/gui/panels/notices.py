"""What is wrong or lacking, each with the buttons that mend it: messages, truth and lost files."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.opened import BASELINE
from nmsviewer.gui.state.snapshot import NOTHING, Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import as_command, worded
from nmsviewer.gui.widgets import ui
from nmsviewer.model import InputError, Notice, Option
from nmsviewer.model.source import PATH_FIELDS
from nmsviewer.present.sentences import setting_title

_LONGEST_MESSAGE = 700


def _advised(notice: Notice) -> tuple[Option, ...]:
    return notice.advice.options if notice.advice else ()


def _is_followed(notice: Notice, now: Snapshot) -> bool:
    """Return whether the settings or the scoring have a value that the advice offers."""
    edits = (_edit_for(option, now) for option in _advised(notice))
    return any(value == getattr(now, name) for edit in edits for name, value in edit.items())


def _edit_for(option: Option, now: Snapshot) -> dict[str, Any]:
    """Return the change to the state that sets an option: none, if the window cannot."""
    change: dict[str, Any] = {option.name: option.value}
    with suppress(InputError):
        if option.value is not None and option.name in vars(now.scoring):
            return {"scoring": replace(now.scoring, **change)}
        if option.value is not None and option.name in vars(now.settings):
            return {"settings": replace(now.settings, **change).resolved(now.loaded.classes)[0]}
    return {}


class NeedsTruth(Panel):
    """Says `what` needs ground truth, with buttons that call `add(folder=...)` to open some."""

    def __init__(
        self, state: State, add: Callable[..., None], what: str, *, in_a_row: bool
    ) -> None:
        super().__init__(state)
        text, how = ui.label(what, "heading", wrap=True), ui.label(role="muted", wrap=True)
        file = ui.button("add truth", "Add a File…", partial(add, folder=False))
        folder = ui.button("add truth folder", "Add a Folder…", partial(add, folder=True))
        tip = "Label a few images, starting from the model's own boxes. That is enough to tune."
        review = ui.button(
            "start review", "Review a Few Images", state.start_review, tip, "primary"
        )
        buttons = ui.holding(ui.row(ui.STRETCH, file, folder, ui.STRETCH))
        if in_a_row:
            self.setProperty("role", "warning")
            how.setWordWrap(False)
            self.setLayout(ui.row((text, 1), review, how, buttons, margin=6))
        else:
            centred = ui.row(ui.STRETCH, review, ui.STRETCH)
            for line in (text, how):
                line.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            self.setLayout(
                ui.column(ui.STRETCH, text, centred, how, buttons, ui.STRETCH, margin=12)
            )

        def show(now: Snapshot) -> None:
            from_files = now.loaded.source is not None or now.loaded is NOTHING
            buttons.setVisible(from_files)
            way = "If you have it, drop it here, or:" if from_files else "Pass truth= to show()."
            how.setText(f"To review images, stop comparing. {way}" if now.baseline else way)

        state.watch(show, "loaded")
        state.watch(lambda now: review.setVisible(now.can_review), "loaded", "baseline")


class NoPhotos(Panel):
    """Says that boxes were opened without their photos, with a button to add those."""

    def __init__(self, state: State, show_sheet: Callable[[], None]) -> None:
        super().__init__(state)
        self.setProperty("role", "warning")
        text = ui.ElidedLine("no photos")
        text.setText("These boxes were opened without their photos.")
        add = ui.button("add photos", "Add Photos…", show_sheet)
        self.setLayout(ui.row((text, 1), add, margin=6))
        state.watch(self._show, "loaded", "workspace", "missing")

    def _show(self, now: Snapshot) -> None:
        is_bare = now.loaded.source and not (now.missing or now.loaded.source.images)
        has_none = is_bare and not any(image.path for image in now.loaded.images)
        self.setVisible(bool(has_none) and now.workspace == "photo")


class MissingFiles(Panel):
    """A line for each missing file of a project, with buttons for `find(part, folder=...)`."""

    def __init__(self, state: State, find: Callable[..., None]) -> None:
        super().__init__(state)
        self.setProperty("role", "warning")
        self._texts, self._lines = {}, dict[str, QWidget]()
        for part in (*PATH_FIELDS, BASELINE):
            self._texts[part] = text = ui.ElidedLabel(f"missing {part}")
            file = ui.button(f"find {part}", "Find the File…", partial(find, part, folder=False))
            folder = ui.button(
                f"find {part} folder", "Find the Folder…", partial(find, part, folder=True)
            )
            buttons = [file] if part.endswith("names") else [file, folder]
            self._lines[part] = ui.holding(ui.row((text, 1), *buttons))
        self._problem = ui.label(wrap=True, name="missing problem")
        self.setLayout(ui.column(*self._lines.values(), self._problem, margin=6))
        state.watch(self._show, "missing", "workspace")

    def _show(self, now: Snapshot) -> None:
        paths = now.missing.paths if now.missing else {}
        for part, line in self._lines.items():
            line.setVisible(part in paths)
            self._texts[part].setText(f"{setting_title(part)} not found: {paths.get(part)}")
        self._problem.setText(now.missing.problem if now.missing else "")
        self._problem.setVisible(bool(self._problem.text()))
        self.setVisible(bool(paths) and now.workspace != "learn")


class Banner(Panel):
    """Shows errors and warnings until they are dismissed, or their advice is followed."""

    def __init__(self, state: State, show_sheet: Callable[[], None]) -> None:
        super().__init__(state)
        self._change = ui.button("change input", "Change the Input…", show_sheet)
        self._text = ui.label(wrap=True, name="message")
        dismiss = ui.icon_button("dismiss", "Dismiss", "close", lambda: state.set(message=None))
        self._offered: list[Option] = []
        self._buttons = ui.row(ui.STRETCH)
        self._advice = ui.holding(self._buttons)
        layout = ui.row((ui.column(self._text, self._advice), 1), self._change, dismiss)
        layout.setAlignment(dismiss, Qt.AlignmentFlag.AlignTop)
        layout.setContentsMargins(12, 6, 6, 6)
        self.setLayout(layout)
        state.watch(self._show, "message", "settings", "scoring")

    def _show(self, now: Snapshot) -> None:
        message = now.message or Message()
        unheeded = [one for one in message.notices if not _is_followed(one, now)]
        self._offer([o for one in unheeded for o in _advised(one) if _edit_for(o, now)])
        self._change.setVisible(any(one.advice and one.advice.is_about_input for one in unheeded))
        text = message.text or "\n".join(map(worded, unheeded))
        self._text.setText(text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…")
        ui.set_role(self, "error" if message.error else "warning")
        self.setVisible(bool(text))

    def _offer(self, options: list[Option]) -> None:
        """Show a button for each of some values of the settings or the scoring."""
        self._advice.setVisible(bool(options))
        if options == self._offered:
            return
        self._offered = options
        ui.discard(self._advice.findChildren(QPushButton))
        for index, option in enumerate(options):
            text, follow = as_command(option).replace("&", "&&"), partial(self._follow, option)
            self._buttons.insertWidget(index, ui.button("follow advice", text, follow))

    def _follow(self, option: Option) -> None:
        self.state.edit(**_edit_for(option, self.state.now))
