"""The menus. Every command is here, with its key."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu

from nmsviewer.gui.app.actions import Actions, Key, literal, refilled, set_keys
from nmsviewer.gui.app.authoring import Authoring, can_cut
from nmsviewer.gui.app.manual import Manual
from nmsviewer.gui.app.open import Opener
from nmsviewer.gui.app.picture import PictureDialog
from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.recovery import Recovery
from nmsviewer.gui.app.save import Saver, Unsaved
from nmsviewer.gui.canvas.canvas import CanvasPair
from nmsviewer.gui.canvas.editor import delete_selected, select_next
from nmsviewer.gui.canvas.zone import start_zone
from nmsviewer.gui.dialogs.about import MOUSE, TextDialog, about_data, about_program
from nmsviewer.gui.dialogs.data import ClassesDialog, ImagesDialog, OnlyClassesDialog
from nmsviewer.gui.dialogs.deploy import DeployDialog
from nmsviewer.gui.panels.sides import go_to_difference
from nmsviewer.gui.panels.switches import STAGES, show_layer, show_stage
from nmsviewer.gui.platform import DELETE_KEYS, PRESENT_KEYS
from nmsviewer.gui.state.snapshot import WORKSPACES, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.teaching.lessons import Clicker, LessonNavigator
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.theme import icon, theme_named
from nmsviewer.gui.tune.goal import GoalDialog
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.model import Scoring, Settings, Source
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.settings import PRESETS

_Dialog = TypeVar("_Dialog", bound=QDialog)
_KEPT_TITLES = {
    ".json": ("COCO &Results", "OBB &Results"),
    "": ("&YOLO Text", "&YOLO OBB Text"),
    ".csv": ("CS&V", "CS&V"),
}
"""What each suffix holds, of upright boxes and of rotated ones."""
_LOOKS = {
    "truth": ("Ground Truth", "T"),
    "labels": ("Labels", "L"),
    "dimmed": ("Dim the Image", ()),
    "by_class": ("Colour by Class", ()),
}
"""The fields of `Layers` that the View menu switches, with their keys."""


class Commands(QObject):
    """Builds the menus of a window, and carries out their commands."""

    def __init__(
        self,
        window: QMainWindow,
        state: State,
        preferences: Preferences,
        canvases: CanvasPair,
        reset_layout: Callable[[], None],
        *,
        asks: bool,
    ) -> None:
        super().__init__(window)
        self._window, self._state = window, state
        self._preferences, self._canvases = preferences, canvases
        self.saver = Saver(window, state, preferences)
        recovery = Recovery(state, preferences.recovery_folder if asks else None)
        self.unsaved = Unsaved(window, state, self.saver, recovery, asks=asks)
        self.opener = Opener(window, state, preferences, self.unsaved)
        self.navigator = LessonNavigator(state)
        self.authoring = Authoring(window, state, preferences, self.navigator, self.unsaved)
        self._dialogs: dict[object, Any] = {}
        self._actions = Actions(state)
        self._add, self._toggle = self._actions.add, self._actions.toggle
        bar = window.menuBar()
        self._file_menu(bar.addMenu("&File"))
        self._edit_menu(bar.addMenu("&Edit"))
        self._view_menu(bar.addMenu("&View"), reset_layout)
        self._learn_menu(bar.addMenu("&Learn"))
        self._help_menu(bar.addMenu("&Help"))
        edits = "settings", "scoring", "baseline", "marks", "draft", "edits", "review"
        view = "current", "selected", "layers", "image_order", "workspace", "folded", "lists"
        state.watch(self._refresh, *edits, *view, "stepping", "presenting")

    def edit_classes(self) -> None:
        """Show the dialog of thresholds by class."""
        self._raise(ClassesDialog, self._state, self.opener.rename_classes)

    def choose_classes(self) -> None:
        """Show the dialog of the classes that count."""
        self._raise(OnlyClassesDialog, self._state)

    def choose_images(self) -> None:
        """Show the dialog of the images that count."""
        self._raise(ImagesDialog, self._state, self.opener.open)

    def draw_zone(self) -> None:
        """Let the user click the corners of a zone on the photo."""
        start_zone(self._state)
        self._canvases.canvas.setFocus()

    def edit_goal(self) -> None:
        """Show the dialog of the goal."""
        self._raise(GoalDialog, self._state)

    def export_picture(self) -> None:
        """Show the dialog that previews, copies and saves what the canvas shows."""
        pair, save = self._canvases, partial(self.saver.save_image, "picture")
        shown = [pair.canvas] if pair.baseline.isHidden() else [pair.baseline, pair.canvas]
        PictureDialog(self._window, self._state.now, shown, save).open_once()

    def _file_menu(self, menu: QMenu) -> None:
        opener, saver = self.opener, self.saver
        self.open = self._add(menu, "&Open…", opener.show_sheet, Key.Open, "open")
        self.open.setToolTip(tooltip("Open photos, a model or its candidates, and ground truth."))
        refilled(menu.addMenu("Open &Recent"), self._list_recent)
        self._add(menu, "Open the Sa&mple", opener.open_sample)
        self._add(menu, "A&bout This Data", self._tell_about_data, "Ctrl+I")
        menu.addSeparator()
        self._save = self._add(menu, "&Save Project", saver.save, Key.Save, when=_saveable)
        save_as = partial(saver.save_project, ask=True)
        self._save_as = self._add(
            menu, "Save Project &As…", save_as, "Ctrl+Shift+S", when=_saveable
        )
        self._add(menu, "Save Se&ttings…", saver.save_settings)
        self.export_menu = export = menu.addMenu(icon("export"), "&Export")
        export.menuAction().setIconVisibleInMenu(False)
        self._page = self._add(export, "Re&port…", saver.save_page)
        self._add(export, "Settings as &Code…", partial(self._deploy, model=False), "Ctrl+E")
        self._add(export, "O&NNX Model with NMS…", partial(self._deploy, model=True))
        export.addSeparator()
        self._kept = {
            suffix: self._add(export, f"Kept Boxes as {title}…", partial(saver.save_boxes, suffix))
            for suffix, (title, _) in _KEPT_TITLES.items()
        }
        self._dota = self._add(
            export, "Kept Boxes as &DOTA Results…", partial(saver.save_boxes, "", dota=True)
        )
        for title, suffix in (
            ("&Ground Truth as COCO…", ".json"),
            ("Ground Truth as YOLO Te&xt…", ""),
        ):
            save = partial(saver.save_boxes, suffix, truth=True)
            self._add(export, title, save, when=lambda now: now.loaded.truth is not None)
        export.addSeparator()
        self._add(export, "&Image…", self.export_picture, "Ctrl+Shift+E", when=_has_canvas)
        refilled(export.addMenu("P&lot"), self._list_plots)
        menu.addSeparator()
        leave = self._add(menu, "&Quit", self._window.close, [Key.Quit, "Ctrl+Q"])
        leave.setMenuRole(QAction.MenuRole.QuitRole)

    def _deploy(self, *, model: bool) -> None:
        self._raise(DeployDialog, self._state, self.saver.save_text).offer(model=model)

    def _edit_menu(self, menu: QMenu) -> None:
        state = self._state
        self._add(menu, "&Undo", state.undo, Key.Undo, when=lambda _: state.can_undo)
        self._add(menu, "&Redo", state.redo, Key.Redo, when=lambda _: state.can_redo)
        menu.addSeparator()
        self._add(menu, "Re&set Settings", self._reset, "Ctrl+R")
        presets = menu.addMenu("&Presets")
        for title, settings in PRESETS.items():
            self._add(presets, title, partial(self._apply_preset, settings))
        self._add(menu, "Thresholds by &Class…", self.edit_classes)
        self._add(menu, "Classes &That Count…", self.choose_classes)
        self._add(menu, "&Images That Count…", self.choose_images, when=lambda now: not now.scene)
        self._add(menu, "Draw a &Zone", self.draw_zone, "Z", when=attrgetter("can_draw_zone"))
        menu.addSeparator()
        self._add(menu, "Re&view Images", state.start_review, "R", when=attrgetter("can_review"))
        correct = partial(state.start_review, this_image=True)
        self._add(menu, "C&orrect This Image's Labels", correct, "E", when=attrgetter("can_review"))
        menu.addSeparator()
        select_on, select_back = partial(self._select, 1), partial(self._select, -1)
        self._add(menu, "Select &Next Box", select_on, "B", when=_edits_scene)
        self._add(menu, "Select Previous &Box", select_back, "Shift+B", when=_edits_scene)
        deselect = partial(state.set, selected=None, hovered=None)
        self._add(menu, "Dese&lect", deselect, "Esc", when=lambda now: now.selected)
        delete = partial(delete_selected, state)
        self._add(
            menu, "&Delete Box", delete, DELETE_KEYS, when=lambda now: now.scene and now.selected
        )

    def _view_menu(self, menu: QMenu, reset_layout: Callable[[], None]) -> None:
        state, viewport = self._state, self._canvases.viewport
        for number, name in enumerate(WORKSPACES, 1):
            enter = partial(lambda name, _: self._enter(name), name)
            shown = partial(lambda name, now: now.workspace == name, name)
            self._toggle(menu, name.title(), enter, shown, f"Alt+{number}")
        self._panel_switch(menu, "left", "Ctrl+[")
        self._right_panel = self._panel_switch(menu, "right", "Ctrl+]")
        menu.addSeparator()
        back, on = partial(state.turn, -1), partial(state.turn, 1)
        self._previous = self._add(
            menu, "&Previous Image", back, when=lambda now: now.image_after(-1) is not None
        )
        self._next = self._add(
            menu, "&Next Image", on, when=lambda now: now.image_after(1) is not None
        )
        menu.addSeparator()
        self._add(menu, "Zoom &In", partial(viewport.zoom_by, 1.4), [Key.ZoomIn, "Ctrl+="])
        self._add(menu, "Zoom &Out", partial(viewport.zoom_by, 1 / 1.4), Key.ZoomOut)
        self._add(menu, "&Fit", viewport.fit, ["Ctrl+0", "F"])
        menu.addSeparator()
        for number, (name, (title, _)) in enumerate(STAGES.items(), 1):
            self._add(menu, title, partial(show_stage, state, name), str(number))
        for name, (title, key) in _LOOKS.items():
            shown = partial(lambda name, now: getattr(now.layers, name), name)
            self._toggle(menu, title, partial(show_layer, state, name), shown, key)
        menu.addSeparator()
        switch, is_on = self.opener.comparer.switch, attrgetter("baseline")
        self.compare = self._toggle(menu, "&Compare", switch, is_on, "Ctrl+D", "compare")
        self.compare.setToolTip(tooltip("Compare with other settings, or with another model."))
        self._add(menu, "Flip Between A and B", self._flip, "X", when=is_on)
        self._add(menu, "Difference", partial(state.set, side="difference"), "Shift+X", when=is_on)
        for title, steps, key in (
            ("Next Difference", 1, "D"),
            ("Previous Difference", -1, "Shift+D"),
        ):
            self._add(menu, title, partial(go_to_difference, state, steps), key, when=is_on)
        menu.addSeparator()
        themes, group = menu.addMenu("T&heme"), QActionGroup(self)
        for name in ("system", "light", "dark"):
            action = self._add(themes, f"&{name.title()}", partial(self._set_theme, name))
            group.addAction(action)
            action.setCheckable(True)
            action.setChecked(name == self._preferences.get("theme", "system"))
        self._add(menu, "&Reset Layout", reset_layout)

    def _flip(self) -> None:
        self._state.set(side="B" if self._state.now.side == "A" else "A")

    def _panel_switch(self, menu: QMenu, side: str, key: str) -> QAction:
        state = self._state
        return self._toggle(
            menu,
            f"{side.title()} Panel",
            lambda _: state.fold(side),
            lambda now: not now.is_folded(side),
            key,
        )

    def _learn_menu(self, menu: QMenu) -> None:
        navigator = self.navigator
        self._toggle(
            menu, "&Step Through", navigator.set_stepping, lambda now: now.stepping, "Ctrl+G"
        )
        state, clicker = self._state, Clicker(self._state, navigator)
        self._present = self._toggle(
            menu, "&Present", lambda on: state.set(presenting=on), lambda now: now.presenting, ()
        )
        self._forward = self._add(menu, "&Forward", clicker.forward, when=_in_learn)
        self._back = self._add(menu, "Bac&k", clicker.back, when=_in_learn)
        menu.addSeparator()
        self._add(menu, "Sand&box", navigator.open_sandbox)
        copy = self.authoring.edit_copy
        cut = partial(self.authoring.cut_view, self._canvases.canvas)
        self._add(menu, "&Edit a Copy of This Lesson", copy, when=lambda now: now.lesson)
        self._add(menu, "&Cut This View to the Sandbox", cut, when=can_cut)
        self._add(menu, "E&xport the Course…", self.saver.save_course)
        menu.addSeparator()
        for number, lesson in enumerate(navigator.lessons, 1):
            title = _numbered(number, literal(lesson.title), menu)
            self._add(menu, title, partial(navigator.open_lesson, lesson))
        if problem := navigator.problem:
            self._add(menu, "A Lesson Is Faulty…", partial(self._tell, "Lessons", problem))

    def _help_menu(self, menu: QMenu) -> None:
        mouse = partial(self._tell, "Mouse and Keys", MOUSE)
        self._add(menu, "&Manual", partial(self._raise, Manual), Key.HelpContents)
        self._add(menu, "Mouse and &Keys", mouse)
        about = self._add(menu, "&About nmsviewer", lambda: self._tell("About", about_program()))
        about.setMenuRole(QAction.MenuRole.AboutRole)

    def _refresh(self, now: Snapshot) -> None:
        self._actions.refresh(now)
        self._save.setText("&Save Scene…" if now.scene else "&Save Project")
        self._page.setText("Lesson as a &Page…" if now.scene else "Re&port…")
        self._save_as.setVisible(now.scene is None)
        rotated = now.dataset.candidates.is_rotated
        self._dota.setVisible(rotated)
        for suffix, action in self._kept.items():
            action.setText(f"Kept Boxes as {_KEPT_TITLES[suffix][rotated]}…")
        # Away from the image, Page Up and Page Down are left to the lists.
        in_photo, in_learn = now.workspace == "photo", _in_learn(now)
        set_keys(self._previous, ["P", "PgUp"] if in_photo else "P")
        set_keys(self._next, ["N", "PgDown"] if in_photo else "N")
        set_keys(self._forward, "PgDown" if in_learn else ())
        set_keys(self._back, "PgUp" if in_learn else ())
        escapes = now.presenting and not now.selected  # Esc deselects first
        set_keys(self._present, [*PRESENT_KEYS, "Esc"] if escapes else PRESENT_KEYS)
        self._right_panel.setEnabled(now.has_right_panel)

    def _reset(self) -> None:
        self._state.edit(settings=starting_settings(self._state.now.loaded), scoring=Scoring())

    def _apply_preset(self, preset: Settings) -> None:
        """A preset is a framework's NMS, and leaves the objects that count as they are."""
        self._state.edit(settings=preset.counting_as(self._state.now.settings))

    def _select(self, by: int) -> None:
        select_next(self._state, by)
        self._canvases.canvas.setFocus()  # so that the arrow keys move it

    def _enter(self, workspace: str) -> None:
        self.navigator.enter(workspace)
        self._refresh(self._state.now)  # Qt unticks the item of the workspace on show

    def _set_theme(self, name: str) -> None:
        self._preferences.put("theme", name)
        self._state.set(theme=theme_named(name))

    def _list_recent(self, menu: QMenu) -> None:
        for opened in self._preferences.recent:
            self._add(menu, literal(_title(opened)), partial(self.opener.open, opened))

    def _list_plots(self, menu: QMenu) -> None:
        for plot in self._window.findChildren(Plot):
            if plot.isVisible():
                self._add(menu, f"{plot.accessibleName()}…", partial(self.saver.save_plot, plot))

    def _tell_about_data(self) -> None:
        self._tell("About This Data", about_data(self._state.now.loaded))

    def _tell(self, title: str, text: str) -> None:
        TextDialog(self._window, title, text).open_once()

    def _raise(self, kind: Callable[..., _Dialog], *arguments: object) -> _Dialog:
        """Show the window's one dialog of a kind, which is made when it is first asked for."""
        if kind not in self._dialogs:
            self._dialogs[kind] = kind(self._window, *arguments)
        dialog: _Dialog = self._dialogs[kind]
        dialog.show()
        dialog.raise_()
        dialog.activateWindow()
        return dialog


def _numbered(number: int, title: str, menu: QMenu) -> str:
    """Return an item's text, whose key is its digit or, from 10 on, a letter that is still free."""
    if number < 10:
        return f"&{number}  {title}"
    taken = {QKeySequence.mnemonic(action.text()).toString()[-1:] for action in menu.actions()}
    free = (i for i, letter in enumerate(title) if letter.isalpha() and letter.upper() not in taken)
    at = next(free, None)
    return f"{number}  {title}" if at is None else f"{number}  {title[:at]}&{title[at:]}"


def _has_canvas(now: Snapshot) -> bool:
    return now.workspace in ("photo", "learn")


def _in_learn(now: Snapshot) -> bool:
    return now.workspace == "learn"


def _edits_scene(now: Snapshot) -> bool:
    return now.scene is not None and not now.stepping


def _saveable(now: Snapshot) -> bool:
    return bool(now.scene or now.loaded.source)


def _title(opened: Path | Source) -> str:
    path = opened if isinstance(opened, Path) else opened.paths[0]
    return f"{path.name}  ({path.parent})"
