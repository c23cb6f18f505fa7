"""The dialog that chooses images by any of their tags."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from nmsviewer.gui.dialogs.inputs import PathField, text_field
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model import OPTIONS, InputError, Source
from nmsviewer.model.slices import parse_condition, slices_of, tags_of
from nmsviewer.model.text import pluralize

_HOW = (
    "Type a tag and its value, such as prefix=MOT17-04, name=night* or frame=300:350. "
    "A comma means or, and a semicolon means and."
)


class ImagesDialog(ui.Dialog):
    """Takes conditions, a tag to slice by and a table of tags. `reload` opens the data again."""

    def __init__(self, parent: QWidget, state: State, reload: Callable[[Source], None]) -> None:
        super().__init__(parent, "Images That Count", 460)
        self._state, self._reload = state, reload
        self._where = text_field("Only where", None, "all images")
        self._where.editingFinished.connect(self._choose)
        self._by = ui.ComboBox("slice by", "Hold the goal by", OPTIONS["by"].help, {}, self._slice)
        self._file = PathField("Your own tags", None, "a CSV: image,camera,weather", folder=False)
        self._file.chosen.connect(self._add_tags)
        self._count = ui.label(wrap=True, name="images chosen")
        buttons = ui.row((self._count, 1), ui.button("close", "Close", self.close))
        fields = ui.form(self._where, self._by, self._file)
        self.setLayout(ui.column(ui.label(_HOW, "muted", wrap=True), fields, buttons, margin=12))
        state.watch(self._show, "loaded", "scoring")

    def _show(self, now: Snapshot) -> None:
        loaded = now.loaded
        self._where.setText("; ".join(f"{tag}={values}" for tag, values in loaded.where))
        self._by.offer({None: "Nothing"} | {tag: tag for tag in tags_of(loaded)})
        self._by.show_value(now.scoring.by)
        self._file.setEnabled(loaded.source is not None)
        self._file.show_value(loaded.source.tags if loaded.source else None)
        count = f"{len(loaded):,} of {pluralize(len(loaded.unfiltered), 'image')} count."
        unused = [notice.cause for notice in loaded.notices if notice.code == "no_such_image"]
        self._say(" ".join([count, *unused]), "bad" if unused else "")

    def _say(self, text: str, role: str) -> None:
        self._count.setText(text)
        ui.set_role(self._count, role)

    def _choose(self) -> None:
        typed = filter(str.strip, self._where.text().split(";"))
        try:
            self._state.choose_images(tuple(map(parse_condition, typed)))
            self._show(self._state.now)
        except InputError as error:
            self._say(f"{error.cause}.", "bad")

    def _slice(self, tag: str | None) -> None:
        try:
            if tag:
                slices_of(self._state.now.loaded.unfiltered, tag)
            self._state.adjust_scoring(by=tag)
        except InputError as error:
            self._show(self._state.now)
            self._say(f"{error.cause}.", "bad")

    def _add_tags(self) -> None:
        source = self._state.now.loaded.source
        if source and self._file.path != source.tags:
            self._reload(replace(source, tags=self._file.path, where=None))
