"""The bar of images, classes and goal, which every figure, picture and export obeys."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Dataset, Goal
from nmsviewer.model.defaults import classes_that_count
from nmsviewer.model.slices import describe_where, plain_tag, slices_of, tags_of
from nmsviewer.model.source import Where
from nmsviewer.model.text import pluralize

_MOST_SLICES = 60
_MORE, _CHOSEN = "more", "chosen"


class _Images(NamedTuple):
    """An entry of the menu of images."""

    where: Where = ()
    is_one: bool = False


def _tag_and_values(whole: Dataset, by: str | None) -> tuple[str | None, list[str]]:
    """Return the tag in force or else a plain one, with its values."""
    tag = by if by in tags_of(whole) else plain_tag(whole)
    return tag, slices_of(whole, tag)[0] if tag else []


class Bar(Panel):
    """Two menus and a button. The three callbacks open the dialogs that offer more."""

    def __init__(
        self,
        state: State,
        more_images: Callable[[], None],
        more_classes: Callable[[], None],
        edit_goal: Callable[[], None],
    ) -> None:
        super().__init__(state)
        self._more_images, self._more_classes = more_images, more_classes
        self._tag_and_values = lru_cache(maxsize=1)(_tag_and_values)
        tip = "The images that count, in every figure, report and export."
        self._images = ui.ComboBox("scope", "Images", tip, {}, self._choose_images)
        tip = "The classes that count, in every figure, report and export."
        self._classes = ui.ComboBox("class filter", "Classes", tip, {}, self._choose_classes)
        self._goal = ui.button("edit goal", "Goal", edit_goal)
        for menu, width in ((self._images, 140), (self._classes, 112)):
            menu.setFixedWidth(ui.font_scaled(width))
            menu.view().setMinimumWidth(ui.font_scaled(220))
        self.setLayout(ui.row(self._goal, self._images, self._classes, spacing=4))
        state.watch(self._show_images, "loaded", "scoring", "all_images", "workspace")
        state.watch(self._show_classes, "dataset")
        state.watch(self._show_goal, "goal", "scoring", "dataset", "workspace")

    def _show_images(self, now: Snapshot) -> None:
        loaded, by = now.loaded, now.scoring.by
        tag, values = self._tag_and_values(loaded.unfiltered, by)
        current = _Images(loaded.where)
        titles = {_Images(): "All images"}
        if now.workspace != "errors":  # which covers all the images that count
            titles[current._replace(is_one=True)] = "This image"
            current = current._replace(is_one=not now.all_images)
        for value in values if tag and len(values) <= _MOST_SLICES else ():
            titles[_Images(((tag or "", value),))] = value
        titles.setdefault(current, describe_where(loaded.where))
        self._images.offer({**titles, None: "Other Tags…"})
        self._images.show_value(current)

    def _choose_images(self, chosen: _Images | None) -> None:
        if chosen is None:
            self._show_images(self.state.now)
            self._more_images()
            return
        self.state.choose_images(chosen.where)
        self.state.set(all_images=not chosen.is_one)

    def _show_classes(self, now: Snapshot) -> None:
        classes, only = now.loaded.classes, {*now.settings.only_classes}
        usual = {*classes_that_count(now.loaded)}
        offered = usual | only if usual else {*classes.ids}
        names = {k: name for k, name in enumerate(classes.names) if classes.ids[k] in offered}
        is_several = now.class_filter is None and only != usual
        several = {_CHOSEN: pluralize(len(only), "class")} if is_several else {}
        self._classes.offer({None: "All classes", **several, _MORE: "Several…", **names})
        self._classes.show_value(_CHOSEN if is_several else now.class_filter)

    def _choose_classes(self, chosen: int | str | None) -> None:
        if chosen == _MORE:
            self._more_classes()
        elif not isinstance(chosen, str):
            ids = self.state.now.loaded.classes.ids
            self.state.adjust(only_classes=() if chosen is None else [ids[chosen]])
        self._show_classes(self.state.now)

    def _show_goal(self, now: Snapshot) -> None:
        matters = now.workspace != "photo" or now.goal != Goal()  # the first screen stays plain
        self._goal.setVisible(matters and now.dataset.truth is not None)
        by = now.scoring.by if now.goal.limits else None
        self._goal.setText(f"{now.goal.title}, each slice" if by else now.goal.title)
        self._goal.setFixedWidth(max(self._goal.sizeHint().width(), ui.font_scaled(132)))
        goal = f"{now.goal}, in every {by}" if by else now.goal
        self._goal.setToolTip(tooltip(f"The goal of tuning, and of all advice: {goal}."))
